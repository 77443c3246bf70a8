import pytest
import scipy.sparse
import torch

from tests.graphs import GRAPHS, random_edges
from tests.oracles import assert_matches, ungated_matrix
from tougda_fast import Graph
from tougda_fast.backends.philox import drop_out
from tougda_fast.ops import SparseFeatures, activate, propagate, sparse_product
from tougda_fast.ops.adjacency import draw_seed


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("self_loops", [True, False])
@pytest.mark.parametrize("norm", ["sym", "mean", "none"])
@pytest.mark.parametrize("name", GRAPHS)
def test_every_normalisation_matches_the_dense_matrix(backend, name, norm, self_loops, weighted):
    edge_index, nodes = GRAPHS[name]
    graph, ones = Graph.from_edge_index(edge_index, nodes), torch.ones(edge_index.shape[1]).double()
    lightest = 3 if name == "only loops" else 0.1  # there, terms in 1 / weight must cancel to 0
    assert_matches(
        lambda h, weight=None: propagate(h, graph, weight, norm, self_loops),
        lambda h, weight=ones: (
            ungated_matrix(edge_index, weight, (nodes, nodes), norm, self_loops) @ h
        ),
        [torch.randn(nodes, 19), torch.rand(len(ones)) + lightest][: 1 + weighted],
        torch.float64 if name == "hubs" else torch.float32,  # 9,000 equal terms round one way
    )


@pytest.mark.parametrize("norm", ["mean", "none"])
@pytest.mark.parametrize(("senders", "receivers"), [(30, 4), (4, 30)])
def test_rectangular_graphs_match(backend, norm, senders, receivers):
    edge_index = torch.stack([torch.randint(senders, (50,)), torch.randint(receivers, (50,))])
    graph = Graph.from_edge_index(edge_index, (senders, receivers))
    assert_matches(
        lambda h, weight: propagate(h, graph, weight, norm, self_loops=False),
        lambda h, weight: ungated_matrix(edge_index, weight, (receivers, senders), norm, False) @ h,
        [torch.randn(senders, 9), torch.rand(50)],
    )


@pytest.mark.parametrize(("steps", "teleport"), [(0, 0), (3, 0), (1, 0.3), (4, 0.1)])
def test_steps_repeat_the_product(backend, steps, teleport):
    edge_index = random_edges(15, 50)
    graph = Graph.from_edge_index(edge_index, 15)

    def oracle(h, weight):
        x, matrix = h, ungated_matrix(edge_index, weight, (15, 15), "sym", True)
        for _ in range(steps):
            x = (1 - teleport) * matrix @ x + teleport * h
        return x

    assert_matches(
        lambda h, weight: propagate(h, graph, weight, steps=steps, teleport=teleport),
        oracle,
        [torch.randn(15, 6), torch.rand(50)],
    )


@pytest.mark.parametrize("dropout", [0, 0.4, 1])
@pytest.mark.parametrize("relu", [True, False])
@pytest.mark.parametrize(
    ("name", "width"),
    [("star", 3), ("star", 7), ("small hubs", 24), ("hubs", 77), ("many tasks", 21)],
)
def test_the_fused_epilogue_equals_its_steps(backend, name, width, relu, dropout):
    edge_index, nodes = GRAPHS[name]
    graph = Graph.from_edge_index(edge_index, nodes)

    def ours(h, weight, bias):
        torch.manual_seed(2)
        return propagate(h, graph, weight, bias=bias, relu=relu, dropout=dropout)

    def oracle(h, weight, bias):
        out = ungated_matrix(edge_index, weight, (nodes, nodes), "sym", True) @ h + bias
        torch.manual_seed(2)
        return drop_out(out.relu() if relu else out, draw_seed(h.device), dropout)

    assert_matches(
        ours, oracle, [torch.randn(nodes, width), torch.rand(graph.num_edges), torch.randn(width)]
    )


def test_dropout_keeps_its_share_and_the_mean(backend):
    x = torch.ones(500, 100, requires_grad=True)
    out = activate(x, dropout=0.2)
    assert out.unique().tolist() == [0, 1.25]
    assert abs((out == 0).double().mean() - 0.2) < 4 * (0.16 / x.numel()) ** 0.5
    assert torch.equal(torch.autograd.grad(out.sum(), x)[0], out)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_every_half_precision_number_is_read_and_rounded_as_torch_does(backend, dtype):
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).view(-1, 16)
    bias = torch.tensor([0, 3e-8, 1e-3, 17.0]).repeat(4)
    wanted = (x.float() + bias).to(dtype)
    torch.testing.assert_close(activate(x, bias=bias), wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    "convert", [scipy.sparse.csr_array, torch.Tensor.to_sparse_csr, torch.Tensor.to_sparse]
)
@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
def test_the_sparse_feature_product_equals_the_dense_one(backend, convert):
    x = torch.randn(40, 70) * (torch.rand(40, 70) < 0.05)
    features = SparseFeatures(convert(x))
    assert_matches(
        lambda weight, bias: sparse_product(features, weight, bias=bias, relu=True),
        lambda weight, bias: (x.double() @ weight + bias).relu(),
        [torch.randn(70, 12), torch.randn(12)],
    )


@pytest.mark.parametrize("width", [4, 7, 8])
def test_a_nan_reaches_only_the_nodes_that_it_is_sent_to(backend, width):
    receivers = torch.arange(40).repeat_interleave(torch.arange(40) % 7)
    senders = torch.arange(len(receivers)) % 40
    h = torch.ones(40, width).index_fill(0, torch.tensor([0, 17]), torch.nan)
    graph = Graph.from_edge_index((senders, receivers), 40)
    out = propagate(h, graph, torch.ones(len(senders)), norm="none", self_loops=False)
    wanted = torch.zeros_like(h).index_add(0, receivers, h[senders])
    torch.testing.assert_close(out, wanted, equal_nan=True)
