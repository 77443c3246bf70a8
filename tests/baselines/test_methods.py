"""What holds for every baseline."""

import json
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp

from tests.fixtures.regenerate import stop_after
from tests.samples import accuracy, rings_and_paths
from tougda_fast import TOUGDA, Domain, InputError, cli
from tougda_fast.baselines import METHODS
from tougda_fast.data.generated import generated_network
from tougda_fast.nn import GCNConv

BASELINES = list(METHODS)
CASES = [(name, kind) for name in BASELINES for kind in METHODS[name].kinds]
ADAPTING = [name for name in BASELINES if METHODS[name].settings["align"]]
PAIRS = {
    "networks": [generated_network(120, signal=0.6, seed=seed) for seed in (0, 1)],
    "sets": [rings_and_paths(48, seed, continuous=True) for seed in (0, 1)],
}
BRIEF = {"epochs": 3, "pretrain_epochs": 2, "width": 16}


def pair_for(name):
    return PAIRS[METHODS[name].kinds[-1]]


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_it_learns_an_easy_task(name, kind):
    source, target = PAIRS[kind]
    steps = min(2, METHODS[name].settings.get("steps", 1))  # more would blur so small a network
    model = TOUGDA(method=name, epochs=25, pretrain_epochs=5, width=32, lr=0.02, steps=steps)
    assert accuracy(model.fit(source, target), target) > 0.75


def accuracy_under_a_shift(name, kind, offset, **settings):
    """Two columns each tell the class. In the target, the second is off by `offset` classes."""

    def domain(seed, offset):
        graph = generated_network(160, (1, 1), homophily=0.9, seed=seed)
        graph = graph if kind == "networks" else rings_and_paths(64, seed)
        y = np.unique(graph.y, return_inverse=True)[1]
        y = y if graph.ptr is None else y.repeat(graph.ptr.diff().numpy())
        x = np.random.default_rng(seed).normal(np.column_stack([y, y + offset]), 0.4)
        return Domain(graph.edge_index, x, graph.y, ptr=graph.ptr)

    steps, target = min(2, METHODS[name].settings.get("steps", 1)), domain(1, offset)
    model = TOUGDA(method=name, pretrain_epochs=5, width=16, lr=0.02, steps=steps, **settings)
    return model.fit(domain(0, 0), target).score(target)


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_it_bears_a_small_shift(name, kind):
    assert accuracy_under_a_shift(name, kind, 0.25, epochs=25) > 0.8


# Under their own weights, the other methods' terms do not reliably undo this shift in 60 epochs.
@pytest.mark.parametrize(
    ("name", "kind"),
    [case for case in CASES if case[0] in ("dann", "cdan", "metaalign", "adagcn", "a2gnn")]
    + [("toalign", "sets")],
)
def test_it_undoes_a_shift_that_leaves_its_own_model_at_chance(name, kind):
    plain, adapted = (
        accuracy_under_a_shift(name, kind, 2, epochs=60, features="given", align=align)
        for align in (False, True)
    )
    assert plain < 0.55 and adapted > 0.75


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_a_fit_that_is_resumed_saved_and_loaded_predicts_as_an_unbroken_one(name, kind, tmp_path):
    pair, path = PAIRS[kind], tmp_path / "checkpoint"
    whole, broken = (TOUGDA(method=name, **BRIEF) for _ in range(2))
    stop = stop_after(len(whole.fit(*pair).history_) - 1)
    with pytest.raises(KeyboardInterrupt):
        broken.fit(*pair, observer=stop, checkpoint=path, checkpoint_seconds=0)
    broken.fit(*pair, checkpoint=path).save(tmp_path / "model")
    assert broken.history_ == whole.history_
    loaded = TOUGDA.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(pair[1]), whole.predict_proba(pair[1]))
    assert len(loaded.embed(pair[1])) == pair[1].num_samples


