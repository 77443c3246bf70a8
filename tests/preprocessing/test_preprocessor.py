"""Whose statistics, and whose reading options, a prediction uses."""

import numpy as np
import pytest

from tests.fixtures.pairs import QUICK, write_pair
from tougda_fast import TOUGDA, Domain, InputError, load_pair
from tougda_fast.data import ReadOptions, load_domain
from tougda_fast.data.generated import generated_network

OFFSET = 2.0  # as far as the classes are apart, so the target's class 0 looks like the source's 1


def measured(seed, offset=0.0, proportions=(1, 1)):
    graph = generated_network(400, proportions, seed=seed)
    x = np.random.default_rng(seed).normal(OFFSET * graph.y[:, None] + offset, 0.6, (400, 3))
    return Domain(graph.edge_index, x, graph.y)


@pytest.fixture(scope="module", params=["fitted", "loaded"])
def model(request, tmp_path_factory):
    model, folder = (
        TOUGDA(epochs=40).fit(measured(0), measured(1, OFFSET)),
        tmp_path_factory.mktemp("m"),
    )
    model.save(folder)
    return model if request.param == "fitted" else TOUGDA.load(folder)


def test_a_later_batch_gets_the_targets_statistics_even_if_its_mean_is_nearer_the_sources(model):
    assert model.score(measured(2, OFFSET, proportions=(9, 1))) > 0.95


def test_the_sources_statistics_are_used_only_on_request(model):
    source = measured(0)
    assert model.score(source, domain="source") > 0.95 and model.score(source) < 0.7
    for output in model.predict, model.predict_proba, model.embed, model.keep_probability:
        assert np.array_equal(output(source), output(source, domain="target"))
        assert not np.array_equal(output(source), output(source, domain="source"))
    with pytest.raises(InputError, match="`domain=` must be one of source, target"):
        model.predict(source, domain="test")


def test_a_graphs_answers_ignore_an_unconnected_graph_in_its_file(model):
    own, other = measured(2, OFFSET), measured(3, -OFFSET)
    edges = np.hstack([own.edge_index, other.edge_index + 400])
    both = Domain(edges, np.vstack([own.x.numeric, other.x.numeric]))
    np.testing.assert_allclose(model.predict_proba(both)[:400], model.predict_proba(own), atol=1e-5)


@pytest.mark.parametrize("target_as_path", [False, True])
def test_paths_are_read_as_the_fitted_domains_were(tmp_path, target_as_path):
    paths = write_pair("table", tmp_path)
    source, target = load_pair(*paths, ReadOptions(directed=True, ignore=("age",)))
    model = TOUGDA(**QUICK).fit(source, paths[1] if target_as_path else target)
    model.save(tmp_path / "model")
    expected = model.predict_proba(target)
    assert not np.allclose(model.predict_proba(load_domain(paths[1])), expected, atol=1e-4)
    for fitted in model, TOUGDA.load(tmp_path / "model"):
        np.testing.assert_array_equal(fitted.predict_proba(paths[1]), expected)


def test_each_domain_keeps_its_own_reading_options(tmp_path):
    paths = write_pair("table", tmp_path)
    source, target = load_domain(paths[0], ReadOptions(directed=True)), load_domain(paths[1])
    model = TOUGDA(**QUICK).fit(source, target)
    for path, read, domain in (paths[0], source, "source"), (paths[1], target, "target"):
        np.testing.assert_array_equal(
            model.predict_proba(path, domain=domain), model.predict_proba(read, domain=domain)
        )
