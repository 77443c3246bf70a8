"""The topology that operators run on."""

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


class Csr(NamedTuple):
    """Entries grouped by row, with sorted neighbours."""

    indptr: Tensor  # int64 [rows + 1]
    indices: Tensor  # int32 [entries]
    origin: Tensor | None  # int64 [entries]: where each entry came from; None if it has not moved

    def to(self, device: torch.device | str) -> "Csr":
        origin = None if self.origin is None else self.origin.to(device)
        return Csr(self.indptr.to(device), self.indices.to(device), origin)


class Graph:
    """A directed, possibly rectangular graph, with its self loops and parallel edges as given.

    Build one with `Graph.from_edge_index`, which checks it once. It holds topology only: per-edge
    tensors are passed with each call, in the order of the edges that it was built from.
    """

    def __init__(
        self, csr: Csr, num_src: int, transposed: Csr | None = None, boundary: int | None = None
    ) -> None:
        """For structure that the kernels produced. Nothing is checked here."""
        self.csr = csr  # a row a receiver; `origin` is the caller's edge order
        self.num_src = num_src
        self.num_dst = csr.indptr.shape[0] - 1
        self.num_edges = csr.indices.shape[0]
        # Where two domains share one graph, the second one's first node: `kl` is per domain.
        self.boundary = self.num_dst if boundary is None else boundary
        self._transposed = transposed
        self._cache: dict[Hashable, Any] = {}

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
        return cls(csr, counts[0])

    @property
    def num_nodes(self) -> int:
        """The number of receivers, which is the number of rows of an operator's result."""
        return self.num_dst

    @property
    def device(self) -> torch.device:
        return self.csr.indptr.device

    @property
    def transposed(self) -> Csr:
        """A row a sender; `origin` is the place in `csr`. Built on first use."""
        if self._transposed is None:
            call = kernels.Transpose(self.csr.indptr, self.csr.indices, self.num_src)
            self._transposed = Csr(*dispatch.transpose(call))
        return self._transposed

    @property
    def edge_index(self) -> Tensor:
        """The edges `[2, edges]`, in the order in which they were given."""
        indptr, indices, origin = self.csr
        receivers = torch.repeat_interleave(indptr.diff(), output_size=self.num_edges)
        edges = torch.stack([indices.long(), receivers])
        return edges if origin is None else torch.empty_like(edges).index_copy_(1, origin, edges)

    def to(self, device: torch.device | str) -> "Graph":
        """The same graph on another device."""
        transposed = self._transposed and self._transposed.to(device)
        return Graph(self.csr.to(device), self.num_src, transposed, self.boundary)

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """Keep something that depends on the topology alone, for as long as the graph lives."""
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
    """Some of a larger graph's nodes and entries. Operators estimate that graph's degrees from it.

    Neighbours are not sorted.
    """

    def __init__(
        self,
        csr: Csr,
        boundary: int,
        expansion: Tensor,
        unseen_entries: Tensor,
        unseen_weight: Tensor,
    ) -> None:
        super().__init__(csr, csr.indptr.shape[0] - 1, boundary=boundary)
        self.expansion = expansion  # [entries]: how many each stands for; 1 for a self loop
        # [nodes]: of a node that drew no entries, how many it has and their weight; otherwise 0
        self.unseen_entries, self.unseen_weight = unseen_entries, unseen_weight

    def to(self, device: torch.device | str) -> "SampledGraph":
        rest = self.expansion, self.unseen_entries, self.unseen_weight
        return SampledGraph(self.csr.to(device), self.boundary, *(x.to(device) for x in rest))


def lasting() -> AbstractContextManager[Any]:
    """Tensors made in this block may outlive inference mode, and go on to be trained on."""
    if torch.compiler.is_compiling() or not torch.is_inference_mode_enabled():
        return nullcontext()
    return torch.inference_mode(False)


def plain(index: Any) -> Tensor:
    """`index` as an ordinary tensor. PyG's `EdgeIndex` and `Index` wrap one."""
    if type(index) is Tensor:
        return index
    return index.as_tensor() if hasattr(index, "as_tensor") else torch.as_tensor(index)


def _endpoints(edge_index: Any) -> tuple[Tensor, Tensor]:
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


def _node_counts(num_nodes: Any) -> tuple[int, int]:
    pair = num_nodes if isinstance(num_nodes, tuple | list) else (num_nodes, num_nodes)
    try:
        num_src, num_dst = map(operator.index, pair)
    except (TypeError, ValueError):
        raise InputError(f"num_nodes must be an integer or a pair, not {num_nodes!r}.") from None
    if min(num_src, num_dst) < 0 or max(num_src, num_dst) > MAX_NODES:
        raise InputError(f"num_nodes must be between 0 and {MAX_NODES}, not {num_nodes}.")
    return num_src, num_dst
