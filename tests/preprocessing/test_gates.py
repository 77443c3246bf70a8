import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from bench.scenarios import with_noise_edges
from tests.samples import measured_network, prepared, tangled_network
from tougda_fast.preprocessing.gates import EdgeGates, _Ends

CLEAN = measured_network(1000, [1] * 8, gap=4.0, homophily=1.0)


def fitted(domain):
    return EdgeGates.fit(prepared(domain.x.numeric, domain.edge_index), 8)


@pytest.mark.parametrize("added", [0.25, 1.0])
def test_the_fraction_of_random_edges_is_found_and_they_are_kept_least(added):
    noisy, real = with_noise_edges(CLEAN, added)
    gates, gated = fitted(noisy)
    assert gates.noise == pytest.approx(1 - real.mean(), abs=0.05)
    assert roc_auc_score(real, gated.edge_kept) > 0.88  # an eighth of them fall within a class


def test_a_clean_graph_is_left_almost_as_it_is():
    gates, gated = fitted(CLEAN)
    assert gates.noise < 0.02 and (gated.edge_weight - 1).abs().mean() < 0.02


def test_fitted_gates_give_the_same_weights_again_and_multiply_given_ones():
    noisy = with_noise_edges(CLEAN)[0]
    gates, gated = fitted(noisy)
    given = torch.rand(len(gated.edge_weight))
    again = gates(prepared(noisy.x.numeric, noisy.edge_index, given))
    torch.testing.assert_close(again.edge_weight, given * gated.edge_weight)


def test_the_dot_products_give_the_cosines_of_ends_and_of_their_other_neighbours():
    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    domain = tangled_network(40)
    linked = np.zeros((40, 40), bool)
    linked[tuple(domain.edge_index.numpy())] = True
    linked = (linked | linked.T) & ~np.eye(40, dtype=bool)
    edges, centre = np.argwhere(linked), domain.x.mean(0)
    own = (domain.x - centre) / np.linalg.norm(domain.x - centre, axis=1, keepdims=True)

    def around(node, without):
        return own[node] + own[linked[node] & (np.arange(40) != without)].sum(0)

    wanted = [[cosine(own[a], own[b]), cosine(around(a, b), around(b, a))] for a, b in edges]
    ends, each = _Ends(prepared(domain.x, edges.T.copy()), centre), torch.arange(len(edges))
    for found in ends.of_edges(), ends.of_rewired(each, each):
        np.testing.assert_allclose(found.T, wanted, atol=1e-4)
