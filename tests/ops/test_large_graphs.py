"""Past 65,536 entries, the CPU kernels permute values and their gradients in separate passes."""

import pytest
import torch

from tests.graphs import hubs
from tests.oracles import assert_matches, dense, equation_3
from tougda_fast import Graph
from tougda_fast.ops import edge_dot, gated_propagate, propagate

EDGES = hubs(300, 35_000)
GRAPH = Graph.from_edge_index(EDGES)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_gated_values_and_gradients_match_the_equation(dtype):
    inputs = [torch.randn(300, 9), *torch.randn(2, 300), *torch.rand(2, GRAPH.num_edges)]
    assert_matches(
        lambda h, *rest: gated_propagate(h, GRAPH, *rest, mode="mean"),
        lambda h, *rest: equation_3(h, EDGES, *rest, "mean", None, 0.5, None),
        inputs,
        dtype,
    )


def test_constant_weights_and_edge_dots_keep_the_given_order():
    weight = torch.rand(GRAPH.num_edges, dtype=torch.float64)
    matrix = dense(EDGES, weight, (300, 300))
    assert_matches(
        lambda h: (propagate(h, GRAPH, weight, "none", False), edge_dot(h, h.sin(), GRAPH)),
        lambda h: (matrix @ h, (h[EDGES[1]] * h.sin()[EDGES[0]]).sum(1)),
        [torch.randn(300, 9)],
        torch.float64,
    )
