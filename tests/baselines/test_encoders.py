"""Each baseline's own propagation, on graphs small enough to work by hand."""

from math import asinh, log

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.testing import assert_close

from tougda_fast import Graph
from tougda_fast.baselines import METHODS, coco, egi, gin, ppmi
from tougda_fast.loaders.batching import Batch
from tougda_fast.loaders.levels import NODES
from tougda_fast.training.network import Shape
from tougda_fast.training.settings import Settings

# With its self loops, A_hat of one edge averages the two ends.
EDGE = Graph.from_edge_index(torch.tensor([[0, 1], [1, 0]]))
PATH = Graph.from_edge_index(torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]))


def column(*values):
    return torch.tensor(values, dtype=torch.float32).unsqueeze(1)


def set_weights(module, weight=1.0):
    for name, p in module.named_parameters():
        torch.nn.init.constant_(p, 0.0 if "bias" in name else weight)
    return module


def network(name, weight=1.0, **changes):
    settings = Settings(**METHODS[name].settings | {"width": 1, "dropout": 0.0} | changes)
    return set_weights(METHODS[name].network(Shape(1, 0, 1, NODES), settings), weight)


def batch(x, graph, num_source=0):
    return Batch(x, graph, None, None, None, num_source)


def test_sgc_smooths_twice_with_nothing_between():
    # On the path, A_hat has the diagonal (1/2, 1/3, 1/2), and 1/sqrt(6) beside it.
    logits = network("sgc")(batch(column(-6, 0, 0), PATH)).logits
    assert_close(logits, column(-2.5, -5 / 6**0.5, -1))


def test_gcnii_mixes_in_the_first_layer_and_the_identity():
    # With weights of 2, h0 = (4, 0), and layer l multiplies by 1 + log(0.5 / l + 1).
    first = (0.9 * 2 + 0.1 * column(4, 0)) * (1 + log(1.5))
    second = (0.9 * first.mean() + 0.1 * column(4, 0)) * (1 + log(1.25))
    assert_close(network("gcnii", 2.0, layers=2).encode(batch(column(2, -1), EDGE)), second)


def test_gin_sums_a_node_with_its_neighbours():
    layer = set_weights(gin.IsomorphismLayer(1, 1)).eval()  # the statistics begin at 0 and 1
    assert_close(layer(column(1, 2, -4), PATH, None), column(3, 0, 0), atol=1e-4, rtol=0)


def test_gin_reads_out_every_layer():
    encoded = network("gin", layers=2).eval().encode(batch(column(1, 2, 4), PATH))
    assert_close(encoded, torch.tensor([[3.0, 10], [7, 16], [6, 13]]), atol=1e-3, rtol=0)


def test_a2gnn_propagates_on_the_target_and_not_on_the_source():
    net, x = network("a2gnn"), column(4, -2)
    source, target = net(batch(x, EDGE, num_source=2)), net(batch(x, EDGE))
    assert_close(source.encoded, column(4, 0))
    assert_close(source.logits, column(2, 2))  # the head propagates once
    assert_close(target.encoded, column(1, 1))
    assert_close(net.eval()(batch(x, EDGE, num_source=2)).encoded, column(1, 1))


def test_udagcn_attends_by_a_softmax_of_the_two_branches_scores():
    encoder = network("udagcn", log(3), out_width=1).encoder
    assert_close(encoder.attend(column(2, 0), column(1, 2)), column(1.75, 1.8))


def test_udagcn_links_nodes_that_only_a_walk_joins():
    # Forty paths of three nodes. One layer on the edges alone would give a far end nothing.
    edges = torch.cat([PATH.edge_index + 3 * k for k in range(40)], 1)
    x = torch.zeros(120, 1)
    x[0] = 1
    encoded = network("udagcn", layers=1, out_width=1).encode(
        batch(x, Graph.from_edge_index(edges))
    )
    assert encoded[2] > 0
    assert not encoded[3:].any()


def test_ppmi_keeps_what_is_likelier_than_usual():
    # The rows are (3/4, 1/4) and (1/4, 3/4), and each column's usual chance is 1/2.
    counts = sp.csr_array(np.array([[3.0, 1, 0], [2, 6, 0], [0, 0, 0]]))
    np.testing.assert_allclose(ppmi.ppmi(counts, 1).toarray(), np.diag([log(1.5), log(1.5), 0]))
    assert ppmi.ppmi(counts, 2).nnz == 0


def test_walks_follow_edges_for_one_to_ten_steps_and_stop_at_a_dead_end():
    chain = Graph.from_edge_index((torch.arange(1, 13), torch.arange(12)))  # i receives from i + 1
    counts = ppmi.visits(chain).toarray()
    assert counts[0, 1] == counts[11, 12] == counts[11].sum() == 40
    assert (np.diff(counts[0, 1:]) <= 0).all()
    assert counts[:2, 11].tolist()[0] == counts[12].sum() == 0 < np.diagonal(counts, 10).sum()


def test_egi_draws_each_hop_from_the_neighbours_of_the_last():
    graph = Graph.from_edge_index(PATH.edge_index, 4)
    centres, near, far = egi.ego_graphs(graph, torch.tensor([0] * 20 + [3]), 2)
    drawn = torch.stack([near.repeat_interleave(5, 1), far], 2)[:20].flatten(0, 1)
    assert set(map(tuple, drawn.tolist())) == {(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)}
    assert set(far[20].tolist()) == {3} == set(centres[20].tolist())


def test_egi_scores_an_edge_by_its_end_the_path_to_it_and_the_centre():
    discriminator = set_weights(egi.EdgeDiscriminator(1, 1))
    levels = [torch.full((1, 5**hop), hop) for hop in range(3)]
    edges = discriminator.edges(column(1, 10, 100), levels)
    assert discriminator(edges, column(1000)).flatten().tolist() == [1011] * 5 + [1111] * 25


def test_cocos_kernel_counts_walks_that_match_its_filter():
    kernel = coco.WalkKernel(2, filters=1, size=2)
    with torch.no_grad():  # the filter is an edge between a node of each kind
        kernel.nodes.copy_(torch.eye(2))
        kernel.links.copy_(torch.tensor([[[-50.0, 50], [50, -50]]]))
    for kinds, matches in ([0, 1, 0], [1, 2, 1]), ([0, 0, 1], [0, 1, 1]):
        out = kernel(torch.eye(2)[kinds], PATH, None).flatten().tolist()
        assert out == pytest.approx([asinh(count) for count in matches], abs=1e-6)
