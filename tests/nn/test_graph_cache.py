import contextlib
import weakref

import pytest
import torch

from tests.graphs import random_edges
from tougda_fast.nn.connectivity import as_graph
from tougda_fast.nn.graph_cache import cached_graph


def graph_of(edges, nodes=9, **options):
    return as_graph(edges, nodes, nodes, **options)[0]


@pytest.mark.parametrize("form", ["tensor", "view", "EdgeIndex", "coo", "csr", "SparseTensor"])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_the_same_edges_are_built_once(form):
    edges = random_edges(9, 20)
    if form == "EdgeIndex":
        edges = pytest.importorskip("torch_geometric").EdgeIndex(edges)
    elif form == "SparseTensor":
        edges = pytest.importorskip("torch_sparse").SparseTensor.from_edge_index(
            edges, None, (9, 9)
        )
    elif form in ("coo", "csr"):
        edges = torch.eye(9).to_sparse(layout=getattr(torch, f"sparse_{form}"))
    first, second = (graph_of(edges[:, ::2] if form == "view" else edges) for _ in range(2))
    assert first is second


@pytest.mark.parametrize("context", [contextlib.nullcontext, torch.inference_mode])
@pytest.mark.parametrize("handle", [lambda x: x, lambda x: x.data, lambda x: x.numpy()])
@pytest.mark.parametrize("step", [1, 2])
def test_a_write_by_any_route_is_seen(context, handle, step):
    with context():
        edges = random_edges(8, 21)[:, ::step]
        graph_of(edges)
        handle(edges)[1, -1] = 8
        assert torch.equal(graph_of(edges).edge_index, edges)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_write_to_a_matrix_is_seen():
    matrix = torch.eye(9).to_sparse_csr()
    graph_of(matrix)
    matrix.col_indices().numpy()[0] = 5
    assert graph_of(matrix).edge_index[:, 0].tolist() == [5, 0]


def test_off_the_cpu_the_version_counter_shows_a_write():
    edges = torch.empty(2, 5, dtype=torch.long, device="meta")
    first, second = (cached_graph([edges], None, object) for _ in range(2))
    edges[0].zero_()
    assert first is second is not cached_graph([edges], None, object)


def test_views_sizes_and_directions_of_one_tensor_are_told_apart():
    edges = random_edges(9, 20)
    for view in (edges, edges[:, :10], edges[:, 10:], edges[:, ::2], edges[:, :0]):
        assert torch.equal(graph_of(view).edge_index, view)
    assert graph_of(edges, 12).num_nodes == 12
    assert torch.equal(graph_of(edges, reverse=True).edge_index, edges.flip(0))


def test_the_edges_and_their_graph_are_freed_at_once():
    edges = random_edges(9, 20)
    watched = [weakref.ref(x) for x in (edges, edges.untyped_storage(), graph_of(edges))]
    assert all(ref() is not None for ref in watched)
    del edges
    assert all(ref() is None for ref in watched)


def test_slices_of_one_tensor_do_not_pile_up():
    edges = random_edges(9, 100)
    graphs = [weakref.ref(graph_of(edges[:, k : k + 1])) for k in range(100)]
    assert sum(ref() is not None for ref in graphs) < 10
