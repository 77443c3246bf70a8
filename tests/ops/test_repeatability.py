import pytest
import torch

from tests.graphs import hubs, random_edges
from tougda_fast import Graph
from tougda_fast.ops import gated_propagate, propagate, segment_reduce


def everything(threads, seed=0):
    """Every operator's results and gradients, on a graph that is cut into many tasks."""
    generator = torch.Generator().manual_seed(0)
    edge_index = torch.cat([hubs(), random_edges(3000, 60_000)], dim=1)
    shapes = (3000, 70), (3000,), (3000,), edge_index.shape[1:], edge_index.shape[1:], (70,)
    leaves = [torch.rand(shape, generator=generator, requires_grad=True) for shape in shapes]
    h, *gate_inputs, bias = leaves
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        torch.manual_seed(seed)
        graph = Graph.from_edge_index(edge_index, 3000)
        out, kl = gated_propagate(h, graph, *gate_inputs, bias=bias, relu=True, dropout=0.3)
        pooled = segment_reduce(propagate(out, graph), torch.tensor([0, 2, 3000]), ["mean", "max"])
        pooled = pooled[1] + segment_reduce(
            out.repeat(3, 1), torch.tensor([0, 9000]), ["sum", "min"]
        )
        return [out, kl, pooled, *torch.autograd.grad(pooled.sum() + kl, leaves)]
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("threads", [2, 5])
def test_any_thread_count_gives_the_same_bits(backend, threads):
    if backend == "reference":
        pytest.skip("torch's own sums depend on the thread count")
    for one, many in zip(everything(1), everything(threads), strict=True):
        assert torch.equal(one, many)


def test_another_seed_draws_other_gates():
    assert not torch.equal(everything(1, seed=0)[0], everything(1, seed=1)[0])
