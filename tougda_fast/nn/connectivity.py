"""Turns each form in which a layer may be given its edges into a `Graph`."""

from typing import Any, Protocol, TypeAlias

import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.backends.torch_internals import never_compiled
from tougda_fast.errors import InputError
from tougda_fast.graph import Csr, Graph, plain
from tougda_fast.nn.graph_cache import cached_graph


class SparseTensor(Protocol):
    """What the layers use of `torch_sparse.SparseTensor`, which need not be installed."""

    def has_value(self) -> bool: ...

    def sizes(self) -> list[int]: ...

    def csr(self) -> tuple[Tensor, Tensor, Tensor | None]: ...


Edges: TypeAlias = Tensor | SparseTensor | Graph  # the tensor is an edge_index or a sparse matrix


def is_matrix(edges: Edges) -> bool:
    """Whether `edges` is a torch sparse tensor or a `torch_sparse.SparseTensor`."""
    return (
        edges.layout != torch.strided if isinstance(edges, Tensor) else hasattr(edges, "has_value")
    )


def _from_edge_index(edge_index: Tensor, num_src: int, num_dst: int, reverse: bool) -> Graph:
    def build() -> Graph:
        flip = reverse and edge_index.ndim == 2
        return Graph.from_edge_index(edge_index.flip(0) if flip else edge_index, (num_src, num_dst))

    return cached_graph((edge_index,), (num_src, num_dst, reverse), build)


def _structure(
    edge_index: Tensor, num_src: int, num_dst: int, reverse: bool, with_transpose: bool
) -> list[Tensor]:
    graph = _from_edge_index(edge_index, num_src, num_dst, reverse)
    parts: tuple[Any, ...] = (*graph._csr, *graph._transposed) if with_transpose else graph._csr
    return [part.clone() for part in parts]  # compiled code reuses the memory that it is handed


def _fake_structure(
    edge_index: Tensor, num_src: int, num_dst: int, reverse: bool, with_transpose: bool
) -> list[Tensor]:
    ends = edge_index.new_empty(edge_index.shape[1], dtype=torch.int64)
    rows = (num_dst, num_src) if with_transpose else (num_dst,)
    return [part for count in rows for part in kernels.SortEdges(ends, ends, 0, count).outputs()]


_traced_structure = dispatch.define(
    "graph_structure(Tensor edge_index, SymInt num_src, SymInt num_dst, bool reverse, "
    "bool with_transpose) -> Tensor[]",
    _structure,
    _fake_structure,
    on_host=True,
)


@never_compiled
def _from_matrix(matrix: Any) -> tuple[Graph, Tensor | None]:
    """A row receives and a column sends, as in PyG's `adj_t`."""
    if not isinstance(matrix, Tensor):
        layout, shape, (*parts, values) = torch.sparse_csr, matrix.sizes(), matrix.csr()
    else:
        layout, shape = matrix.layout, matrix.shape
        if layout == torch.sparse_coo:
            matrix = matrix.coalesce()
            parts = [matrix.indices()]
        elif layout == torch.sparse_csr:
            parts = [matrix.crow_indices(), matrix.col_indices()]
        elif layout == torch.sparse_csc:
            parts = [matrix.ccol_indices(), matrix.row_indices()]
        else:
            raise InputError(f"A sparse adjacency must be COO, CSR or CSC, not {layout}.")
        values = matrix.values().clone()  # torch.compile fails on a view of a sparse tensor
    if len(shape) != 2 or (values is not None and values.ndim != 1):
        raise InputError(f"A sparse adjacency must be a matrix, not of shape {list(shape)}.")

    def build() -> Graph:
        ends = parts[0] if len(parts) == 1 else (torch.repeat_interleave(parts[0].diff()), parts[1])
        rows, columns = ends[::-1] if layout == torch.sparse_csc else ends
        return Graph.from_edge_index((columns, rows), (shape[1], shape[0]))

    return cached_graph(parts, (layout, *shape), build), values


def as_graph(
    edges: Edges,
    num_src: int,
    num_dst: int | None,
    edge_weight: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Graph, Tensor | None]:
    """Find or build the `Graph` for a layer's edges.

    Args:
        edges: an `edge_index`, PyG's `EdgeIndex`, a sparse matrix or a `Graph`.
        num_src: the number of senders.
        num_dst: the number of receivers. None stands for what `edges` says, or else `num_src`.
        edge_weight: `[edges]`. A sparse matrix holds its own.
        reverse: whether row 1 of an `edge_index` sends.

    Returns:
        graph: checked against the numbers of nodes.
        weights: `edge_weight`, or a sparse matrix's values.
    """
    if isinstance(edges, Tensor) and edges.layout == torch.strided:
        if num_dst is None and hasattr(edges, "sparse_size"):
            num_dst = edges.sparse_size()[0 if reverse else 1]
        arguments = plain(edges), num_src, num_src if num_dst is None else num_dst, reverse
        if dispatch.can_run_directly(arguments[0]):
            return _from_edge_index(*arguments), edge_weight
        training = torch.is_grad_enabled()
        parts = _traced_structure(*arguments, training)
        transposed = Csr(*parts[3:]) if training else None
        return Graph._unchecked(Csr(*parts[:3]), num_src, transposed), edge_weight
    if reverse:
        raise InputError('flow="target_to_source" needs an edge_index: transpose the adjacency.')
    if isinstance(edges, Graph):
        graph = edges
    elif not is_matrix(edges):
        raise InputError(
            f"edge_index must be a tensor, a sparse matrix or a Graph, not {type(edges).__name__}."
        )
    elif edge_weight is None:
        graph, edge_weight = _from_matrix(edges)
    else:
        raise InputError("A sparse adjacency holds its own weights: leave out edge_weight.")
    if graph.num_src != num_src or (num_dst is not None and graph.num_dst != num_dst):
        raise InputError(
            f"The graph has {graph.num_src} senders and {graph.num_dst} receivers, "
            f"but the features are for {num_src} and {num_dst or 'any number'}."
        )
    return graph, edge_weight
