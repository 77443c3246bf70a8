from dataclasses import fields

from tests.fixtures.pairs import QUICK, read_pair
from tougda_fast import TOUGDA
from tougda_fast.baselines.plans import SOURCE_ONLY, source_only
from tougda_fast.tougda import recipes
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.method import Method


def test_a_recipe_gets_the_coded_pair_and_hands_its_extras_to_the_plan(tmp_path, monkeypatch):
    def prepare(given):
        found = given.pair.target.x.shape, given.target_type.outputs, given.changes, given.seed
        return recipes.PAPER.prepare(given)._replace(extras=found)

    def plan(task):
        seen.append(task.extras)
        return source_only(task)

    seen = []
    monkeypatch.setitem(recipes.RECIPES, "auto", recipes.PAPER._replace(prepare=prepare))
    TOUGDA(seed=7, method=Method("spy", plan), **QUICK).fit(*read_pair("table", tmp_path))
    assert seen == [((45, 6), 3, QUICK, 7)]


def test_any_method_takes_and_sees_every_setting_by_its_flat_name(tmp_path):
    method = Method("mine", source_only, SOURCE_ONLY | {"beta": 0.5, "epochs": 1})
    settings = TOUGDA(method=method, student_lr=0.2).fit(*read_pair("table", tmp_path)).settings_
    assert (settings.beta, settings.student_lr, settings.fanout) == (0.5, 0.2, 10)


def test_each_setting_is_in_exactly_one_group():
    grouped = [field.name for group in TougdaSettings.groups() for field in fields(group)]
    assert grouped == [field.name for field in fields(TougdaSettings)]
