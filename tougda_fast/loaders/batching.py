"""Packs domains into one CSR, and serves them whole or as batches of graphs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.data.arrays import Array, Matrix, offsets
from tougda_fast.data.blocks import update_digest
from tougda_fast.graph import Csr, Graph
from tougda_fast.ops import SparseFeatures
from tougda_fast.ops.segments import Segments

_HOST = torch.device("cpu")
DomainName = Literal["source", "target"]
Features = Tensor | SparseFeatures  # `[nodes, width]`; both kinds can be multiplied by a tensor


class Prepared(NamedTuple):
    """A domain as numbers that a model can read. It holds no labels."""

    x: Matrix  # float32 [nodes, width]
    edge_index: Tensor
    edge_weight: Tensor | None
    edge_attr: Array | None  # float32 [edges, width]
    ptr: Tensor | None
    graph_attr: Array | None = None  # float32 [graphs, width]
    edge_kept: Tensor | None = None  # what gates in preprocessing multiplied into `edge_weight`

    @property
    def num_samples(self) -> int:
        return self.x.shape[0] if self.ptr is None else len(self.ptr) - 1

    def digest(self) -> str:
        """Tells this domain from any other."""
        x = (self.x.indptr, self.x.indices, self.x.data) if sp.issparse(self.x) else (self.x,)
        digest = hashlib.sha256()
        for part in (*x, *self[1:]):
            if part is not None:
                update_digest(digest, part)
        return digest.hexdigest()


class Share(NamedTuple):
    """One rank's part of a batch that several ranks encode."""

    rank: int
    ranks: int
    places: Tensor  # of its samples in the whole batch; `total` for one that is another rank's
    total: int


class Batch(NamedTuple):
    """What a model is run on. Source samples come before target ones."""

    x: Features
    graph: Graph
    edge_weight: Tensor | None
    edge_attr: Tensor | None
    segments: Segments | None  # the nodes of each graph; None if nodes are the samples
    num_source: int
    seeds: Tensor | None = None  # of a sampled graph: the rows that are samples
    share: Share | None = None  # `num_source` then counts the whole batch


class Unpacked(NamedTuple):
    """In place of a batch: a whole graph, left on the host to be evaluated in chunks."""

    domain: Prepared
    device: torch.device  # where the results are wanted


class Limits(NamedTuple):
    """The most that a batch takes from one domain. A graph past them gets a batch to itself."""

    graphs: int
    nodes: int
    entries: int


def _sent(array: Array, device: torch.device) -> Tensor:
    """`array` on the device, without waiting for it."""
    tensor = torch.from_numpy(array)
    return tensor if device == _HOST else tensor.to(device, non_blocking=True)


