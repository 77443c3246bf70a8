import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.samples import rings_and_paths
from tougda_fast import Graph
from tougda_fast.loaders.batching import GraphBatches, Limits, Pack, Prepared
from tougda_fast.ops import use_backend

CPU = torch.device("cpu")


def prepared(domain, sparse=False):
    """Directed, with a weight and an attribute that name each edge's ends by their features."""
    edges = domain.edge_index[:, torch.rand(domain.edge_index.shape[1]) < 0.8]
    x = (torch.rand(domain.num_nodes, 3) * (torch.rand(domain.num_nodes, 3) < 0.6)).numpy()
    sender, receiver = x.sum(1)[edges]
    return Prepared(
        sp.csr_array(x) if sparse else x,
        edges,
        torch.from_numpy(sender),
        receiver[:, None],
        domain.ptr,
    )


@pytest.mark.parametrize("backend", ["auto", "reference"])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_cut_batch_is_the_chosen_graphs_with_their_transpose_and_values(backend, sparse):
    domains = [prepared(rings_and_paths(count), sparse) for count in (9, 6)]
    chosen = np.array([4, 0, 8, 1, 12, 9])
    with use_backend(backend):
        pack = Pack(domains, CPU)
        batch = pack.cut(chosen)
    nodes = torch.cat([torch.arange(pack.ptr[g], pack.ptr[g + 1]) for g in chosen])
    place = torch.full((pack.graph.num_nodes,), -1).index_put((nodes,), torch.arange(len(nodes)))
    edges = place[pack.graph.edge_index]
    wanted = Graph.from_edge_index(edges[:, edges[0] >= 0], len(nodes))
    torch.testing.assert_close(batch.graph.csr[:2], wanted.csr[:2])
    torch.testing.assert_close(batch.graph._transposed, wanted._transposed)
    x = batch.x @ torch.eye(3)
    torch.testing.assert_close(x, (pack.x @ torch.eye(3))[nodes])
    torch.testing.assert_close(
        torch.stack([batch.edge_weight, batch.edge_attr[:, 0]]), x.sum(1)[batch.graph.edge_index]
    )
    assert batch.num_source == 4 and batch.graph.boundary == batch.segments.indptr[4]


def scheduler(sizes, limits, seed=0):
    return GraphBatches(*(prepared(rings_and_paths(size)) for size in sizes), CPU, limits, seed)


@pytest.mark.parametrize("sizes", [(100, 7), (7, 100), (33, 33)])
@pytest.mark.parametrize(
    "limits", [Limits(16, 10**6, 10**6), Limits(16, 10, 10**6), Limits(16, 10**6, 40)]
)
def test_an_epoch_sees_every_graph_of_both_sets_within_the_limits(sizes, limits):
    pairs = list(scheduler(sizes, limits).epoch(0))
    for size, side in zip(sizes, ("source", "target"), strict=True):
        seen = torch.cat([getattr(pair, f"{side}_index") for pair in pairs])
        assert seen[:size].sort().values.tolist() == list(range(size))
        for batch in (getattr(pair, side) for pair in pairs):
            graphs = len(batch.segments.indptr) - 1
            fits = batch.graph.num_nodes <= limits.nodes and batch.graph.num_edges <= limits.entries
            assert graphs == 1 or (fits and graphs <= limits.graphs)


def test_order_follows_the_seed_and_the_epoch():
    def order(seed, epoch):
        return next(
            scheduler((50, 50), Limits(25, 10**6, 10**6), seed).epoch(epoch)
        ).source_index.tolist()

    assert order(1, 0) == order(1, 0)
    assert order(1, 0) != order(2, 0) and order(1, 0) != order(1, 1)


@pytest.mark.parametrize("graphs", [2, 16])
def test_ranks_take_equal_steps_and_share_each_batch(graphs):
    domains, limits = [prepared(rings_and_paths(n)) for n in (40, 23)], Limits(graphs, 10**6, 10**6)
    whole, *shares = (
        GraphBatches(*domains, CPU, limits, 0, *share).epoch(2)
        for share in ((0, 1), (0, 3), (1, 3), (2, 3))
    )
    for pair, *parts in zip(whole, *shares, strict=True):
        places = torch.cat([part.both.share.places for part in parts])
        total = len(pair.source_index) + len(pair.target_index)
        assert sorted(places[places < total].tolist()) == list(range(total))
        assert all(torch.equal(part.target_index, pair.target_index) for part in parts)
        assert [part.both.num_source for part in parts] == [len(p.source_index) for p in parts]
