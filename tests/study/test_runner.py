import json
import time
from functools import partial

import numpy as np
import pytest

from tests.fixtures.pairs import QUICK
from tests.reports.pages import skip_drawing
from tests.samples import accuracy, relabelled, rings_and_paths
from tougda_fast import TOUGDA, InputError
from tougda_fast.baselines import METHODS
from tougda_fast.data.generated import generated_network
from tougda_fast.preprocessing.preprocessor import Preprocessor
from tougda_fast.reports import versions
from tougda_fast.study import run_study, variants
from tougda_fast.training.method import Method
from tougda_fast.training.model import Model

DOMAINS = [generated_network(60, shift=k / 4, seed=k, name=name) for k, name in enumerate("abc")]
GCN = METHODS["gcn"]


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    skip_drawing(monkeypatch)


@pytest.fixture
def study(tmp_path):
    def run(methods=("gcn",), runs=1, domains=DOMAINS[:2], **options):
        return run_study(domains, tmp_path, methods, runs, **QUICK | options)

    return run


@pytest.fixture
def fits(monkeypatch):
    """The method and seed of each fit."""
    made, fit = [], TOUGDA.fit

    def counted(self, *domains, **options):
        made.append((self.method.name, self.seed))
        return fit(self, *domains, **options)

    monkeypatch.setattr(TOUGDA, "fit", counted)
    return made


def records(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("runs/*.json"))]


def test_every_ordered_pair_is_run_with_every_seed(study, tmp_path):
    results = study(runs=2, domains=DOMAINS)
    assert [r["source"] + r["target"] for r in results] == ["ab", "ac", "ba", "bc", "ca", "cb"]
    assert all([run["seed"] for run in r["runs"]] == [0, 1] for r in results)
    kept = records(tmp_path)
    assert len(kept) == 12 and kept[0]["settings"]["epochs"] == 4 and kept[0]["versions"]["torch"]


@pytest.mark.parametrize("sets", [False, True], ids=["networks", "sets"])
@pytest.mark.parametrize(("name", "recipe"), [("tougda", "auto"), ("tougda-paper", "paper")])
def test_a_run_scores_what_a_plain_fit_does(study, name, recipe, sets):
    pair = [rings_and_paths(30, seed, continuous=True) for seed in (0, 1)] if sets else DOMAINS[:2]
    (result,) = study([name], domains=dict(zip("st", pair, strict=True)), targets=["t"])
    assert (result["method"], result["recipe"]) == ("tougda", recipe)
    assert result["accuracy"] == accuracy(TOUGDA(recipe, **QUICK).fit(*pair), pair[1])


def test_the_figure_is_the_last_epochs_and_the_oracle_the_best(study, tmp_path):
    early = TOUGDA(method="gcn", **QUICK | {"epochs": 1}).fit(*DOMAINS[:2])
    target = relabelled(DOMAINS[1], early.predict(DOMAINS[1]))  # so that the first epoch is perfect
    (result,) = study(domains={"s": DOMAINS[0], "t": target}, targets=["t"], epochs=12)
    curve = records(tmp_path)[0]["curve"]
    assert len(curve) == 12 and curve[0] == result["oracle_accuracy"] == 1
    assert result["accuracy"] == pytest.approx(curve[-1], abs=1e-5) and result["accuracy"] < 0.9


def test_watching_prepares_the_target_once_and_is_not_timed(study, monkeypatch):
    prepared, clock = [], [0.0]
    call, predict = Preprocessor.__call__, Model.probabilities
    monkeypatch.setattr(Preprocessor, "__call__", lambda *a: prepared.append(a[1].name) or call(*a))
    monkeypatch.setattr(time, "perf_counter", lambda: clock[-1])
    monkeypatch.setattr(
        Model, "probabilities", lambda *a: clock.append(clock[-1] + 1) or predict(*a)
    )
    (result,) = study(targets=["a"], epochs=10)
    assert prepared.count("a") == 3  # to train on, for all the scores, and for the embeddings
    assert clock[-1] > 10 and result["fit_seconds"] == 0


def test_a_later_call_makes_only_the_runs_that_are_missing(study, fits):
    first = study()
    assert study() == first
    study(["gcn", "tougda-paper"], runs=2, targets=["a"])
    assert fits == [("gcn", 0), ("gcn", 0), ("tougda", 0), ("gcn", 1), ("tougda", 1)]


def test_other_settings_get_their_own_runs_and_their_own_row(study, fits, tmp_path):
    study(targets=["b"])
    study(targets=["b"], epochs=3)
    assert len(fits) == 2
    table = (tmp_path / "results.md").read_text("utf-8")
    assert "epochs=3" in table and "epochs=4" in table


def _scaled_plan(task, factor):
    plan = GCN.plan(task)
    for optimizer in plan.phases[0].updates[0].optimizers:
        optimizer.full_lr *= factor
    return plan


@pytest.mark.parametrize(
    "edit",
    [
        {"settings": GCN.settings | {"lr": 0.5}},
        {"plan": partial(_scaled_plan, factor=2), "version": 2},
    ],
    ids=["settings", "version"],
)
def test_an_edited_method_is_run_again_and_never_mixed_with_the_old(study, fits, tmp_path, edit):
    mine, lines = Method("mine", partial(_scaled_plan, factor=1), GCN.settings), []
    study([mine], runs=2, targets=["b"])
    study([mine._replace(**edit)], targets=["b"], say=lines.append)
    assert len(fits) == 3 and any("leave out 2 records" in line for line in lines)
    assert ",a,b,1," in (tmp_path / "results.csv").read_text()
    study([mine._replace(plan=partial(_scaled_plan, factor=1))], runs=2, targets=["b"])
    assert len(fits) == 3 and ",a,b,2," in (tmp_path / "results.csv").read_text()


