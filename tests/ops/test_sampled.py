"""Eq. 3 on a sample, against Eq. 3 on the whole graph."""

import pytest
import torch

from tests.samples import tangled_network
from tougda_fast import Graph, ops
from tougda_fast.loaders.batching import Pack
from tougda_fast.loaders.sampling import NeighbourSampler, as_batch
from tougda_fast.nn import GIBEncoder

CPU, ALL = torch.device("cpu"), 10**6
SEEDS = torch.tensor([0, 5, 17, 150, 299])
NORMS = pytest.mark.parametrize("norm", ["sym", "mean", "none"])


def sample(domain, fanout, hops, key=0, seeds=SEEDS):
    sampler = NeighbourSampler(domain)
    drawn = sampler.around(seeds, fanout, hops, key)
    return as_batch([(sampler, drawn)], CPU), drawn.nodes


def without_loops(domain):
    kept = torch.ne(*domain.edge_index)
    weight = None if domain.edge_weight is None else domain.edge_weight[kept]
    return domain._replace(edge_index=domain.edge_index[:, kept], edge_weight=weight)


@NORMS
@pytest.mark.parametrize("gated", [True, False])
def test_with_every_neighbour_and_a_spare_hop_outputs_and_gradients_are_exact(norm, gated):
    domain = tangled_network(300, weighted=True, attributes=gated)
    encoder = GIBEncoder(
        5, 8, 1, input_layer=True, norm=norm, gated=gated, mode="mean", steps=2, teleport=0.2,
        root_weight=True, edge_dim=2 * gated, pair_dim=3,
    ).double()  # fmt: skip

    def results(batch, rows):
        attributes = batch.edge_attr.double() if gated else None
        out = encoder(batch.x.double(), batch.graph, batch.edge_weight.double(), attributes)[rows]
        return out, torch.autograd.grad(out.square().sum(), encoder.parameters())

    batch, _ = sample(domain, ALL, 3)
    whole = results(Pack([domain], CPU).whole(), SEEDS)
    torch.testing.assert_close(results(batch, batch.seeds), whole)


@NORMS
@pytest.mark.parametrize("self_loops", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_without_gates_the_frontier_has_its_true_degrees(norm, self_loops, weighted):
    domain = without_loops(tangled_network(300, weighted))
    batch, whole = sample(domain, ALL, 1)[0], Pack([domain], CPU).whole()
    ours, wanted = (ops.propagate(*b[:3], norm, self_loops) for b in (batch, whole))
    torch.testing.assert_close(ours[batch.seeds], wanted[SEEDS])


def test_a_frontier_node_stands_in_for_its_neighbours():
    batch, _ = sample(tangled_network(300, weighted=True), 3, 1)
    torch.testing.assert_close(ops.propagate(*batch[:3])[len(SEEDS) :], batch.x[len(SEEDS) :])


@NORMS
def test_the_mean_over_samples_is_the_whole_graphs_result(norm):
    domain = without_loops(tangled_network(300))
    domain.x[:] = abs(domain.x)
    sampler, total = NeighbourSampler(domain), 0
    for key in range(300):
        batch = as_batch([(sampler, sampler.around(SEEDS, 3, 1, key))], CPU)
        total += ops.propagate(*batch[:3], norm)[batch.seeds] / 300
    wanted = ops.propagate(*Pack([domain], CPU).whole()[:3], norm)[SEEDS]
    torch.testing.assert_close(total, wanted, rtol=0.1, atol=0)


@pytest.mark.parametrize("mode", ["mean", "hard"])
def test_gated_degrees_are_estimated_well_where_the_bare_sample_is_far_off(mode):
    domain = tangled_network(20_000, weighted=True)
    domain = domain._replace(
        edge_index=torch.cat([domain.edge_index, domain.edge_index.flip(0)], 1),
        edge_weight=domain.edge_weight.repeat(2),
    )
    whole, seeds = Pack([domain], CPU).whole(), torch.randperm(20_000)[:500]
    score_dst, score_src = torch.randn(20_000) - 1, 0.5 * torch.randn(20_000)

    def total(graph, weight, nodes, rows):
        ones, scores = torch.ones(len(nodes), 1), (score_dst[nodes], score_src[nodes])
        return ops.gated_propagate(ones, graph, *scores, None, weight, mode)[0][rows].mean()

    wanted = total(whole.graph, whole.edge_weight, torch.arange(20_000), seeds)
    batch, nodes = sample(domain, 10, 1, seeds=seeds)
    rest = batch.edge_weight, nodes, batch.seeds
    assert total(batch.graph, *rest) / wanted == pytest.approx(1, abs=0.06)
    assert total(Graph.from_edge_index(batch.graph.edge_index, len(nodes)), *rest) / wanted > 1.3


def test_the_gradient_passes_through_the_estimated_degrees():
    batch, nodes = sample(tangled_network(300, weighted=True), 2, 1)
    shapes = (len(nodes), 2), (len(nodes),), (len(nodes),), (batch.graph.num_edges,)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]

    def run(h, *scores):
        return ops.gated_propagate(
            h, batch.graph, *scores, batch.edge_weight.double(), "mean", steps=2
        )

    assert torch.autograd.gradcheck(run, inputs)


def test_each_domain_has_its_own_estimate_of_what_gates_keep():
    samplers = [NeighbourSampler(tangled_network(nodes)) for nodes in (300, 400)]
    samplers[1].x += 3
    parts = [(sampler, sampler.around(SEEDS, 3, 1, 0)) for sampler in samplers]
    encoder = GIBEncoder(5, 8, 1).eval()
    both, *alone = (as_batch(some, CPU) for some in (parts, parts[:1], parts[1:]))
    wanted = torch.cat([encoder(*batch[:4]) for batch in alone])
    torch.testing.assert_close(encoder(*both[:4]), wanted)
