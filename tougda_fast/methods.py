"""What the arguments `method=` and `recipe=` stand for."""

from tougda_fast import baselines
from tougda_fast.ops.checks import check_choice
from tougda_fast.tougda.method import TO_UGDA
from tougda_fast.tougda.recipes import PAPER, RECIPES
from tougda_fast.training.method import Method
from tougda_fast.training.recipe import Recipe


def all_methods() -> dict[str, Method]:
    """TO-UGDA and the baselines, by name."""
    return {TO_UGDA.name: TO_UGDA} | baselines.METHODS


def find_method(method: str | Method) -> Method:
    """The method of this name, or the `Method` itself."""
    if isinstance(method, Method):
        return method
    check_choice("`method=`", method, all_methods())
    return all_methods()[method]


def find_recipe(recipe: str, method: Method) -> Recipe:
    """The recipe of this name. A method with settings of its own takes `paper`, which adds none."""
    check_choice("`recipe=`", recipe, RECIPES)
    return PAPER if method.settings else RECIPES[recipe]