def test_a_folder_refuses_other_data_under_the_same_names(study):
    study(targets=["b"])
    changed = relabelled(DOMAINS[1], np.roll(DOMAINS[1].y, 1)).renamed("b")
    with pytest.raises(InputError, match="other data: it differs in b"):
        study(domains=[DOMAINS[0], changed])


def test_a_failed_run_ends_no_other_and_is_tried_again(study, tmp_path):
    outcomes = iter([ZeroDivisionError("<bad luck>")])

    def flaky(task):
        if error := next(outcomes, None):
            raise error
        return GCN.plan(task)

    methods = [Method("flaky", flaky, GCN.settings), "gcn"]
    failed, *others = study(methods)
    assert failed["accuracy"] is None
    assert failed["failures"] == [{"seed": 0, "error": "ZeroDivisionError: <bad luck>"}]
    assert [len(result["runs"]) for result in others] == [1, 1, 1]
    assert "&lt;bad luck&gt;" in (tmp_path / "report.html").read_text("utf-8")
    assert not any(result["failures"] for result in study(methods))
    assert "Failed runs" not in (tmp_path / "report.html").read_text("utf-8")


def test_the_analyses_vary_what_the_paper_does_and_repeat_no_fit(study, fits, tmp_path):
    study(["tougda-paper"], targets=["b"])
    assert "t-SNE" not in (tmp_path / "report.html").read_text("utf-8")
    study(["tougda-paper"], targets=["b"], analyses=["ablations", "beta", "embeddings"])
    used = [record["settings"] for record in records(tmp_path)]
    assert len(fits) == len(used) == 11
    stages = {(s["pretrain"], s["align"], s["meta"]) for s in used}
    assert len(stages) == 7 and (False, False, False) not in stages
    assert {s["beta"] for s in used} == {0, 0.005, 0.01, 0.025, 0.05}
    page = (tmp_path / "report.html").read_text("utf-8")
    for part in ("without alignment", "Accuracy over training", "Sweep of beta", "t-SNE"):
        assert part in page


def test_by_default_all_methods_that_suit_the_data_are_run(study, monkeypatch):
    for name in METHODS.keys() - {"gcn"}:
        monkeypatch.delitem(METHODS, name)
    monkeypatch.setitem(METHODS, "sets", GCN._replace(name="sets", kinds=("sets",)))
    results = study(None, analyses=(), targets=["b"])
    assert [result["label"].split()[0] for result in results] == ["tougda", "tougda-paper", "gcn"]
    with pytest.raises(InputError, match="the graphs of a set"):
        study(["sets"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domains": "citaton"}, "Did you mean citation"),
        ({"domains": DOMAINS[:1]}, "two or more domains"),
        ({"domains": [DOMAINS[0], DOMAINS[1].without_labels()]}, "b has no labels"),
        ({"domains": [DOMAINS[0], rings_and_paths(9)]}, "of one kind"),
        ({"methods": ["gnc"]}, "tougda-paper"),
        ({"methods": []}, "one or more methods"),
        ({"methods": [GCN._replace(settings={"lr": 1.0})]}, "Rename one"),
        ({"runs": 0}, "1 or more"),
        ({"analyses": ["beta"]}, "need the method tougda"),
        ({"analyses": ["tsne"]}, "embeddings"),
        ({"targets": ["c"]}, "one of a, b"),
        ({"epoch": 3}, "Did you mean `epochs=`"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(study, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        study(**options)
    assert not list(tmp_path.iterdir())


def test_a_cap_on_memory_repeats_no_fit(study, fits):
    first, second = (study(targets=["b"], memory_gb=cap)[0] for cap in (4, 5))
    assert len(fits) == 1 and first["label"] == second["label"] and not first["sampled"]


def test_ablations_from_another_version_are_left_out(study, tmp_path, monkeypatch):
    study(["tougda"], targets=["b"], analyses=["ablations"])
    assert "without alignment" in (tmp_path / "results.md").read_text("utf-8")
    assert (tmp_path / "figures" / "ablations.pdf").exists()
    for module in versions, variants:
        monkeypatch.setattr(module, "__version__", "99")
    study(["tougda"], targets=["b"])
    assert "without alignment" not in (tmp_path / "results.md").read_text("utf-8")
    assert not (tmp_path / "figures" / "ablations.pdf").exists()


def test_a_users_file_with_the_name_of_an_undrawn_figure_stays(study, tmp_path):
    study(targets=["b"])
    own = tmp_path / "figures" / "beta.pdf"
    own.write_text("my own")
    study(targets=["b"])
    assert own.read_text() == "my own"


def test_embeddings_are_pictured_for_any_target(study, tmp_path):
    study(targets=["a"], analyses=["embeddings"])
    assert "samples of b → a" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["encoder", "recipe", "seed", "method"])
def test_an_argument_of_the_estimator_is_refused_and_not_ignored(study, name):
    with pytest.raises(InputError, match=f"no setting '{name}'"):
        study(**{name: None})


def test_a_misspelt_setting_of_a_method_is_named(study):
    with pytest.raises(InputError, match="Did you mean `width=`"):
        study([GCN._replace(name="mine", settings={"widht": 3})])
