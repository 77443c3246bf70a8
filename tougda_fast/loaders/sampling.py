"""Neighbour sampling: serves two graphs as batches of seed nodes with sampled neighbourhoods."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import pad

from tougda_fast.backends import dispatch, kernels
from tougda_fast.backends.choice import on_host
from tougda_fast.data.arrays import Array, Matrix, offsets
from tougda_fast.graph import Csr, Graph, SampledGraph
from tougda_fast.loaders.batching import Batch, DomainName, Pair, Prepared, Unpacked, share_of
from tougda_fast.ops import SparseFeatures, propagate


class Sampling(NamedTuple):
    """The size of a sampled epoch."""

    seeds: int  # from each domain, in a step
    fanout: int
    hops: int
    steps: int


class Neighbourhood(NamedTuple):
    """Seeds, then the nodes that each hop added. Those of the last hop have no entries."""

    nodes: Tensor  # their places in the graph
    csr: Csr
    entries: Tensor  # their places in the graph's CSR
    num_seeds: int
    num_inner: int  # the nodes before the last hop's


class NeighbourSampler:
    """One network on the host, with its edges' values in the order of its CSR."""

    def __init__(self, domain: Prepared) -> None:
        self.x = domain.x
        with on_host():
            given = Graph.from_edge_index(domain.edge_index, domain.x.shape[0])
        self.graph = Graph._unchecked(given._csr._replace(origin=None), given.num_src)
        self.edge_weight, self.edge_attr = (
            None if values is None else torch.as_tensor(values)[given._csr.origin]
            for values in (domain.edge_weight, domain.edge_attr)
        )
        self.counts = self.graph._csr.indptr.diff()

    @functools.cached_property
    def strengths(self) -> Tensor:
        """`[nodes, 2]`: the number and the weight of each node's entries, but for self loops."""
        senders, receivers = (
            self.graph._csr.indices,
            torch.arange(len(self.counts), dtype=torch.int32),
        )
        proper = (senders != receivers.repeat_interleave(self.counts)).float()
        ones = torch.ones(len(receivers), 1)
        weights = proper, proper if self.edge_weight is None else proper * self.edge_weight
        with on_host():
            return torch.cat([propagate(ones, self.graph, w, "none", False) for w in weights], 1)

    def around(self, seeds: Tensor, fanout: int, hops: int, key: int) -> Neighbourhood:
        """`seeds` are distinct. What a node draws depends on `key` and on that node alone."""
        nodes, inner, drawn = seeds, 0, []
        for _ in range(hops):
            counts = self.counts.index_select(0, nodes[inner:]).clamp_(max=fanout)
            ptr = pad(counts.cumsum(0), (1, 0))
            call = kernels.SampleHop(*self.graph._csr[:2], nodes, ptr, int(ptr[-1]), key)
            with on_host():
                entries, senders, fresh, num_fresh = dispatch.sample_hop(call)
            drawn.append((counts, senders, entries))
            nodes, inner = torch.cat([nodes, fresh[: int(num_fresh)]]), len(nodes)
        counts, senders, entries = map(torch.cat, zip(*drawn, strict=True))
        indptr = pad(pad(counts.cumsum(0), (1, 0)), (0, len(nodes) - inner), value=len(entries))
        return Neighbourhood(nodes, Csr(indptr, senders, None), entries, len(seeds), inner)


Part = tuple[NeighbourSampler, Neighbourhood]


def as_batch(parts: Sequence[Part], device: torch.device) -> Batch:
    """The neighbourhoods of one domain or of both, as one graph with a row of output a seed."""
    sizes = [(len(drawn.nodes), len(drawn.entries)) for _, drawn in parts]
    node_starts, entry_starts = (offsets(counts).tolist() for counts in zip(*sizes, strict=True))
    weighted = any(sampler.edge_weight is not None for sampler, _ in parts)
    pieces = [
        _pieces(*part, first_node, first_entry, weighted)
        for part, first_node, first_entry in zip(parts, node_starts, entry_starts, strict=False)
    ]
    joined: Any = (
        None if same[0] is None else torch.cat(same).to(device, non_blocking=True)
        for same in zip(*pieces, strict=True)
    )
    seeds, ends, senders, expansion, unseen, weight, attr = joined
    csr = Csr(pad(ends, (1, 0)), senders, None)
    graph = SampledGraph._from_sample(csr, node_starts[1], expansion, *unseen.T.contiguous())
    x = _features([(sampler.x, drawn.nodes.numpy()) for sampler, drawn in parts], device)
    return Batch(x, graph, weight, attr, None, parts[0][1].num_seeds, seeds)


