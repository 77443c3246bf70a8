from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import check_is_fitted

from tests.fixtures.regenerate import stop_after
from tests.samples import accuracy, relabelled, rings_and_paths
from tougda_fast import TOUGDA, Domain, InputError, load_pair
from tougda_fast.baselines import METHODS
from tougda_fast.data.generated import generated_network, generated_pair

QUICK = {"epochs": 6, "pretrain_epochs": 2, "cluster_epochs": 1, "distil_epochs": 3, "width": 16}
VARIANTS = [{}, {"recipe": "paper"}, {"method": "gcn"}]


@pytest.fixture(scope="module", params=["networks", "sets"])
def pair(request):
    return (
        generated_pair(200)
        if request.param == "networks"
        else (rings_and_paths(60), rings_and_paths(45, 1))
    )


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_shuffling_or_removing_the_targets_labels_changes_nothing(pair, variant):
    source, target = pair
    targets = (
        target,
        relabelled(target, np.random.default_rng(0).permutation(target.y)),
        relabelled(target, None),
    )
    first, *others = (TOUGDA(**variant, **QUICK).fit(source, t).predict_proba(t) for t in targets)
    assert all(np.array_equal(first, other) for other in others)


def test_the_seed_alone_decides_a_run_and_the_callers_generator_is_left_alone(pair):
    def run(seed, **options):
        return TOUGDA(seed=seed, **QUICK).fit(*pair, **options).predict_proba(pair[1])

    state, first = torch.get_rng_state(), run(3)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(99)
    assert np.array_equal(first, run(3, observer=lambda epoch: torch.rand(5)))
    assert not np.array_equal(first, run(4))


def test_predictions_are_the_users_own_labels_with_matching_probabilities(pair):
    source, target = pair
    names = np.array(["β", "a", "NA", "007"])[np.unique(source.y, return_inverse=True)[1]]
    model = TOUGDA(**QUICK).fit(replace(source, y=names), target)
    probabilities = model.predict_proba(target)
    assert model.classes_.tolist() == sorted(set(names))
    assert np.allclose(probabilities.sum(1), 1) and len(model.embed(target)) == target.num_samples
    assert np.array_equal(model.predict(target), model.classes_[probabilities.argmax(1)])


@pytest.mark.parametrize("stage", ["pretrain", "align", "meta", "gates"])
@pytest.mark.parametrize(("recipe", "stage_3"), [("auto", "self-training"), ("paper", "feedback")])
def test_each_stage_can_be_switched_off(pair, recipe, stage_3, stage):
    settings = QUICK | {"pretrain": True, "critic_weight": 0.01, stage: False}
    model = TOUGDA(recipe, **settings).fit(*pair)
    term = {"pretrain": "contrastive", "align": "critic", "meta": stage_3, "gates": "structure"}
    used = {name for epoch in model.history_ for name in epoch["losses"]}
    assert used & set(term.values()) == set(term.values()) - {term[stage]} - (
        {"structure"} if stage == "align" else set()
    )


def test_the_reference_back_end_trains_the_same_model(pair):
    fast, plain = (
        TOUGDA("paper", device="cpu", backend=name, **QUICK).fit(*pair)
        for name in ("auto", "reference")
    )
    assert plain.backend_ == "reference"
    np.testing.assert_allclose(fast.predict_proba(pair[1]), plain.predict_proba(pair[1]), atol=5e-3)


def test_a_larger_beta_pulls_the_gates_to_the_prior():
    source, target = generated_pair(300)

    def distance(beta):
        model = TOUGDA(
            "paper",
            beta=beta,
            prior=0.3,
            width=16,
            optimizer="adam",
            lr=0.01,
            epochs=60,
            meta=False,
            pretrain=False,
        )
        return np.abs(model.fit(source, target).keep_probability(target) - 0.3).mean()

    free, held, tight = map(distance, (0, 0.05, 5))
    assert tight < held < free and tight < free / 5


def test_adaptation_beats_both_source_only_models_under_a_shift():
    source, target = generated_pair()
    variants = (
        {},
        {"pretrain": False, "align": False, "meta": False},
        {"method": "gcn", "epochs": 60},
    )
    adapted, *plain = (accuracy(TOUGDA(**v).fit(source, target), target) for v in variants)
    assert adapted > max(plain) + 0.03


