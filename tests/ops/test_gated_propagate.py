import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.graphs import GRAPHS, random_edges
from tests.oracles import assert_matches, equation_3
from tougda_fast import Graph
from tougda_fast.backends.philox import gate_numbers
from tougda_fast.ops import gated_adjacency, gated_propagate
from tougda_fast.ops.adjacency import draw_seed

MODES = ["hard", "relaxed", "mean"]
WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 33, 47, 56, 64, 65, 100, 128, 129, 257, 513]


def random_inputs(nodes, edges, width):
    scores = torch.randn(nodes), torch.randn(nodes), torch.randn(edges)
    return [torch.randn(nodes, width), *scores, torch.rand(edges) + 0.1]


def check_against_equation_3(edge_index, nodes, width, mode, dtype=torch.float32, per_edge=True):
    graph, edges = Graph.from_edge_index(edge_index, nodes), edge_index.shape[1]
    torch.manual_seed(5)
    u = torch.empty(edges, dtype=torch.float64)
    u[graph.csr.origin] = gate_numbers(draw_seed(graph.device), edges, torch.float64)

    def ours(h, *rest):
        torch.manual_seed(5)
        return gated_propagate(h, graph, *rest, mode=mode, prior=0.3, temperature=0.5)

    def oracle(h, score_dst, score_src, edge_score=0, edge_weight=1):
        return equation_3(
            h, edge_index, score_dst, score_src, edge_score, edge_weight, mode, u, 0.3, 0.5
        )

    assert_matches(ours, oracle, random_inputs(nodes, edges, width)[: 5 if per_edge else 3], dtype)


@pytest.mark.parametrize("per_edge", [True, False])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", GRAPHS)
def test_values_and_gradients_match_equation_3(backend, name, mode, per_edge):
    check_against_equation_3(*GRAPHS[name], 36, mode, per_edge=per_edge)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("width", WIDTHS)
def test_every_width_matches(backend, width, dtype):
    check_against_equation_3(random_edges(20, 90), 20, width, "hard", dtype)


@pytest.mark.slow
def test_all_widths_up_to_513_match(backend):
    if backend.startswith("triton"):
        pytest.skip("every width is a kernel of its own to compile or interpret")
    for width in range(1, 514):
        check_against_equation_3(random_edges(12, 40), 12, width, "hard")


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "width"), [("star", 3), ("hubs", 70)])
def test_other_precisions_match(backend, name, width, mode, dtype):
    check_against_equation_3(*GRAPHS[name], width, mode, dtype)


@given(st.integers(1, 40), st.integers(0, 300), st.integers(1, 80), st.sampled_from(MODES))
def test_any_small_graph_matches(nodes, edges, width, mode):
    check_against_equation_3(random_edges(nodes, edges, seed=width), nodes, width, mode)


@pytest.mark.parametrize("mode", ["relaxed", "mean"])
def test_gradcheck_passes_in_the_continuous_modes(backend, mode):
    graph = Graph.from_edge_index(random_edges(5, 12), 5)

    def run(h, score_dst, score_src, edge_score, edge_weight, bias):
        torch.manual_seed(1)
        return gated_propagate(
            h, graph, score_dst, score_src, edge_score, edge_weight, mode,
            temperature=0.7, steps=2, teleport=0.2, bias=bias, relu=True, dropout=0.3,
        )  # fmt: skip

    inputs = [x.double().requires_grad_() for x in (*random_inputs(5, 12, 2), torch.randn(2))]
    assert torch.autograd.gradcheck(run, inputs)


@pytest.mark.parametrize("mode", ["hard", "relaxed"])
@pytest.mark.parametrize("alpha", [0.02, 0.5, 0.9])
def test_keep_rate_matches_alpha_and_neighbouring_draws_are_independent(backend, alpha, mode):
    edges = 40_000
    graph = Graph.from_edge_index(torch.tensor([[0], [1]]).expand(2, edges), 2)
    scores = torch.full((2,), alpha).logit(), torch.zeros(2)
    kept = (gated_adjacency(graph, *scores, mode=mode, norm="none")[0].values > 0.5).double()
    assert abs(kept.mean() - alpha) < 4 * (alpha * (1 - alpha) / edges) ** 0.5
    assert torch.stack([kept[1:], kept[:-1]]).corrcoef()[0, 1].abs() < 4 / edges**0.5


def test_infinite_scores_force_an_edge_open_or_shut(backend):
    graph = Graph.from_edge_index(torch.tensor([[0, 1], [1, 0]]))
    edge_score = torch.tensor([torch.inf, -torch.inf], requires_grad=True)
    out, kl = gated_propagate(torch.eye(2), graph, torch.zeros(2), torch.zeros(2), edge_score)
    torch.testing.assert_close(out, torch.tensor([[1, 0], [0.5**0.5, 0.5]]))
    torch.testing.assert_close(kl, torch.tensor(2.0).log())
    assert torch.autograd.grad(out.sum() + kl, edge_score)[0].isfinite().all()


@pytest.mark.parametrize("mode", MODES)
def test_a_nan_score_reaches_the_result(backend, mode):
    graph = Graph.from_edge_index(torch.tensor([[0], [1]]))
    out, kl = gated_propagate(
        torch.eye(2), graph, torch.tensor([0, torch.nan]), torch.zeros(2), mode=mode
    )
    assert out[1].isnan().all() and kl.isnan()


def test_two_domains_in_one_graph_each_get_their_own_mean_kl(backend):
    first, second = random_edges(30, 900), random_edges(400, 3000)
    joined = Graph.from_edge_index(torch.cat([first, second + 30], dim=1), 430)
    joined = Graph._unchecked(joined.csr, 430, boundary=30)

    def apart(dst, src):
        parts = (first, slice(30), 30), (second, slice(30, None), 400)
        return sum(
            equation_3(
                torch.ones(n, 1).double(), edges, dst[part], src[part], 0, 1, "mean", None, 0.5, 1
            )[1]
            for edges, part, n in parts
        )

    assert_matches(lambda *scores: gated_adjacency(joined, *scores)[1], apart, torch.randn(2, 430))
