from itertools import cycle

import pytest
import torch

from tests.graphs import GRAPHS
from tests.oracles import assert_matches
from tougda_fast import Graph, InputError
from tougda_fast.ops import edge_dot


@pytest.mark.parametrize(("name", "width"), list(zip(GRAPHS, cycle([1, 3, 8, 17, 70]))))
def test_each_edge_gets_its_ends_dot_product_in_the_given_order(backend, name, width):
    (senders, receivers), nodes = GRAPHS[name]
    graph = Graph.from_edge_index((senders, receivers), (nodes + 2, nodes))
    assert_matches(
        lambda x_dst, x_src: edge_dot(x_dst, x_src, graph),
        lambda x_dst, x_src: (x_dst[receivers] * x_src[senders]).sum(1),
        [torch.randn(nodes, width), torch.randn(nodes + 2, width)],
    )


@pytest.mark.parametrize("x_src", [torch.ones(2, 3), torch.ones(2, 4).half(), torch.ones(1, 4)])
def test_the_two_sides_must_fit(x_src):
    with pytest.raises(InputError, match="x_src"):
        edge_dot(torch.ones(2, 4), x_src, Graph.from_edge_index(torch.tensor([[0], [1]])))
