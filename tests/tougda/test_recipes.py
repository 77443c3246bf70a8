"""`auto` on generated tasks that each break one easy assumption."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from bench.scenarios import with_noise_edges
from tests.fixtures.pairs import QUICK
from tests.samples import accuracy, measured_network, relabelled, rings_and_paths
from tougda_fast import TOUGDA, Domain, load_pair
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


@pytest.mark.parametrize(("classes", "width"), [(40, 40), (300, 128)])
def test_the_network_widens_with_the_classes_but_only_so_far(classes, width):
    graph = generated_network(2 * classes)
    source = Domain(graph.edge_index, y=np.arange(2 * classes) % classes)
    assert TOUGDA(epochs=1, distil_epochs=1).fit(source, source).settings_.width == width


def test_confidence_is_close_to_accuracy():
    weak = [generated_network(1000, signal=0.12, homophily=0.6, seed=seed) for seed in (1, 2)]
    for source, target in (weak, (table(1), table(2, shares=(1, 0, 0)))):
        models = [TOUGDA(seed=seed).fit(source, target) for seed in range(3)]
        gaps = [m.predict_proba(target).max(1).mean() - accuracy(m, target) for m in models]
        assert abs(np.mean(gaps)) < 0.15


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
    assert "PageRank" not in TOUGDA(**QUICK).fit(noise, noise).members_
    assert "PageRank" in TOUGDA(**QUICK).fit(faint, faint).members_


def test_self_training_has_no_say_in_sets_whose_classes_overlap():
    clear = rings_and_paths(200, continuous=True)
    shuffled = relabelled(clear, np.random.default_rng(0).permutation(clear.y))
    strong, weak = (TOUGDA(**QUICK).fit(d, d).members_ for d in (clear, shuffled))
    taught = "mean embedding, self-trained"
    assert strong[taught] > strong["mean embedding"] / 2 > 0.01  # as far as it earns its place
    assert weak[taught] + weak["TO-UGDA network"] < 0.05


def test_the_gates_rank_planted_edges_below_real_ones():
    source, target = (generated_network(1000, homophily=0.95, seed=seed) for seed in (1, 2))
    (source, _), (target, real) = map(with_noise_edges, (source, target))
    assert roc_auc_score(real, TOUGDA().fit(source, target).keep_probability(target)[0]) > 0.75


def test_prepared_features_do_not_depend_on_the_signs_that_lapack_picks(monkeypatch):
    pair, eigh = generated_pair(120), torch.linalg.eigh

    def prepared():
        return TOUGDA(**QUICK).fit(*pair).model_.preprocessor(pair[1]).x

    usual = prepared()
    monkeypatch.setattr(torch.linalg, "eigh", lambda m: type(e := eigh(m))([e[0], -e[1]]))
    np.testing.assert_allclose(prepared(), usual, atol=1e-4)


def test_gates_raise_the_accuracy_on_a_target_with_random_edges():
    source, clean = (generated_network(1000, homophily=0.95, seed=seed) for seed in (1, 2))
    target = with_noise_edges(clean, 1.0)[0]
    gated, plain = (TOUGDA(gates=on).fit(source, target).score(target) for on in (True, False))
    assert gated > plain + 0.005


@pytest.mark.parametrize("rare", [0.03, 0.005])
def test_a_rare_class_is_predicted_about_as_often_as_it_occurs(rare):
    source, target = (measured_network(3000, (1 - rare, rare), seed=seed) for seed in (1, 2))
    probabilities = TOUGDA().fit(source, target).predict_proba(target)[:, 1]
    assert probabilities.mean() == pytest.approx(target.y.mean(), rel=0.5)
    assert (probabilities > 0.5).sum() < 1.5 * target.y.sum()


@pytest.mark.parametrize(
    "values",
    [(2022, 2023), ("north", "south"), np.arange(600).reshape(2, 300) * 7 % 300 + [[1e6], [2e6]]],
    ids=["year", "site", "account"],
)
def test_a_column_that_only_tells_the_domains_apart_does_no_harm(values):
    def domain(seed, value):
        network = measured_network(300, seed=seed)
        x = pd.DataFrame(network.x.numeric).add_prefix("f").assign(mark=value)
        return Domain(network.edge_index, x, network.y)

    source, target = map(domain, (1, 2), values)
    assert TOUGDA().fit(source, target).score(target) > 0.85


@pytest.mark.parametrize("continuous", [False, True])
def test_sets_are_learned_from_the_columns_of_their_graphs(continuous):
    def domain(seed):
        graphs = rings_and_paths(120, seed, continuous)
        dose = np.random.default_rng(seed + 9).lognormal(sigma=3, size=120)
        return Domain(graphs.edge_index, graphs.x, dose > 1, ptr=graphs.ptr, graph_attr=dose)

    assert TOUGDA(epochs=30).fit(domain(0), domain(1)).score(domain(1)) > 0.9


def test_molecules_are_learned_from_their_descriptors(tmp_path):
    """The class is the molecular weight, and the target's heavy atoms are new to the model."""
    pytest.importorskip("rdkit")
    for name, (light, heavy) in {"source": ("F", "I"), "target": ("Cl", "[At]")}.items():
        lines = [
            f"{'C' * length}{middle}C{end},{end == heavy}"
            for length in range(1, 5)
            for middle in ("", "O", "N", "C=C", "C(O)", "C(C)")
            for end in (light, heavy)
        ]
        (tmp_path / f"{name}.csv").write_text("\n".join(["smiles,label", *lines]))
    source, target = load_pair(tmp_path / "source.csv", tmp_path / "target.csv")
    described, bare = (
        TOUGDA(edge_features=on).fit(source, target).score(target) for on in (True, False)
    )
    assert described > 0.85 and bare < 0.7


def test_sets_are_learned_from_free_text_on_their_nodes():
    def domain(seed):
        graphs, random = rings_and_paths(60, seed), np.random.default_rng(seed + 9)
        y = random.integers(2, size=60)
        topics = np.array(["river", "stone"])[y.repeat(graphs.ptr.diff())]
        words = [*map("".join, product("bdklm", "aeiou", "gnprstvz"))]
        texts = [" ".join([topic, *random.choice(words, 9)]) for topic in topics]
        return Domain(graphs.edge_index, pd.DataFrame({"note": texts}), y, ptr=graphs.ptr)

    assert TOUGDA(epochs=30).fit(domain(0), domain(1)).score(domain(1)) > 0.9
