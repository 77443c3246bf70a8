"""The topology that operators run on.

The kernels trust a graph's indices, so users never hold them: a graph is checked once, keeps its
tensors private and hands out copies. The members with an underscore are for this package alone.
"""

import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.errors import InputError

MAX_NODES = 2**31 - 1  # node numbers are stored in 32 bits; offsets in 64

_T = TypeVar("_T")
_G = TypeVar("_G", bound="Graph")


class Csr(NamedTuple):
    """A sparse pattern in compressed sparse row form.

    Attributes:
        indptr: int64 `[rows + 1]`. Row i has the entries from `indptr[i]` up to `indptr[i + 1]`.
        indices: int32 `[entries]`, the column of each entry.
        origin: int64 `[entries]`, the place of each entry before sorting. None if none has moved.
    """

    indptr: Tensor
    indices: Tensor
    origin: Tensor | None

    def to(self, device: torch.device | str, copy: bool = False) -> "Csr":
        """The same pattern on `device`. With `copy`, it shares no memory with this one."""
        return Csr._make(x if x is None else x.to(device=device, copy=copy) for x in self)


class Graph:
    """A directed, possibly rectangular graph, with its self loops and parallel edges as given.

    Build one with `Graph.from_edge_index`, which checks it once. It cannot be changed afterwards.
    It holds topology only: per-edge tensors are passed with each call, in the order of the edges
    that it was built from.

    Examples:
        >>> graph = Graph.from_edge_index(torch.tensor([[2, 0], [1, 1]]), num_nodes=4)
        >>> graph
        Graph(num_nodes=4, num_edges=2, device='cpu')
        >>> graph.edge_index.tolist()
        [[2, 0], [1, 1]]
    """

    _csr: Csr  # a row a receiver; `origin` is the caller's edge order
    _num_src: int
    _num_dst: int
    _num_edges: int
    _boundary: int
    _known_transpose: Csr | None
    _cache: dict[Hashable, Any]

    def __init__(self, *arguments: object, **options: object) -> None:
        raise InputError("Build a graph with Graph.from_edge_index(edge_index, num_nodes).")

    @classmethod
    def _unchecked(
        cls: type[_G],
        csr: Csr,
        num_src: int,
        transposed: Csr | None = None,
        boundary: int | None = None,
    ) -> _G:
        """Wrap tensors that this package made, and that no user holds."""
        graph = object.__new__(cls)
        graph._csr, graph._known_transpose, graph._cache = csr, transposed, {}
        graph._num_src, graph._num_dst = num_src, csr.indptr.shape[0] - 1
        graph._num_edges = csr.indices.shape[0]
        graph._boundary = graph._num_dst if boundary is None else boundary
        return graph

    @classmethod
    def from_edge_index(
        cls,
        edge_index: Tensor | Sequence[Tensor],
        num_nodes: int | tuple[int, int] | None = None,
    ) -> "Graph":
        """Build a graph in linear time.

        Args:
            edge_index: integers `[2, edges]`, where row 0 sends and row 1 receives, or those two
                rows as a pair.
            num_nodes: the number of nodes, or the numbers of (senders, receivers). By default, one
                more than the largest index.

        Returns:
            A graph on the device of `edge_index`, which shares no memory with it.

        Raises:
            InputError: if an index is out of range, or `edge_index` has another shape or dtype.
        """
        senders, receivers = _endpoints(edge_index)
        ranges = _index_range(senders), _index_range(receivers)
        if num_nodes is None:
            num_nodes = max(high for _, high in ranges) + 1
        counts = _node_counts(num_nodes)
        for role, (low, high), count in zip(("sender", "receiver"), ranges, counts, strict=True):
            if low < 0 or high >= count:
                raise InputError(
                    f"edge_index names {role} {low if low < 0 else high}, which is out of range "
                    f"for {count} nodes. Number the nodes from 0, or pass a larger num_nodes."
                )
        with lasting():
            csr = Csr(*dispatch.sort_edges(kernels.SortEdges(senders, receivers, *counts)))
        return Graph._unchecked(csr, counts[0])

    @property
    def num_src(self) -> int:
        """The number of senders, which is the number of rows of an operator's input."""
        return self._num_src

    @property
    def num_dst(self) -> int:
        """The number of receivers, which is the number of rows of an operator's result."""
        return self._num_dst

    @property
    def num_nodes(self) -> int:
        """The number of nodes. In a rectangular graph, the number of receivers."""
        return self._num_dst

    @property
    def num_edges(self) -> int:
        """The number of directed edges, self loops and parallel edges included."""
        return self._num_edges

    @property
    def boundary(self) -> int:
        """Where two domains share one graph, the second one's first node: `kl` is per domain."""
        return self._boundary

    @property
    def device(self) -> torch.device:
        """The device that the graph is on."""
        return self._csr.indptr.device

    @property
    def edge_index(self) -> Tensor:
        """A copy of the edges `[2, edges]`, in the order in which they were given."""
        indptr, indices, origin = self._csr
        receivers = torch.repeat_interleave(indptr.diff(), output_size=self._num_edges)
        edges = torch.stack([indices.long(), receivers])
        return edges if origin is None else torch.empty_like(edges).index_copy_(1, origin, edges)

    @property
    def csr(self) -> Csr:
        """A copy of the edges with a row for each receiver. `origin` is their given order."""
        return self._csr.to(self.device, copy=True)

    @property
    def _transposed(self) -> Csr:
        """A row a sender; `origin` is the place in `_csr`. Built on first use."""
        if self._known_transpose is None:
            call = kernels.Transpose(self._csr.indptr, self._csr.indices, self._num_src)
            self._known_transpose = Csr(*dispatch.transpose(call))
        return self._known_transpose

    def to(self, device: torch.device | str) -> "Graph":
        """Move the graph.

        Args:
            device: such as "cpu" or "cuda:0".

        Returns:
            The same graph on that device. This one stays where it is.
        """
        with lasting():
            transposed = self._known_transpose and self._known_transpose.to(device)
            return Graph._unchecked(self._csr.to(device), self._num_src, transposed, self._boundary)

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """Keep something that depends on the topology alone, for as long as the graph lives.

        Args:
            key: its name.
            compute: makes it, on the first call with this key.

        Returns:
            What `compute` gave. Every caller gets the same object.
        """
        if torch.compiler.is_compiling():
            return compute()
        if key not in self._cache:
            with lasting():
                self._cache[key] = compute()
        return self._cache[key]

    def __repr__(self) -> str:
        nodes = self.num_dst if self.num_src == self.num_dst else (self.num_src, self.num_dst)
        return f"Graph(num_nodes={nodes}, num_edges={self.num_edges}, device='{self.device}')"


