"""What a study compares: methods, and the paper's variations of TO-UGDA."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tougda_fast import __version__
from tougda_fast.baselines import METHODS, find_method, users_code
from tougda_fast.errors import InputError
from tougda_fast.ops.checks import check_choice
from tougda_fast.tougda.recipes import RECIPES
from tougda_fast.training.checkpoint import non_defaults
from tougda_fast.training.method import Method
from tougda_fast.training.settings import Settings, deciding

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
    preset: dict[str, Any]  # the method's own settings, or the recipe's
    changes: dict[str, Any]
    analysis: str = ""
    variation: str = ""

    @property
    def asked(self) -> Settings:
        """The settings before a recipe has seen the data."""
        return Settings(**self.preset | self.changes)

    def definition(self, hardware: Sequence[str]) -> str:
        """A digest of all that decides this row's runs, but for the data and the seed."""
        parts = (
            self.method.name,
            self.recipe,
            *map(deciding, (non_defaults(self.asked), self.changes)),
        )
        text = json.dumps([*parts, users_code(self.method), __version__, *hardware], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def varied(self, analyses: Sequence[str]) -> Iterator["Variant"]:
        """The further rows that these analyses need. Only TO-UGDA has any."""
        if self.method is not METHODS["tougda"]:
            return
        sweep = {f"beta={beta:g}": {"beta": beta} for beta in BETAS if beta != self.asked.beta}
        for analysis, variations in (("ablations", ABLATIONS), ("beta", sweep)):
            for name, changes in variations.items() if analysis in analyses else ():
                changed = self.changes | changes
                yield replace(self, changes=changed, analysis=analysis, variation=name)


def choose(
    methods: Sequence[str | Method] | None, whole_graphs: bool, changes: dict[str, Any]
) -> list[Variant]:
    """Choose the rows of a study.

    Args:
        methods: Names or `Method`s, or None for all that suit the data.
        whole_graphs: Whether the domains are sets of graphs.
        changes: The settings that replace every method's own.

    Returns:
        A row for each method, without the analyses' variations.
    """
    kind = "sets" if whole_graphs else "networks"
    suited = (method for method in METHODS.values() if kind in method.kinds)
    known = {row.label: row for m in suited for row in _rows(m, whole_graphs, changes)}
    chosen: dict[str, Variant] = {}
    for method in known if methods is None else methods:
        if isinstance(method, str) and method in known:
            row = known[method]
        else:
            if not isinstance(method, Method):
                check_choice("`methods=`", method, known | METHODS)
            row = _rows(find_method(method), whole_graphs, changes)[0]  # refuses the wrong kind
        if row.method is not chosen.setdefault(row.label, known.get(row.label, row)).method:
            raise InputError(f"Two different methods are named {row.label!r}. Rename one.")
    if not chosen:
        raise InputError("`methods=` is empty, and a study needs one or more methods.")
    suffix = ", ".join(f"{name}={value}" for name, value in sorted(deciding(changes).items()))
    return [
        replace(row, label=f"{name} ({suffix})" if suffix else name) for name, row in chosen.items()
    ]


def _rows(method: Method, whole_graphs: bool, changes: dict[str, Any]) -> list[Variant]:
    """A method without settings of its own has a row for each recipe, `auto` first."""
    if own := method.settings_for(whole_graphs):
        return [Variant(method.name, method, None, dict(own), changes)]
    return [
        Variant(method.name + f"-{recipe}" * (recipe != "auto"), method, recipe, preset, changes)
        for recipe, preset in RECIPES.items()
    ]