def _pieces(
    sampler: NeighbourSampler, drawn: Neighbourhood, node: int, entry: int, weighted: bool
) -> tuple[Tensor | None, ...]:
    """One domain's part of each tensor of a batch, in which it starts at this node and entry."""
    (indptr, senders, _), inner = drawn.csr, drawn.num_inner
    counts = indptr[: inner + 1].diff()
    receivers = torch.repeat_interleave(counts, output_size=len(senders))
    expansion = (sampler.counts[drawn.nodes[:inner]] / counts).index_select(0, receivers)
    expansion.masked_fill_(senders == receivers, 1)
    unseen = sampler.strengths.index_select(0, drawn.nodes)
    unseen[:inner] = 0
    weight, attr = (
        None if values is None else values.index_select(0, drawn.entries)
        for values in (sampler.edge_weight, sampler.edge_attr)
    )
    if weighted and weight is None:
        weight = torch.ones(len(senders))
    seeds = torch.arange(node, node + drawn.num_seeds)
    return seeds, indptr[1:] + entry, senders + node, expansion, unseen, weight, attr


def _features(parts: list[tuple[Matrix, Array]], device: torch.device) -> Tensor | SparseFeatures:
    if sp.issparse(parts[0][0]):
        return SparseFeatures(sp.vstack([x[rows] for x, rows in parts], "csr"), device)
    starts = offsets([len(rows) for _, rows in parts])
    out = torch.empty(starts[-1], parts[0][0].shape[1])
    for (x, rows), start, end in zip(parts, starts, starts[1:], strict=False):
        if x.flags.writeable:
            torch.index_select(torch.from_numpy(x), 0, torch.from_numpy(rows), out=out[start:end])
        else:  # which torch cannot wrap. numpy does the same on one thread.
            x.take(rows, axis=0, out=out.numpy()[start:end], mode="clip")
    return out.to(device, non_blocking=True)


class _Passes:
    """Shuffled passes over some nodes, one after another, each in batches of even size."""

    def __init__(self, nodes: Array, most: int, *seed: int) -> None:
        self._nodes, self._seed, self._steps = nodes, seed, -(-len(nodes) // most)
        self._number, self._order = -1, nodes

    def batch(self, step: int) -> Array:
        number, k = divmod(step, self._steps)
        if number != self._number:
            random = np.random.default_rng([*self._seed, number])
            self._number, self._order = number, random.permutation(self._nodes)
        count = len(self._nodes)
        return self._order[k * count // self._steps : (k + 1) * count // self._steps]


class SampledBatches:
    """Epochs of `sampling.steps` steps. A pass over a domain runs on from one epoch to the next.

    Every rank draws the same seeds for a step and takes its own share of them. If the source is
    mostly unlabelled, up to half of its seeds are still labelled ones.
    """

    repeats = False

    def __init__(
        self,
        source: Prepared,
        target: Prepared,
        labelled: Array,
        device: torch.device,
        sampling: Sampling,
        seed: int,
        rank: int = 0,
        ranks: int = 1,
    ) -> None:
        self._domains, self._device, self._sampling = (source, target), device, sampling
        self._seed, self._share = seed, (rank, ranks)
        self._sampler = functools.cache(lambda side: NeighbourSampler((source, target)[side]))
        seeds, known = sampling.seeds, np.flatnonzero(labelled)
        first = min(len(known), int(np.ceil(seeds * max(0.5, labelled.mean()))))
        pools = (
            [(known, first), (np.flatnonzero(~labelled), seeds - first)],
            [(np.arange(target.num_samples), seeds)],
        )
        self._passes = [
            [
                _Passes(nodes, most, seed, side, k)
                for k, (nodes, most) in enumerate(pools[side])
                if len(nodes) and most
            ]
            for side in (0, 1)
        ]

    def epoch(self, number: int) -> Iterator[Pair]:
        steps = self._sampling.steps
        return map(self._pair, range(number * steps, (number + 1) * steps))

    def _pair(self, step: int) -> Pair:
        everyones = [np.concatenate([p.batch(step) for p in passes]) for passes in self._passes]
        seeds = [torch.tensor(share_of(nodes, *self._share)) for nodes in everyones]
        keys = np.random.SeedSequence([self._seed, step]).generate_state(2, np.uint64) >> 1

        @functools.cache
        def part(side: int) -> Part:
            sampler, (_, fanout, hops, _) = self._sampler(side), self._sampling
            return sampler, sampler.around(seeds[side], fanout, hops, int(keys[side]))

        def maker(*sides: int) -> Callable[[], Batch]:
            return lambda: as_batch([part(side) for side in sides], self._device)

        source, target = (
            torch.from_numpy(n).to(self._device, non_blocking=True) for n in everyones
        )
        return Pair(source, target, maker(0), maker(1), maker(0, 1), share=self._share)

    def in_order(self, domain: DomainName) -> Iterator[Unpacked]:
        yield Unpacked(self._domains[domain == "target"], self._device)
