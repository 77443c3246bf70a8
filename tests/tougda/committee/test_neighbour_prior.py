import numpy as np
import pytest
import torch

from tests.samples import measured_network, prepared
from tougda_fast.tougda.committee.neighbour_prior import NeighbourPrior

EVEN = torch.tensor([0.5, 0.5])


def own_and_posterior(domain, edges):
    """The first is exact for even classes."""
    own = torch.tensor(domain.x.numeric).float().softmax(1)
    return own, NeighbourPrior(prepared(own, edges)).posterior(own, EVEN)


def gain(domain):
    before, after = (p.argmax(1).numpy() for p in own_and_posterior(domain, domain.edge_index))
    return (after == domain.y).mean() - (before == domain.y).mean()


def test_without_edges_it_recovers_shifted_class_priors():
    domain = measured_network(4000, (9, 1), gap=1.0)
    own, posterior = own_and_posterior(domain, np.zeros((2, 0), int))
    assert own[:, 1].mean() > 0.3
    assert posterior[:, 1].mean() == pytest.approx(domain.y.mean(), abs=0.02)


@pytest.mark.parametrize("homophily", [0.9, 0.1])
def test_neighbours_help_whether_they_are_alike_or_unlike(homophily):
    assert gain(measured_network(2000, (1, 1), gap=1.0, homophily=homophily)) > 0.08


def test_random_neighbours_do_no_harm():
    assert abs(gain(measured_network(2000, (1, 1), gap=1.0, homophily=0.5))) < 0.01