@pytest.mark.parametrize("name", ADAPTING)
def test_the_target_moves_the_model_unless_align_is_off(name):
    source, target = pair_for(name)
    x = target.x.numeric
    other = Domain(target.edge_index, x[::-1] * 2, ptr=target.ptr)

    def gap(**settings):
        first, second = (
            TOUGDA(method=name, features="given", dropout=0.0, **BRIEF, **settings)
            .fit(source, t)
            .embed(source)
            for t in (target, other)
        )
        return np.abs(first - second).max()

    assert gap(align=False) < 1e-5 < gap()


@pytest.mark.parametrize("name", ["toalign", "coco"])
def test_the_values_behind_missing_source_labels_are_not_read(name):
    source, target = pair_for(name)
    known = np.arange(source.num_samples) % 3 > 0

    def fitted(y):
        partly = Domain(source.edge_index, source.x, y, ptr=source.ptr, labelled=known)
        return TOUGDA(method=name, **BRIEF).fit(partly, target).predict_proba(target)

    np.testing.assert_array_equal(fitted(source.y), fitted(np.where(known, source.y, "ring")))


@pytest.mark.parametrize("name", BASELINES)
def test_it_takes_weights_sparse_features_and_nodes_without_edges(name):
    def awkward(domain):
        x = sp.csr_array(sp.hstack([sp.csr_array(domain.x.numeric), sp.eye(domain.num_nodes, 200)]))
        edges = domain.edge_index[:, (domain.edge_index > 9).all(0)]
        weights = np.linspace(0.5, 2, edges.shape[1])
        return Domain(edges, x, domain.y, ptr=domain.ptr, edge_weight=weights)

    source, target = map(awkward, pair_for(name))
    model = TOUGDA(method=name, **BRIEF).fit(source, target)
    alone = Domain(np.zeros((2, 0), int), target.x.numeric[[0]])
    for data in (target, alone):
        np.testing.assert_allclose(model.predict_proba(data).sum(1), 1, rtol=1e-5)


@pytest.mark.parametrize("name", [name for name in BASELINES if METHODS[name].samples])
def test_it_trains_on_sampled_batches(name):
    source, target = PAIRS["networks"]
    model = TOUGDA(method=name, batch_size=60, epochs=8, width=32, lr=0.02).fit(source, target)
    assert model.settings_.sampling == "on"
    assert accuracy(model, target) > 0.6


@pytest.mark.parametrize("name", ["dann", "cdan", "mdd"])
def test_on_a_network_it_sees_features_alone(name):
    source, target = PAIRS["networks"]
    model = TOUGDA(method=name, **BRIEF).fit(source, target)
    edgeless = Domain(np.zeros((2, 0), int), target.x)
    np.testing.assert_array_equal(model.predict_proba(edgeless), model.predict_proba(target))


@pytest.mark.parametrize("name", [name for name in BASELINES if len(METHODS[name].kinds) == 1])
def test_the_wrong_kind_of_data_is_refused(name):
    (wrong,) = PAIRS.keys() - METHODS[name].kinds
    with pytest.raises(InputError, match=f"The method {name} classifies the"):
        TOUGDA(method=name).fit(*PAIRS[wrong])


def test_a_users_encoder_is_taken_only_where_it_is_not_the_method():
    def encoder(features):
        return GCNConv(features, 8)

    model = TOUGDA(method="metaalign", encoder=encoder, epochs=2).fit(*PAIRS["networks"])
    assert model.embed(PAIRS["networks"][1]).shape == (120, 8)
    with pytest.raises(InputError, match="udagcn is defined by its own encoder"):
        TOUGDA(method="udagcn", encoder=encoder).fit(*PAIRS["networks"])


def test_egi_leaves_its_encoder_as_pre_training_did():
    model, seen = TOUGDA(method="egi", **BRIEF), []
    source, target = PAIRS["networks"]
    model.fit(source, target, observer=lambda epoch: seen.append(model.embed(target)))
    changed = [not np.array_equal(a, b) for a, b in pairwise(seen)]
    assert changed == [True, False, False, False]


def test_the_command_line_names_a_baseline(capsys):
    cli.main(["train", "--method", "grade", "--epochs", "2", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["method"], result["recipe"]) == ("grade", None)