class SampledGraph(Graph):
    """The graph of a sampled batch: some of a larger graph's nodes and edges.

    Operators estimate the larger graph's degrees from it. Its neighbours are not sorted.
    """

    _expansion: Tensor  # [entries]: how many each stands for; 1 for a self loop
    # [nodes]: of a node that drew no entries, how many it has and their weight; otherwise 0
    _unseen_entries: Tensor
    _unseen_weight: Tensor

    @classmethod
    def _from_sample(
        cls,
        csr: Csr,
        boundary: int,
        expansion: Tensor,
        unseen_entries: Tensor,
        unseen_weight: Tensor,
    ) -> "SampledGraph":
        graph = cls._unchecked(csr, csr.indptr.shape[0] - 1, boundary=boundary)
        graph._expansion = expansion
        graph._unseen_entries, graph._unseen_weight = unseen_entries, unseen_weight
        return graph

    def to(self, device: torch.device | str) -> "SampledGraph":
        """The same sample on `device`."""
        estimates = self._expansion, self._unseen_entries, self._unseen_weight
        with lasting():
            moved = [x.to(device=device) for x in estimates]
            return SampledGraph._from_sample(self._csr.to(device), self._boundary, *moved)


def lasting() -> AbstractContextManager[None]:
    """Tensors made in this block may outlive inference mode, and go on to be trained on."""
    if torch.compiler.is_compiling() or not torch.is_inference_mode_enabled():
        return nullcontext()
    return torch.inference_mode(False)


def plain(index: Any) -> Tensor:
    """`index` as an ordinary tensor. PyG's `EdgeIndex` and `Index` wrap one."""
    if type(index) is Tensor:
        return index
    return index.as_tensor() if hasattr(index, "as_tensor") else torch.as_tensor(index)


def _endpoints(edge_index: Tensor | Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    if isinstance(edge_index, tuple | list) and len(edge_index) == 2:
        ends = tuple(map(plain, edge_index))
    else:
        edge_index = plain(edge_index)
        if edge_index.ndim != 2 or edge_index.shape[0] != 2 or edge_index.layout != torch.strided:
            raise InputError(
                f"edge_index must be dense, of shape [2, edges], not {list(edge_index.shape)}."
            )
        ends = edge_index.unbind()
    senders, receivers = ends
    if senders.ndim != 1 or senders.shape != receivers.shape or senders.device != receivers.device:
        raise InputError("edge_index needs senders and receivers of one length, on one device.")
    for row in ends:
        if row.numel() and (row.is_floating_point() or row.is_complex() or row.dtype == torch.bool):
            raise InputError(f"edge_index must hold integers, not {row.dtype}.")
    return senders.long().contiguous(), receivers.long().contiguous()


def _index_range(index: Tensor) -> tuple[int, int]:
    if not index.numel():
        return 0, -1
    low, high = torch.aminmax(index)
    return int(low), int(high)


def _node_counts(num_nodes: int | tuple[int, int]) -> tuple[int, int]:
    pair = num_nodes if isinstance(num_nodes, tuple | list) else (num_nodes, num_nodes)
    try:
        num_src, num_dst = map(operator.index, pair)
    except (TypeError, ValueError):
        raise InputError(f"num_nodes must be an integer or a pair, not {num_nodes!r}.") from None
    if min(num_src, num_dst) < 0 or max(num_src, num_dst) > MAX_NODES:
        raise InputError(f"num_nodes must be between 0 and {MAX_NODES}, not {num_nodes}.")
    return num_src, num_dst
