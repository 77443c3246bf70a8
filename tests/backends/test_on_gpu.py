"""What only a real GPU can show: tensors on the device, streams, and that the host never waits."""

import pytest
import torch

from tests.graphs import hubs, random_edges
from tougda_fast import TOUGDA, Domain, Graph
from tougda_fast.ops import gated_propagate, propagate, segment_reduce, use_backend
from tougda_fast.ops.segments import Segments

NODES = 3000


def make_step(device):
    """Returns a function that gives every operator's results and gradients, and its features."""
    torch.manual_seed(0)
    edge_index = torch.cat([hubs(), random_edges(NODES, 20_000)], dim=1).to(device)
    graph, sizes = Graph.from_edge_index(edge_index, NODES), [(NODES, 32), NODES, NODES, 32]
    leaves = [torch.randn(size, device=device, requires_grad=True) for size in sizes]
    h, score_dst, score_src, bias = leaves
    segments = Segments(torch.tensor([0, 2, NODES], device=device), NODES)

    def step():
        torch.manual_seed(1)
        out, kl = gated_propagate(
            h, graph, score_dst, score_src, mode="relaxed", temperature=1.0, bias=bias, dropout=0.3
        )
        pooled = segment_reduce(propagate(out, graph), segments, ["mean", "sum"])
        return [out, kl, pooled, *torch.autograd.grad(pooled.sum() + kl, leaves)]

    return step, h


@pytest.mark.parametrize("index", [0, 1])
def test_each_device_agrees_with_the_reference_on_it(gpu, index):
    if index >= torch.cuda.device_count():
        pytest.skip("needs a second GPU")
    step, _ = make_step(torch.device("cuda", index))
    with use_backend("reference"):
        wanted = step()
    for got, right in zip(step(), wanted, strict=True):
        torch.testing.assert_close(got, right, rtol=0, atol=1e-3 * right.abs().max().item())
    assert torch.cuda.current_device() == 0


def test_a_step_never_waits_for_the_device(gpu):
    step, _ = make_step("cuda")
    make_step("cuda")[0]()  # the self-check waits, once
    torch.cuda.set_sync_debug_mode("error")
    try:
        step()
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_kernels_queue_behind_the_current_stream(gpu):
    with torch.cuda.stream(torch.cuda.Stream()):
        step, h = make_step("cuda")
        wanted, features = step(), h.detach().clone()
        h.detach().zero_()
        torch.cuda.synchronize()
        torch.cuda._sleep(10**9)  # a kernel on any other stream would see the zeros
        h.detach().copy_(features)
        assert all(map(torch.equal, step(), wanted))


@pytest.mark.parametrize("cuda_graph", [False, True])
@pytest.mark.parametrize("recipe", ["paper", "auto"])
def test_a_whole_fit_learns_well_separated_classes(gpu, recipe, cuda_graph):
    model = TOUGDA(recipe, device="cuda", backend=gpu, cuda_graph=cuda_graph, epochs=60)
    target = separated_classes(seed=2)
    assert (model.fit(separated_classes(seed=1), target).predict(target) == target.y).mean() > 0.9
    assert model.backend_ == gpu


def separated_classes(seed, nodes=300):
    y = torch.arange(nodes) % 3
    edges = random_edges(nodes, 3000, seed)
    x = 3 * torch.eye(3, 8)[y] + torch.randn(nodes, 8) / 2
    return Domain(edges[:, y[edges[0]] == y[edges[1]]], x=x, y=y)
