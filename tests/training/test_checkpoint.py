import json
from dataclasses import asdict, dataclass, replace

import numpy as np
import pytest
import safetensors.torch
import torch

from tests.fixtures.pairs import QUICK, read_pair
from tests.fixtures.regenerate import stop_after
from tougda_fast import TOUGDA, InputError
from tougda_fast.baselines import METHODS
from tougda_fast.loaders.batching import Prepared
from tougda_fast.nn import SAGEConv
from tougda_fast.tougda import recipes
from tougda_fast.training.checkpoint import run_identity
from tougda_fast.training.settings import Settings, setting


@dataclass(frozen=True)
class LaterSettings(Settings):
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


@pytest.mark.parametrize("change", ["encoder", "plan", "batch_size"])
def test_so_is_one_that_differs_in_nothing_but_code_or_sampling(pair, tmp_path, change):
    def model(changed=None):
        gcn, aggr = METHODS["gcn"], "sum" if changed == "encoder" else "mean"
        plan = (lambda task: gcn.plan(task)) if changed == "plan" else gcn.plan
        options = {"batch_size": 128} if changed == "batch_size" else {}
        method, encoder = gcn._replace(plan=plan), lambda width: SAGEConv(width, 4, aggr)
        return TOUGDA(method=method, encoder=encoder, epochs=3, **options)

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
    safetensors.torch.save_file({}, path, {"run": json.dumps({"format_version": 2})})
    with pytest.raises(InputError, match="newer tougda_fast"):
        TOUGDA(**QUICK).fit(*pair, checkpoint=path)


def test_a_later_setting_changes_the_identity_only_when_it_is_used():
    data = Prepared(np.ones((2, 1), np.float32), torch.tensor([[0], [1]]), None, None, None)
    now = Settings(width=3)
    first, later, changed = (
        run_identity("tougda", 0, torch.device("cpu"), settings, data, data, torch.arange(2))
        for settings in (now, LaterSettings(**asdict(now)), LaterSettings(width=3, novelty=4))
    )
    assert first == later != changed


def test_a_release_that_adds_a_setting_resumes_an_older_checkpoint(pair, path, monkeypatch):
    monkeypatch.setattr(recipes, "Settings", LaterSettings)
    epochs = []
    model = TOUGDA(**QUICK).fit(*pair, checkpoint=path, observer=epochs.append)
    assert (model.settings_.novelty, epochs[0].number) == (3, 4)
