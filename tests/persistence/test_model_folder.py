import json
import resource

import numpy as np
import pytest
import torch

from tests.fixtures.pairs import KINDS, QUICK, read_pair
from tougda_fast import TOUGDA, Domain, InputError
from tougda_fast.persistence import migrations
from tougda_fast.persistence.model_folder import checksum


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return read_pair("table", tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="module")
def model(pair):
    return TOUGDA(**QUICK).fit(*pair)


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def edit(folder, change, as_saved=False):
    """With `as_saved`, the file is what another release would have written."""
    description = json.loads((folder / "model.json").read_text())
    change(description)
    if as_saved:
        description["checksum"] = checksum(description)
    (folder / "model.json").write_text(json.dumps(description))


def weights(folder):
    (path,) = folder.glob("*.safetensors")
    return path


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("how", [{}, {"recipe": "paper"}, {"method": "gcn"}], ids=str)
def test_a_reloaded_model_gives_the_same_probabilities(tmp_path, kind, how):
    source, target = read_pair(kind, tmp_path)
    model = TOUGDA(**how, **QUICK).fit(source, target)
    model.save(tmp_path / "model")
    loaded = TOUGDA.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(target), model.predict_proba(target))
    np.testing.assert_array_equal(loaded.embed(target), model.embed(target))
    np.testing.assert_array_equal(loaded.classes_, model.classes_, strict=True)
    assert loaded.settings_ == model.settings_


@pytest.mark.parametrize("classes", [[False, True], [-1, 1], [0.5, 2.5], ["007", "猫"]], ids=str)
def test_classes_keep_their_type(tmp_path, pair, classes):
    source = Domain(pair[0].edge_index, pair[0].x, np.resize(classes, 45))
    TOUGDA(method="gcn", epochs=1).fit(source, pair[1]).save(tmp_path)
    np.testing.assert_array_equal(TOUGDA.load(tmp_path).classes_, np.array(classes), strict=True)


def test_a_model_with_the_users_encoder_reloads_into_it(tmp_path, pair):
    from tougda_fast.nn import GIBConv

    def encoder(width):
        return GIBConv(width, 4)

    model = TOUGDA(encoder=encoder, **QUICK).fit(*pair)
    model.save(tmp_path)
    loaded = TOUGDA.load(tmp_path, encoder=encoder)
    np.testing.assert_array_equal(loaded.predict_proba(pair[1]), model.predict_proba(pair[1]))
    with pytest.raises(InputError, match="pass `encoder=`"):
        TOUGDA.load(tmp_path)


def test_loading_leaves_the_callers_generator_alone(saved):
    before = torch.get_rng_state()
    TOUGDA.load(saved)
    assert torch.equal(torch.get_rng_state(), before)


def test_saving_again_replaces_the_model_and_nothing_else(saved, pair):
    (saved / "notes.txt").touch()
    TOUGDA(seed=1, **QUICK).fit(*pair).save(saved)
    assert TOUGDA.load(saved).seed == 1
    assert {path.name for path in saved.iterdir()} == {
        "model.json",
        "notes.txt",
        weights(saved).name,
    }


def test_a_model_that_was_edited_is_not_replaced(saved, model):
    edit(saved, lambda description: description.update(remark="approved"))
    with pytest.raises(InputError, match="has been changed since it was saved"):
        model.save(saved)
    assert "approved" in (saved / "model.json").read_text()


def test_another_programs_model_is_not_replaced(model, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match="not a tougda_fast model"):
        model.save(tmp_path)


@pytest.mark.parametrize("room", [0, 100, 2000])
def test_a_full_disk_leaves_the_last_good_model_whole(saved, model, pair, room):
    newer, limits = TOUGDA(seed=1, **QUICK).fit(*pair), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="File too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            newer.save(saved)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    probabilities = TOUGDA.load(saved).predict_proba(pair[1])
    np.testing.assert_array_equal(probabilities, model.predict_proba(pair[1]))


def test_a_model_from_before_a_setting_existed_gets_its_default(saved):
    edit(saved, lambda description: description["settings"].pop("noise"), as_saved=True)
    assert TOUGDA.load(saved).settings_.noise == 0


@pytest.mark.parametrize(
    "change",
    [lambda d: d.update(format_version=3), lambda d: d["settings"].update(novelty=1)],
    ids=["format", "setting"],
)
def test_a_newer_model_asks_for_an_upgrade(saved, change):
    edit(saved, change, as_saved=True)
    with pytest.raises(InputError, match=r"newer tougda_fast.*Upgrade"):
        TOUGDA.load(saved)


DAMAGE = {
    "cut weights": lambda m: weights(m).write_bytes(weights(m).read_bytes()[:-1]),
    "changed weights": lambda m: weights(m).write_bytes(weights(m).read_bytes()[:-4] + b"abcd"),
    "no weights": lambda m: weights(m).unlink(),
    "cut description": lambda m: (m / "model.json").write_text('{"format_version": 1, "cla'),
    "a list": lambda m: (m / "model.json").write_text("[]"),
    "swapped classes": lambda m: edit(m, lambda d: d["target_type"]["classes"].reverse()),
    "a fill value": lambda m: edit(m, lambda d: d["node_coding"]["fills"].__setitem__(0, 0.45)),
    "a setting": lambda m: edit(m, lambda d: d["settings"].update(steps=7)),
    "a reading option": lambda m: edit(m, lambda d: d["reading"]["target"].update(directed=True)),
    "no checksum": lambda m: edit(m, lambda d: d.pop("checksum")),
    "an earlier format": lambda m: edit(m, lambda d: d.update(format_version=1)),
    "other width": lambda m: edit(m, lambda d: d["settings"].update(width=9)),
    "no coding": lambda m: edit(m, lambda d: d.update(node_coding={})),
    "no settings": lambda m: edit(m, lambda d: d.update(settings=None)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_model_is_called_corrupt_in_one_line(saved, damage):
    DAMAGE[damage](saved)
    with pytest.raises(InputError, match=r"\A.*corrupt.*\Z"):
        TOUGDA.load(saved)


def test_reformatting_the_description_is_no_damage(saved, model, pair):
    index = saved / "model.json"
    index.write_text(json.dumps(json.loads(index.read_text()), sort_keys=True, indent=4))
    loaded = TOUGDA.load(saved)
    np.testing.assert_array_equal(loaded.predict_proba(pair[1]), model.predict_proba(pair[1]))


def test_a_transform_is_saved_under_its_own_name_not_that_of_its_class(pair, tmp_path):
    TOUGDA(method="gcn", **QUICK).fit(*pair).save(tmp_path)
    transforms = json.loads((tmp_path / "model.json").read_text())["transforms"]
    assert [transform["name"] for transform in transforms] == ["standardisation"]


def test_retired_settings_are_renamed_or_dropped(saved, monkeypatch):
    def as_an_earlier_release(description):
        for part in description["settings"], description["arguments"]:
            part |= {"hidden": part.pop("width"), "gone": 1}

    edit(saved, as_an_earlier_release, as_saved=True)
    monkeypatch.setattr(migrations, "RETIRED_SETTINGS", {"hidden": "width", "gone": None})
    loaded = TOUGDA.load(saved)
    assert loaded.width == loaded.settings_.width == QUICK["width"]


def test_a_run_folder_points_to_its_model(saved):
    with pytest.raises(InputError, match=r"Did you mean .*model\?"):
        TOUGDA.load(saved.parent)
