"""`auto` on generated tasks that each break one easy assumption."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from bench.scenarios import with_noise_edges
from tests.samples import accuracy, relabelled, rings_and_paths
from tougda_fast import TOUGDA, Domain
from tougda_fast.data.generated import generated_network, generated_pair


def table(seed, offset=0.0, shares=(1, 1, 1)):
    """Three numeric columns, so that any offset could pass for other class shares."""
    network = generated_network(600, shares, seed=seed)
    x = np.random.default_rng(seed).normal(1.5 * np.eye(3)[network.y] + offset)
    return Domain(network.edge_index, x, network.y)


@pytest.mark.parametrize(
    "shift", [{"offset": [1.5, 0, -1.5]}, {"offset": 500.0}, {"shares": (7, 2, 1)}], ids=str
)
def test_an_offset_is_removed_and_other_class_shares_are_not(shift):
    source, target = table(1), table(2, **shift)
    model = TOUGDA().fit(source, target)
    assert min(model.score(data) for data in (target, table(4, **shift))) > 0.85
    assert min(model.score(data, domain="source") for data in (source, table(3))) > 0.85


def missing_code(random, edges, nodes):
    x = random.normal(size=(nodes, 2))
    return np.where(random.random(x.shape) < 0.01, -9999, x), x[:, 0] > 0


def ring(random, edges, nodes):
    x = random.normal(size=(nodes, 2))
    return x, np.hypot(*x.T) > 1.18


def degree(random, edges, nodes):
    return random.random((nodes, 2)), edges[1].bincount(minlength=nodes).numpy() > 6


@pytest.mark.parametrize("task", [missing_code, ring, degree])
def test_tables_that_a_smoothed_linear_model_would_fail(task):
    def domain(seed):
        edges = generated_network(600, seed=seed).edge_index
        return Domain(edges, *task(np.random.default_rng(seed), edges, 600))

    assert accuracy(TOUGDA().fit(domain(1), domain(2)), domain(2)) > 0.85


def test_many_classes_get_a_wider_network():
    source = generated_network(600, [1] * 40)
    settings = TOUGDA(epochs=2).fit(source, source).settings_
    assert settings.width == settings.out_width == 80


def test_confidence_is_close_to_accuracy():
    weak = [generated_network(1000, signal=0.12, homophily=0.6, seed=seed) for seed in (1, 2)]
    for source, target in (weak, (table(1), table(2, shares=(1, 0, 0)))):
        models = [TOUGDA(seed=seed).fit(source, target) for seed in range(3)]
        gaps = [m.predict_proba(target).max(1).mean() - accuracy(m, target) for m in models]
        assert abs(np.mean(gaps)) < 0.15  # on the weak pair it is 9 to 13 points too sure


def weighted(count, seed):
    """The class is in the edges' weights alone."""
    graphs = rings_and_paths(count, seed, bonds=True)
    weight = 1 + 4 * (graphs.edge_attr.numeric[:, 0] > 0.5)
    return Domain(graphs.edge_index, None, graphs.y, ptr=graphs.ptr, edge_weight=weight)


def offset_values(count, seed):
    graphs = rings_and_paths(count, seed, continuous=True)
    return Domain(
        graphs.edge_index, graphs.x.numeric + seed * np.array([2, -1]), graphs.y, ptr=graphs.ptr
    )


def one_atom(count, seed):
    """The class is whether a graph holds a rare kind of node."""
    graphs = rings_and_paths(count, seed)
    kinds = np.random.default_rng(seed).choice(
        5, graphs.num_nodes, p=[0.23, 0.23, 0.23, 0.23, 0.08]
    )
    y = np.maximum.reduceat(kinds, graphs.ptr[:-1].numpy()) == 4
    return Domain(graphs.edge_index, np.eye(5)[kinds], y, ptr=graphs.ptr)


def bonds(count, seed):
    return rings_and_paths(count, seed, bonds=True)


@pytest.mark.parametrize("task", [rings_and_paths, one_atom, bonds, weighted, offset_values])
def test_sets_are_learned_from_structure_kinds_attributes_weights_or_values(task):
    source, target = task(120, 0), task(120, 1)
    assert accuracy(TOUGDA(epochs=110).fit(source, target), target) > 0.9


def test_features_that_say_nothing_are_not_smoothed_into_marks_of_communities():
    noise, faint = (generated_network(1000, signal=signal) for signal in (0.0, 0.1))
    assert TOUGDA(epochs=1).fit(noise, noise).settings_.steps == 1
    assert TOUGDA(epochs=1).fit(faint, faint).settings_.steps == 2


def test_sets_whose_classes_overlap_are_not_aligned_or_self_trained():
    clear = rings_and_paths(200, continuous=True)
    shuffled = relabelled(clear, np.random.default_rng(0).permutation(clear.y))
    strong, weak = (TOUGDA(epochs=1).fit(d, d).settings_ for d in (clear, shuffled))
    assert strong.centroid_weight > 0.5 and strong.self_training > 0.5
    assert weak.centroid_weight == weak.critic_weight == weak.self_training == 0
    assert weak.confidence < 0.7


def test_the_gates_rank_planted_edges_below_real_ones():
    source, target = (generated_network(1000, homophily=0.95, seed=seed) for seed in (1, 2))
    (source, _), (target, real) = map(with_noise_edges, (source, target))
    trained, untrained = (
        roc_auc_score(real, TOUGDA(pretrain=on).fit(source, target).keep_probability(target)[0])
        for on in (True, False)
    )
    assert trained > max(0.75, untrained)


def test_prepared_features_do_not_depend_on_the_signs_that_lapack_picks(monkeypatch):
    pair, eigh = generated_pair(120), torch.linalg.eigh

    def prepared():
        return TOUGDA(epochs=1).fit(*pair).model_.preprocessor(pair[1]).x

    usual = prepared()
    monkeypatch.setattr(
        torch.linalg, "eigh", lambda m: SimpleNamespace(eigenvectors=-eigh(m).eigenvectors)
    )
    np.testing.assert_allclose(prepared(), usual, atol=1e-4)
