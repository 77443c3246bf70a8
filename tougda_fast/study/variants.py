"""What a study compares: methods, and the paper's variations of TO-UGDA."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from tougda_fast import __version__
from tougda_fast.errors import InputError
from tougda_fast.loaders.levels import Level
from tougda_fast.methods import all_methods, find_method, find_recipe
from tougda_fast.ops.checks import check_choice
from tougda_fast.settings import Changes, deciding, non_defaults
from tougda_fast.tougda.method import TO_UGDA
from tougda_fast.tougda.recipes import RECIPES
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.method import Method
from tougda_fast.training.recipe import Recipe

_STAGES = {"pretrain": "pre-training", "align": "alignment", "meta": "pseudo-labels"}
# Fig. 3: every non-empty proper subset of the three stages, switched off.
ABLATIONS = {
    "without " + " and ".join(_STAGES[stage] for stage in off): dict.fromkeys(off, False)
    for count in (1, 2)
    for off in itertools.combinations(_STAGES, count)
}
BETAS = 0.0, 0.005, 0.01, 0.025, 0.05  # the range of Fig. 5


@dataclass(frozen=True)
class Variant:
    """One row of a table. `label` names the method, and `variation` an analysis's change to it."""

    label: str
    method: Method
    recipe: str | None
    changes: Changes
    analysis: str = ""
    variation: str = ""

    @property
    def _recipe(self) -> Recipe:
        return find_recipe(self.recipe or "auto", self.method)

    @property
    def asked(self) -> TougdaSettings:
        """The settings before a recipe has seen the data."""
        return cast(TougdaSettings, self._recipe.asked((self.method.settings or {}) | self.changes))

    def definition(self, hardware: Sequence[str]) -> str:
        """A digest of all that decides this row's runs, but for the data and the seed."""
        parts = (
            self.method.name,
            self.recipe,
            *map(deciding, (non_defaults(self.asked), self.changes)),
        )
        versions = self.method.version, self._recipe.version, __version__
        text = json.dumps([*parts, *versions, *hardware], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def varied(self, analyses: Sequence[str]) -> Iterator["Variant"]:
        """The further rows that these analyses need. Only TO-UGDA has any."""
        if self.method is not TO_UGDA:
            return
        sweep = {f"beta={beta:g}": {"beta": beta} for beta in BETAS if beta != self.asked.beta}
        for analysis, variations in (("ablations", ABLATIONS), ("beta", sweep)):
            for name, changes in variations.items() if analysis in analyses else ():
                changed = self.changes | changes
                yield replace(self, changes=changed, analysis=analysis, variation=name)


def choose(methods: Sequence[str | Method] | None, level: Level, changes: Changes) -> list[Variant]:
    """Choose the rows of a study.

    Args:
        methods: Names or `Method`s, or None for all that suit the data.
        level: Whether nodes or graphs are classified.
        changes: The settings that replace every method's own.

    Returns:
        A row for each method, without the analyses' variations.
    """
    suited = (method for method in all_methods().values() if level.kind in method.kinds)
    known = {row.label: row for m in suited for row in _rows(m, level, changes)}
    chosen: dict[str, Variant] = {}
    for method in known if methods is None else methods:
        if isinstance(method, str) and method in known:
            row = known[method]
        else:
            if not isinstance(method, Method):
                check_choice("`methods=`", method, known | all_methods())
            row = _rows(find_method(method), level, changes)[0]  # refuses the wrong kind
        if row.method is not chosen.setdefault(row.label, known.get(row.label, row)).method:
            raise InputError(f"Two different methods are named {row.label!r}. Rename one.")
    if not chosen:
        raise InputError("`methods=` is empty, and a study needs one or more methods.")
    suffix = ", ".join(f"{name}={value}" for name, value in sorted(deciding(changes).items()))
    return [
        replace(row, label=f"{name} ({suffix})" if suffix else name) for name, row in chosen.items()
    ]


def _rows(method: Method, level: Level, changes: Changes) -> list[Variant]:
    """A method without settings of its own has a row for each recipe, `auto` first."""
    method.check_takes(level)
    if method.settings:
        TougdaSettings.checked(method.settings)
        return [Variant(method.name, method, None, changes)]
    return [
        Variant(method.name + f"-{recipe}" * (recipe != "auto"), method, recipe, changes)
        for recipe in RECIPES
    ]
