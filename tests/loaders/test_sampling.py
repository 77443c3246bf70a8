import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.samples import tangled_network
from tougda_fast.loaders.sampling import NeighbourSampler, SampledBatches, Sampling, as_batch
from tougda_fast.ops import use_backend

CPU = torch.device("cpu")


def flat(drawn):
    return drawn.nodes, *drawn.csr[:2], drawn.entries


def edges_of(batch):
    """By the nodes' names, which are their first feature."""
    names = (batch.x @ torch.eye(batch.x.shape[1]))[:, 0].long()
    return set(map(tuple, names[batch.graph.edge_index].T.tolist()))


def named(nodes, first=0, **options):
    domain = tangled_network(nodes, **options)
    domain.x[:, 0] = np.arange(first, first + nodes)
    return domain


def scheduler(labelled=None, sizes=(70, 50), sampling=Sampling(16, 3, 2, 3), seed=0, **ranks):  # noqa: B008
    labelled = np.ones(sizes[0], bool) if labelled is None else labelled
    return SampledBatches(
        named(sizes[0]), named(sizes[1], 1000), labelled, CPU, sampling, seed, **ranks
    )


@pytest.mark.parametrize("fanout", [4, 1000])
def test_the_kernel_draws_what_the_reference_does_at_any_thread_count(fanout):
    sampler, before = NeighbourSampler(tangled_network(4000)), torch.get_num_threads()
    arguments = torch.randperm(4000)[:700], fanout, 3, 2**62 + 12345
    with use_backend("reference"):
        wanted = flat(sampler.around(*arguments))
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            torch.testing.assert_close(flat(sampler.around(*arguments)), wanted, rtol=0, atol=0)
    finally:
        torch.set_num_threads(before)


def test_each_node_before_the_last_hop_gets_distinct_entries_of_its_own_up_to_the_fanout():
    sampler, seeds = NeighbourSampler(tangled_network(500)), torch.tensor([7, 0, 499, 3])
    nodes, (indptr, senders, _), entries, _, inner = sampler.around(seeds, 4, 2, 1)
    assert nodes[:4].tolist() == seeds.tolist() and 4 < inner < len(nodes)
    assert len(nodes.unique()) == len(nodes) and len(entries.unique()) == len(entries)
    assert indptr.diff()[:inner].tolist() == sampler.counts[nodes[:inner]].clamp(max=4).tolist()
    assert indptr[inner] == len(entries)
    ends = torch.stack([senders.long(), torch.repeat_interleave(indptr.diff())])
    torch.testing.assert_close(nodes[ends], sampler.graph.edge_index[:, entries])
    assert set(range(4, len(nodes))) <= set(senders.tolist())


@pytest.mark.parametrize("backend", ["auto", "reference"])
def test_seeds_without_neighbours_stay_alone(backend):
    sampler = NeighbourSampler(tangled_network(9)._replace(edge_index=torch.empty(2, 0).long()))
    with use_backend(backend):
        drawn = sampler.around(torch.tensor([5, 2]), 3, 2, 0)
    assert drawn.nodes.tolist() == [5, 2] and drawn.csr.indptr.tolist() == [0, 0, 0]


def test_every_entry_is_as_likely_as_any_other():
    nodes, degree, fanout = 20_000, 7, 3  # runs of unequal length
    senders = torch.arange(degree).repeat(nodes)
    edges = torch.stack([senders, torch.arange(nodes).repeat_interleave(degree)])
    sampler = NeighbourSampler(tangled_network(nodes)._replace(edge_index=edges))
    drawn = sampler.around(torch.arange(nodes), fanout, 1, 5)
    shares = drawn.csr.indices.bincount() / nodes
    torch.testing.assert_close(shares, torch.full((degree,), fanout / degree), atol=0.014, rtol=0)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_batch_holds_its_nodes_features_and_its_edges_values(sparse):
    domains, parts = [tangled_network(60, weighted=k == 0, attributes=True) for k in (0, 1)], []
    for domain, seeds in zip(domains, ([4, 9, 1], [30, 2]), strict=True):
        domain.edge_attr[:] = domain.x[:, 0][domain.edge_index].T
        domain = domain._replace(x=sp.csr_array(domain.x) if sparse else domain.x)
        if domain.edge_weight is not None:
            domain.edge_weight[:] = torch.from_numpy(domain.edge_attr[:, 0]).abs()
        sampler = NeighbourSampler(domain)
        parts.append((sampler, sampler.around(torch.tensor(seeds), 3, 2, 0)))
    batch = as_batch(parts, CPU)
    x, ends = batch.x @ torch.eye(batch.x.shape[1]), batch.graph.edge_index
    np.testing.assert_array_equal(
        x[batch.seeds], [*domains[0].x[[4, 9, 1]], *domains[1].x[[30, 2]]]
    )
    torch.testing.assert_close(batch.edge_attr, x[:, 0][ends].T)
    in_source = ends < batch.graph.boundary
    assert batch.num_source == 3 and torch.equal(*in_source)
    torch.testing.assert_close(
        batch.edge_weight, batch.edge_attr[:, 0].abs().where(in_source[0], 1)
    )


def test_passes_run_on_through_epochs_and_take_every_node_once():
    batches = scheduler()
    pairs = [pair for number in range(7) for pair in batches.epoch(number)]
    assert len(pairs) == 21
    for side, size in (("source_index", 70), ("target_index", 50)):
        seeds = [getattr(pair, side) for pair in pairs]
        first, second = torch.cat(seeds)[: 2 * size].view(2, size).tolist()
        assert sorted(first) == sorted(second) == list(range(size)) and first != second
        assert max(map(len, seeds)) <= 16


def test_a_step_follows_from_the_seed_and_its_number_alone():
    def step(batches, number):
        pair = next(batches.epoch(number))
        return pair.source_index.tolist(), edges_of(pair.both)

    used = scheduler()
    assert step(used, 0) != step(used, 4) == step(scheduler(), 4) != step(scheduler(seed=1), 4)


def test_a_node_draws_other_neighbours_at_each_step():
    first, second = (next(scheduler(sampling=Sampling(70, 2, 1, 1)).epoch(k)) for k in (0, 1))
    assert edges_of(first.source) != edges_of(second.source)


def test_few_labels_still_fill_half_of_the_sources_seeds():
    labelled = np.arange(400) % 25 == 0
    for pair in scheduler(labelled, (400, 50)).epoch(0):
        assert labelled[pair.source_index].sum() == 8 and len(pair.source_index) == 16


def test_the_ranks_shares_add_up_to_one_processs_batch():
    shares = [scheduler(rank=rank, ranks=3).epoch(1) for rank in range(3)]
    for whole, *parts in zip(scheduler().epoch(1), *shares, strict=True):
        for batch in (part.both for part in parts):
            wanted = whole.both.x[whole.both.seeds[batch.share.places]]
            assert torch.equal(batch.x[batch.seeds], wanted)
        places = torch.cat([part.both.share.places for part in parts])
        assert sorted(places.tolist()) == list(range(len(whole.both.seeds)))
        assert set.union(*(edges_of(part.both) for part in parts)) == edges_of(whole.both)
        assert edges_of(whole.source) | edges_of(whole.target) == edges_of(whole.both)


def test_no_rank_is_left_without_a_seed():
    pair = next(scheduler(sampling=Sampling(2, 3, 1, 1), rank=4, ranks=5).epoch(0))
    assert len(pair.source.seeds) == len(pair.target.seeds) == 1