class Pack:
    """One or two domains as one graph on a device. Samples are numbered through both."""

    def __init__(self, domains: Sequence[Prepared], device: torch.device) -> None:
        def joined(parts: list[Any]) -> Tensor:
            return torch.cat([torch.as_tensor(part) for part in parts]).to(device)

        starts = offsets([domain.x.shape[0] for domain in domains]).tolist()
        shifted = list(zip(domains, starts, strict=False))
        edge_index = torch.cat([d.edge_index + start for d, start in shifted], dim=1).to(device)
        given = Graph.from_edge_index(edge_index, starts[-1])
        # Per-edge values are put in CSR order once, so that no step has to permute them.
        assert given._csr.origin is not None
        order = self.edge_order = given._csr.origin
        self.graph = Graph._unchecked(
            given._csr._replace(origin=None), starts[-1], boundary=starts[1]
        )
        self.edge_weight = self.edge_attr = None
        if any(d.edge_weight is not None for d in domains):
            ones = [
                torch.ones(d.edge_index.shape[1]) if d.edge_weight is None else d.edge_weight
                for d in domains
            ]
            self.edge_weight = joined(ones)[order]
        if domains[0].edge_attr is not None:
            self.edge_attr = joined([d.edge_attr for d in domains])[order]

        self.x: Features
        x_offsets = np.zeros(starts[-1] + 1, np.int64)
        if sp.issparse(domains[0].x):
            matrix = sp.vstack([d.x for d in domains], format="csr")
            self.x, x_offsets = SparseFeatures(matrix, device), matrix.indptr
        else:
            self.x = torch.from_numpy(np.concatenate([d.x for d in domains])).to(device)

        self.num_source = domains[0].num_samples
        self.num_samples = sum(d.num_samples for d in domains)
        ends = [d.ptr[1:] + start for d, start in shifted if d.ptr is not None]
        self.ptr = joined([[0], *ends]) if ends else None
        if self.ptr is not None:
            # [nodes, entries, feature values] of each graph, on the host
            ptr = self.ptr.numpy(force=True)
            self._sizes = np.diff(
                [ptr, self.graph._csr.indptr.numpy(force=True)[ptr], x_offsets[ptr]]
            )

    def whole(self) -> Batch:
        segments = None if self.ptr is None else Segments._unchecked(self.ptr, self.graph.num_nodes)
        return Batch(
            self.x, self.graph, self.edge_weight, self.edge_attr, segments, self.num_source
        )

    def cut(self, chosen: Array) -> Batch:
        """The graphs with these numbers, source ones first."""
        assert self.ptr is not None
        plan = np.zeros((4, len(chosen) + 1), np.int64)
        self._sizes.take(chosen, 1).cumsum(1, out=plan[:3, 1:])
        plan[3, 1:] = chosen
        num_nodes, num_entries, num_values = plan[:3, -1].tolist()
        ptr, entry_ptr, _, numbers = _sent(plan, self.ptr.device).unbind()
        packed: Any = (self.ptr, *self.graph._csr[:2], *self.graph._transposed, entry_ptr)
        nodes, entries, indptr, indices, *transposed = dispatch.cut_batch(
            kernels.CutBatch._make((numbers[1:], ptr, *packed, num_nodes, num_entries))
        )
        num_source = int(np.count_nonzero(chosen < self.num_source))
        graph = Graph._unchecked(
            Csr(indptr, indices, None), num_nodes, Csr(*transposed), int(plan[0, num_source])
        )
        x = (
            self.x.index_select(0, nodes)
            if isinstance(self.x, Tensor)
            else self.x._take(nodes, num_values)
        )
        weight, attr = (
            v if v is None else v.index_select(0, entries)
            for v in (self.edge_weight, self.edge_attr)
        )
        return Batch(x, graph, weight, attr, Segments._unchecked(ptr, num_nodes), num_source)

    def split(self, order: Array, limits: Limits) -> list[Array]:
        """Cut a sequence of graphs into runs within the limits, of even length where they allow."""
        count = -(-len(order) // -(-len(order) // limits.graphs))
        nodes, entries = (offsets(sizes[order]) for sizes in self._sizes[:2])
        runs, start = [], 0
        while start < len(order):
            room = min(
                nodes.searchsorted(nodes[start] + limits.nodes, "right"),
                entries.searchsorted(entries[start] + limits.entries, "right"),
            )
            end = max(start + 1, min(start + count, int(room) - 1))
            runs.append(order[start:end])
            start = end
        return runs

    def in_order(self, limits: Limits) -> Iterator[Batch]:
        """Every sample. A domain of nodes comes whole."""
        if self.ptr is None:
            return iter([self.whole()])
        return map(self.cut, self.split(np.arange(self.num_samples), limits))


class Pair:
    """The samples of one step, as a batch of either domain or of both, made on first use.

    `share` is a rank and the number of ranks. The makers give that rank's `share_of` the samples.
    """

    def __init__(
        self,
        source_index: Tensor,
        target_index: Tensor,
        *makers: Callable[[], Batch],
        share: tuple[int, int] = (0, 1),
    ) -> None:
        self.source_index, self.target_index = source_index, target_index  # places in the domains
        self._makers, self._share = makers, share

    @cached_property
    def source(self) -> Batch:
        return self._placed(self._makers[0](), self.source_index.shape[0], 0)

    @cached_property
    def target(self) -> Batch:
        return self._placed(self._makers[1](), 0, self.target_index.shape[0])

    @cached_property
    def both(self) -> Batch:
        return self._placed(
            self._makers[2](), self.source_index.shape[0], self.target_index.shape[0]
        )

    def _placed(self, batch: Batch, sources: int, targets: int) -> Batch:
        (rank, ranks), total = self._share, sources + targets
        if ranks == 1:
            return batch if batch.num_source == sources else batch._replace(num_source=sources)
        domains = [part for part in np.split(np.arange(total), [sources]) if len(part)]
        places = np.concatenate(
            [share_of(d, rank, ranks) if rank < len(d) else [total] for d in domains]
        )
        share = Share(rank, ranks, torch.from_numpy(places).to(batch.graph.device), total)
        return batch._replace(num_source=sources, share=share)


class Scheduler(Protocol):
    """Decides what each step of an epoch sees."""

    repeats: bool  # whether every step sees the same samples

    def epoch(self, number: int) -> Iterator[Pair]: ...

    def in_order(self, domain: DomainName) -> Iterator[Batch | Unpacked]:
        """All of one domain, for `Network.infer`."""


def share_of(samples: Array, rank: int, ranks: int) -> Array:
    """One rank's part of a batch. With fewer samples than ranks, some are taken twice."""
    return samples[rank % len(samples) :: ranks]


class FullBatch:
    """One step an epoch, on both graphs whole."""

    repeats = True

    def __init__(self, source: Prepared, target: Prepared, device: torch.device) -> None:
        def whole(*domains: Prepared) -> Callable[[], Batch]:
            return lambda: Pack(domains, device).whole()

        places = (torch.arange(d.num_samples, device=device) for d in (source, target))
        self._pair = Pair(
            next(places), next(places), whole(source), whole(target), whole(source, target)
        )

    def epoch(self, number: int) -> Iterator[Pair]:
        yield self._pair

    def in_order(self, domain: DomainName) -> Iterator[Batch]:
        yield getattr(self._pair, domain)


class GraphBatches:
    """Shuffled batches of two sets. The one that runs out first is reshuffled and goes on.

    Every rank draws the same batches, and takes its own share of each.
    """

    repeats = False

    def __init__(
        self,
        source: Prepared,
        target: Prepared,
        device: torch.device,
        limits: Limits,
        seed: int,
        rank: int = 0,
        ranks: int = 1,
    ) -> None:
        self._pack, self._limits, self._seed = Pack((source, target), device), limits, seed
        self._share = rank, ranks

    def epoch(self, number: int) -> Iterator[Pair]:
        pack, random = self._pack, np.random.default_rng([self._seed, number])
        domains = np.split(np.arange(pack.num_samples), [pack.num_source])
        runs = [pack.split(random.permutation(graphs), self._limits) for graphs in domains]
        steps = max(map(len, runs))
        for graphs, batches in zip(domains, runs, strict=True):
            while len(batches) < steps:
                batches += pack.split(random.permutation(graphs), self._limits)
        return map(self._pair, *runs)

    def _pair(self, source: Array, target: Array) -> Pair:
        pack, device = self._pack, self._pack.graph.device
        places = _sent(source, device), _sent(target - pack.num_source, device)
        source, target = share_of(source, *self._share), share_of(target, *self._share)
        return Pair(
            *places,
            lambda: pack.cut(source),
            lambda: pack.cut(target),
            lambda: pack.cut(np.concatenate([source, target])),
            share=self._share,
        )

    def in_order(self, domain: DomainName) -> Iterator[Batch]:
        graphs = np.split(np.arange(self._pack.num_samples), [self._pack.num_source])
        return map(self._pack.cut, self._pack.split(graphs[domain == "target"], self._limits))
