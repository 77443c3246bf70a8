"""A recipe: what happens between the coding of the columns and the training loop."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.preprocessing.preprocessor import Preprocessor
from tougda_fast.settings import Changes
from tougda_fast.targets import TargetType
from tougda_fast.training.settings import Settings


class RecipeInput(NamedTuple):
    """What a recipe is given. There is no place here for target labels.

    Attributes:
        pair: the coded source and target, and the source's encoded labels. The recipe applies its
            transforms to it, and the model keeps those.
        coding: how the columns were coded, and the level.
        target_type: what is predicted.
        changes: the settings that are fixed already: the method's own, then the user's.
        seed: for random numbers from outside torch. Torch's generators are seeded with it.
    """

    pair: Preparation
    coding: Preprocessor
    target_type: TargetType
    changes: Changes
    seed: int


class Setup(NamedTuple):
    """What a recipe decides.

    Attributes:
        settings: every setting, with the given changes on top.
        extras: anything else that it worked out for the plan, which finds it in `task.extras`.
            It is worked out again when a run resumes, and is not saved with the model.
    """

    settings: Settings
    extras: Any = None


class Recipe(NamedTuple):
    """A way to prepare features and choose settings.

    Attributes:
        name: what `recipe=` calls it.
        defaults: its settings before it has seen any data.
        prepare: transforms the pair's features, and settles the settings.
        version: raise it when a change gives other results, so that older runs are made again.
    """

    name: str
    defaults: Settings
    prepare: Callable[[RecipeInput], Setup]
    version: int = 1

    def asked(self, changes: Changes) -> Settings:
        """The defaults with these changes."""
        return replace(self.defaults, **changes)