def test_renumbering_nodes_that_were_sorted_by_label_keeps_the_accuracy():
    pair = generated_network(800, seed=1), generated_network(800, shift=0.3, seed=2)
    by_label = [domain.subset(np.argsort(domain.y, kind="stable")) for domain in pair]
    scores = [accuracy(TOUGDA().fit(source, target), target) for source, target in (pair, by_label)]
    assert min(scores) > 0.9 and scores[0] == pytest.approx(scores[1], abs=0.03)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_graphs_prediction_ignores_its_company_and_keeps_its_place(variant, continuous):
    source, target = (rings_and_paths(50, seed, continuous) for seed in (0, 1))
    model = TOUGDA(**variant, **QUICK, batch_size=16).fit(source, target)
    together, order = model.predict_proba(target), np.random.default_rng(0).permutation(50)
    np.testing.assert_allclose(
        model.predict_proba(target.subset(order)), together[order], atol=1e-6
    )
    for alone in (0, 1, 7):  # one node, no edges, and an ordinary graph
        np.testing.assert_allclose(
            model.predict_proba(target.subset([alone]))[0], together[alone], atol=1e-6
        )


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("x", [None, np.ones((4, 2)), np.eye(4)], ids=["none", "constant", "some"])
@pytest.mark.parametrize(
    "edges", [np.zeros((2, 0), int), [[0, 1], [1, 0]]], ids=["no edges", "one"]
)
@pytest.mark.parametrize("ptr", [None, [0, 2, 4]], ids=["network", "set"])
def test_the_smallest_domains_train(ptr, edges, x, variant):
    domain = Domain(np.array(edges), x, [0, 1] if ptr else [0, 1, 0, 1], num_nodes=4, ptr=ptr)
    assert np.isfinite(TOUGDA(**variant, **QUICK).fit(domain, domain).predict_proba(domain)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recipe": "best"}, "`recipe=` must be one of auto, paper"),
        ({"method": "svm"}, "`method=` must be one of"),
        ({"seed": -1}, "`seed=` must be"),
        ({"epoch": 3}, "Did you mean `epochs=`"),
        ({"epochs": 2.5}, "`epochs=` must be a whole number, 1 or more"),
        ({"beta": float("nan")}, "`beta=` must be a number"),
        ({"meta": "no"}, "`meta=` must be True or False"),
        ({"gate_mode": "soft"}, "`gate_mode=` must be one of hard"),
        ({"readout": "mean+median"}, "`readout=`.*median"),
    ],
)
def test_a_bad_argument_is_named_at_once(arguments, message):
    with pytest.raises(InputError, match=message):
        TOUGDA(**arguments)
    model = TOUGDA()
    with pytest.raises(InputError, match=message):
        model.set_params(width=3, **arguments)
    assert model.get_params() == TOUGDA().get_params()


def test_arguments_are_stored_unchanged_and_cloned(pair):
    given = {"seed": np.int64(3), "method": METHODS["gcn"], "device": "cpu", "lr": 1, "epochs": 2}
    model = TOUGDA(**given).fit(*pair)
    assert all(model.get_params()[name] is value for name, value in given.items())
    twin = clone(model)
    assert twin.get_params() == model.get_params() and is_classifier(twin)
    check_is_fitted(model)
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)
    assert not hasattr(twin, "classes_")
    assert np.array_equal(twin.fit(*pair).predict_proba(pair[1]), model.predict_proba(pair[1]))


def test_a_search_sets_each_candidate_and_none_gives_a_setting_back_to_the_recipe(pair):
    base = TOUGDA(method="gcn", epochs=2, width=16)
    grid = ParameterGrid({"width": [4, None], "layers": [1]})
    fitted = [clone(base).set_params(**params).fit(*pair) for params in grid]
    assert [(m.settings_.width, m.settings_.layers) for m in fitted] == [(4, 1), (128, 1)]
    assert repr(base) == "TOUGDA(method='gcn', width=16, epochs=2)"


def test_score_is_the_accuracy_on_the_labelled_samples(pair):
    source, target = pair
    model = TOUGDA(**QUICK).fit(source, target)
    known = np.arange(target.num_samples) % 3 == 0
    right = model.predict(target) == target.y
    assert model.score(replace(target, labelled=known)) == right[known].mean()
    with pytest.raises(InputError, match="no labels to score"):
        model.score(relabelled(target, None))


def test_an_interrupted_fit_leaves_the_earlier_model(pair):
    model = TOUGDA(**QUICK).fit(*pair)
    before = model.predict_proba(pair[1])
    with pytest.raises(KeyboardInterrupt):
        model.set_params(seed=1).fit(*pair, observer=stop_after(2))
    assert np.array_equal(model.predict_proba(pair[1]), before)


def test_data_that_cannot_be_learned_from_is_refused():
    network, graphs = generated_network(40), rings_and_paths(10)
    for source, target, message in [
        (relabelled(network, None), network, "has no labels"),
        (relabelled(network, ["a"] * 40), network, "only one class"),
        (network, graphs, "must be of one kind"),
    ]:
        with pytest.raises(InputError, match=message):
            TOUGDA().fit(source, target)
    with pytest.raises(InputError, match="has not been fitted"):
        TOUGDA().predict(network)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("names", "documented"), [(("ACMv9", "DBLPv8"), 0.935), (("DBLPv8", "ACMv9"), 0.705)]
)
def test_auto_reaches_its_documented_accuracy_on_the_citation_pair(names, documented):
    source, target = load_pair(*names)
    adapted = TOUGDA().fit(source, target).score(target)
    assert adapted > documented - 0.015  # twice the seeds' spread
    assert adapted > TOUGDA(align=False, meta=False).fit(source, target).score(target)


@pytest.mark.slow
@pytest.mark.realdata
def test_renumbering_the_real_files_keeps_the_accuracy():
    pair = load_pair("ACMv9", "DBLPv8")
    shuffled = [d.subset(np.random.default_rng(0).permutation(d.num_nodes)) for d in pair]
    scores = [accuracy(TOUGDA().fit(source, target), target) for source, target in (pair, shuffled)]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


@pytest.mark.slow
@pytest.mark.realdata
@pytest.mark.parametrize(
    ("source", "target", "floor"),
    [
        ("Letter-low", "Letter-med", 0.92),
        ("M0", "M1", 0.78),
        ("NCI1", "NCI109", 0.84),
        ("Europe", "USA", 0.5),
    ],
)
def test_auto_keeps_its_accuracy_on_the_other_kinds_of_data(source, target, floor):
    source, target = load_pair(source, target)
    assert accuracy(TOUGDA().fit(source, target), target) > floor
