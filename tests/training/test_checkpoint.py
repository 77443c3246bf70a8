import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
import safetensors.torch

from tests.fixtures.pairs import QUICK, read_pair
from tests.fixtures.regenerate import stop_after
from tougda_fast import TOUGDA, InputError
from tougda_fast.baselines import METHODS
from tougda_fast.nn import SAGEConv
from tougda_fast.settings import setting
from tougda_fast.tougda import recipes
from tougda_fast.tougda.method import TO_UGDA
from tougda_fast.tougda.settings import TougdaSettings


@dataclass(frozen=True)
class LaterSettings(TougdaSettings):
    novelty: int = setting(3, "Added by a later release.")


def interrupt(model, pair, path, epoch):
    with pytest.raises(KeyboardInterrupt):
        model.fit(*pair, observer=stop_after(epoch), checkpoint=path, checkpoint_seconds=0)


@pytest.fixture
def pair(tmp_path):
    return read_pair("table", tmp_path)


@pytest.fixture
def path(pair, tmp_path):
    interrupt(TOUGDA(**QUICK), pair, tmp_path / "checkpoint", 3)
    return tmp_path / "checkpoint"


@pytest.mark.parametrize("kind", ["table", "continuous_set"])
@pytest.mark.parametrize("recipe", ["auto", "paper"])
def test_a_fit_that_is_stopped_after_every_epoch_ends_as_an_unbroken_one(tmp_path, kind, recipe):
    pair, path = read_pair(kind, tmp_path), tmp_path / "checkpoint"
    whole, broken = (TOUGDA(recipe, batch_size=12, **QUICK) for _ in range(2))
    for epoch in range(len(whole.fit(*pair).history_)):
        interrupt(broken, pair, path, epoch + 1)
    broken.fit(*pair, checkpoint=path, observer=lambda epoch: pytest.fail("an epoch ran again"))
    assert broken.history_ == whole.history_
    np.testing.assert_array_equal(broken.predict_proba(pair[1]), whole.predict_proba(pair[1]))


def test_nothing_is_written_before_it_is_due(pair, tmp_path):
    TOUGDA(**QUICK).fit(*pair, checkpoint=tmp_path / "checkpoint", checkpoint_seconds=1e9)
    assert not (tmp_path / "checkpoint").exists()


@pytest.mark.parametrize("change", ["seed", "setting", "target", "labels"])
def test_the_checkpoint_of_another_run_is_refused(pair, path, change):
    source, target = pair
    model = TOUGDA(**{"seed": {"seed": 1}, "setting": {"beta": 0.5}}.get(change, {}), **QUICK)
    source = replace(source, y=np.roll(source.y, 1)) if change == "labels" else source
    target = target.subset(np.arange(40)) if change == "target" else target
    with pytest.raises(InputError, match="other data, settings, seed"):
        model.fit(source, target, checkpoint=path)


@pytest.mark.parametrize("change", ["encoder", "batch_size"])
def test_so_is_one_that_differs_in_nothing_but_its_encoder_or_sampling(pair, tmp_path, change):
    def model(changed=None):
        aggr = "sum" if changed == "encoder" else "mean"
        options = {"batch_size": 128} if changed == "batch_size" else {}
        return TOUGDA(method="gcn", encoder=lambda n: SAGEConv(n, 4, aggr), epochs=3, **options)

    path, epochs = tmp_path / "checkpoint", []
    interrupt(model(), pair, path, 2)
    with pytest.raises(InputError, match="other data, settings, seed"):
        model(change).fit(*pair, checkpoint=path)
    model().fit(*pair, checkpoint=path, observer=epochs.append)
    assert len(epochs) == 1


def test_a_folder_is_no_checkpoint(pair, tmp_path):
    with pytest.raises(InputError, match="must name a file"):
        TOUGDA().fit(*pair, checkpoint=tmp_path)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-4] + b"abcd"])
def test_a_damaged_checkpoint_is_called_corrupt(pair, path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="is corrupt"):
        TOUGDA(**QUICK).fit(*pair, checkpoint=path)


def test_a_newer_checkpoint_asks_for_an_upgrade(pair, path):
    safetensors.torch.save_file({}, path, {"run": json.dumps({"format_version": 3})})
    with pytest.raises(InputError, match="newer tougda_fast"):
        TOUGDA(**QUICK).fit(*pair, checkpoint=path)


def test_a_release_that_adds_a_setting_resumes_an_older_checkpoint(pair, path, monkeypatch):
    monkeypatch.setattr(recipes, "_AUTO", LaterSettings(**vars(recipes._AUTO)))
    epochs = []
    model = TOUGDA(**QUICK).fit(*pair, checkpoint=path, observer=epochs.append)
    assert (model.settings_.novelty, epochs[0].number) == (3, 4)


def test_a_method_that_changed_without_a_new_version_is_told_to_raise_it(pair, tmp_path):
    method = METHODS["gcn"]._replace(name="mine")
    interrupt(TOUGDA(method=method, epochs=3), pair, tmp_path / "checkpoint", 1)
    edited = method._replace(network=METHODS["gin"].network)
    with pytest.raises(InputError, match="raise its `version`"):
        TOUGDA(method=edited, epochs=3).fit(*pair, checkpoint=tmp_path / "checkpoint")


def with_other_settings(recipe):
    def prepare(given):
        return recipe.prepare(given._replace(changes={"lr": 0.05} | given.changes))

    return recipe._replace(prepare=prepare)


@pytest.mark.parametrize("change", ["method's version", "recipe's version", "recipe's settings"])
def test_a_run_whose_recipe_has_changed_starts_again_beside_the_old_file(
    pair, path, monkeypatch, caplog, change
):
    if change == "recipe's version":
        monkeypatch.setitem(recipes.RECIPES, "auto", recipes.AUTO._replace(version=99))
    if change == "recipe's settings":
        monkeypatch.setitem(recipes.RECIPES, "auto", with_other_settings(recipes.AUTO))
    method = TO_UGDA._replace(version=99) if change == "method's version" else TO_UGDA
    model, old, epochs = TOUGDA(method=method, **QUICK), path.read_bytes(), []
    whole = model.fit(*pair).predict_proba(pair[1])

    interrupt(model, pair, path, 2)
    assert "made from the start under today's recipe" in caplog.text
    model.fit(*pair, checkpoint=path, observer=epochs.append)
    assert epochs[0].number == 3 and path.read_bytes() == old
    np.testing.assert_array_equal(model.predict_proba(pair[1]), whole)
    with pytest.raises(InputError, match="other data, settings, seed"):
        model.set_params(seed=1).fit(*pair, checkpoint=path)
