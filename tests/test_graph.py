import pytest
import torch

from tests.graphs import GRAPHS, random_edges
from tougda_fast import Graph, InputError
from tougda_fast.ops import propagate, use_backend

BIG = random_edges(500, 60_000)
CASES = GRAPHS | {"threaded": (BIG, 500), "sorted by sender": (BIG[:, BIG[0].argsort()], 500)}


@pytest.mark.parametrize("backend", ["auto", "reference"])
@pytest.mark.parametrize("name", CASES)
def test_entries_are_sorted_stably_and_the_edges_come_back_as_given(name, backend):
    edge_index, nodes = CASES[name]
    with use_backend(backend):
        graph = Graph.from_edge_index(edge_index, nodes)
        transposed = graph._transposed
    senders, receivers = edge_index[:, graph.csr.origin]
    assert torch.equal(
        graph.csr.origin, (edge_index[1] * nodes + edge_index[0]).argsort(stable=True)
    )
    assert torch.equal(graph.edge_index, edge_index)
    assert torch.equal(transposed.origin, senders.argsort(stable=True))
    assert torch.equal(transposed.indices.long(), receivers[transposed.origin])
    assert torch.equal(transposed.indptr.diff(), senders.bincount(minlength=nodes))


def test_edges_may_come_as_a_pair_of_narrow_strided_rows():
    edge_index = random_edges(9, 20)
    graph = Graph.from_edge_index(tuple(edge_index.int().T.contiguous().T), 9)
    assert torch.equal(graph.edge_index, edge_index)


@pytest.mark.parametrize(
    ("edge_index", "num_nodes", "message"),
    [
        ([[0, 3], [1, 2]], 3, "sender 3, which is out of range for 3 nodes"),
        ([[0, 1], [1, -1]], 3, "receiver -1"),
        ([[0, 1], [1, 2]], (3, 2), "receiver 2"),
        ([[0.0], [1.0]], 3, "must hold integers"),
        ([[0, 1], [1, 2], [2, 0]], 3, r"shape \[2, edges\]"),
        ([[0], [1]], 2**31, "num_nodes must be between"),
        ([[0], [2**40]], None, "num_nodes must be between"),
        ([[0], [1]], 2.5, "num_nodes must be an integer"),
    ],
)
def test_bad_edges_are_refused(edge_index, num_nodes, message):
    with pytest.raises(InputError, match=message):
        Graph.from_edge_index(torch.tensor(edge_index), num_nodes)


def test_a_graph_first_used_in_inference_mode_can_train():
    with torch.inference_mode():
        graph = Graph.from_edge_index(torch.tensor([[0, 1], [1, 0]]))
        propagate(torch.ones(2, 1), graph)
    h = torch.ones(2, 1, requires_grad=True)
    torch.testing.assert_close(torch.autograd.grad(propagate(h, graph).sum(), h)[0], h.detach())
