"""Nothing that a user holds, or changes later, reaches a kernel unchecked or spoils a cache."""

import copy
import pickle

import pytest
import scipy.sparse as sp
import torch

from tests.graphs import random_edges
from tougda_fast import Graph, InputError, ops
from tougda_fast.graph import SampledGraph
from tougda_fast.ops.segments import Segments

NODES = 9
EDGES = random_edges(NODES, 30)


def new_graph():
    return Graph.from_edge_index(EDGES, NODES)


def forward_and_backward(product):
    """The matrix that `product` applies, as its result shows it and as its gradient does."""
    h = torch.eye(NODES, requires_grad=True)
    out = product(h)
    return out.detach(), torch.autograd.grad(out, h, torch.eye(NODES))[0].T


def matrices(adjacency):
    return forward_and_backward(lambda h: ops.aggregate(h, adjacency))


def assert_unspoilt(graph):
    wanted = matrices(ops.normalized_adjacency(new_graph()))
    torch.testing.assert_close(forward_and_backward(lambda h: ops.propagate(h, graph)), wanted)


def doubled_in_place(adjacency):
    adjacency.values.mul_(2)
    adjacency.diagonal.numpy()[:] *= 2
    return adjacency


DOUBLINGS = {
    "in place": doubled_in_place,
    "replaced": lambda a: a._replace(values=2 * a.values, diagonal=2 * a.diagonal),
    "by hand": lambda a: ops.Adjacency(a.graph, 2 * a.values, 2 * a.diagonal),
    "shallow copy": lambda a: doubled_in_place(copy.copy(a)),
    "partly replaced": lambda a: doubled_in_place(a._replace(mostly_zero=True)),
    "constant": lambda a: doubled_in_place(a.constant()),
}


@pytest.mark.parametrize("used_before", [False, True])
@pytest.mark.parametrize("way", DOUBLINGS)
def test_changed_values_get_their_own_gradient_and_leave_the_cache_alone(way, used_before):
    graph = new_graph()
    adjacency = ops.normalized_adjacency(graph)
    plain, _ = matrices(adjacency if used_before else ops.normalized_adjacency(new_graph()))
    torch.testing.assert_close(matrices(DOUBLINGS[way](adjacency)), (2 * plain, 2 * plain))
    assert_unspoilt(graph)


def test_values_may_change_between_two_backward_passes():
    adjacency = ops.normalized_adjacency(new_graph())
    values = adjacency.values
    matrices(adjacency)
    values.zero_()
    torch.testing.assert_close(matrices(adjacency), (adjacency.diagonal.diag(),) * 2)


def test_an_adjacency_must_fit_its_graph():
    adjacency, h = ops.normalized_adjacency(new_graph()), torch.eye(NODES)
    fewer = Graph.from_edge_index(EDGES[:, :5], NODES)
    for changes in {"graph": fewer}, {"values": torch.ones(5)}, {"diagonal": torch.ones(2)}:
        with pytest.raises(InputError, match="must have shape"):
            ops.aggregate(h, adjacency._replace(**changes))
    with pytest.raises(InputError, match="must be a Graph"):
        ops.Adjacency(EDGES, None)
    for product in ops.aggregate, ops.diffuse:
        with pytest.raises(InputError, match="must be an Adjacency"):
            product(h, fewer)


@pytest.mark.parametrize(
    "duplicate",
    [lambda g: g, lambda g: g.to("cpu"), copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))],
)
def test_a_graph_shares_no_tensor_with_its_user(duplicate):
    edges = EDGES.clone()
    graph = Graph.from_edge_index(edges, NODES)
    assert_unspoilt(graph)
    graph = duplicate(graph)
    for tensor in (edges, graph.edge_index, *graph.csr):
        tensor.fill_(-(2**30))
    assert torch.equal(graph.edge_index, EDGES)
    assert_unspoilt(graph)


@pytest.mark.parametrize("name", ["csr", "num_src", "num_dst", "num_edges", "boundary"])
def test_a_graphs_attributes_cannot_be_set(name):
    with pytest.raises(AttributeError):
        setattr(new_graph(), name, 2)


@pytest.mark.parametrize("kind", [Graph, SampledGraph])
def test_a_graph_is_built_only_from_checked_edges(kind):
    with pytest.raises(InputError, match="from_edge_index"):
        kind(new_graph().csr, 2)


def test_moving_a_graph_cannot_change_the_type_of_its_indices():
    with pytest.raises(TypeError):
        new_graph().to(torch.int8)


def test_segments_are_checked_and_keep_their_own_offsets():
    with pytest.raises(InputError, match="must rise from 0"):
        Segments(torch.tensor([0, 99]), 3)
    offsets = torch.tensor([0, 1, 3], dtype=torch.int32)
    segments = Segments(offsets, 3)
    offsets[1] = segments.indptr[1] = 99
    assert ops.segment_reduce(torch.ones(3), segments, "sum").tolist() == [1, 2]
    with pytest.raises(InputError, match="must have shape"):
        ops.segment_reduce(torch.ones(2), segments)


@pytest.mark.parametrize("convert", [lambda x: x, torch.Tensor.to_sparse, sp.csr_array])
def test_sparse_features_stay_as_they_were_given(convert):
    dense = torch.rand(NODES, NODES)
    given = convert(dense.clone())
    features = ops.SparseFeatures(given)
    forward_and_backward(lambda weight: features @ weight)
    given *= 3
    features.adjacency(torch.float32).values.zero_()
    torch.testing.assert_close(forward_and_backward(lambda w: features @ w), (dense, dense))


@pytest.mark.parametrize(("indices", "indptr"), [([0, 10**8], [0, 1, 2]), ([0, 1], [0, 10**8, 2])])
def test_a_malformed_scipy_matrix_is_refused(indices, indptr):
    with pytest.raises(InputError, match="valid sparse matrix"):
        ops.SparseFeatures(sp.csr_array(([1.0, 1.0], indices, indptr), (2, 2)))
