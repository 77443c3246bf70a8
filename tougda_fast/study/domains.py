"""The domains of a study: loading them, and naming each."""

import difflib
import itertools
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tougda_fast.data import SUITES, Domain, ReadOptions, as_domain
from tougda_fast.data.arrays import is_instance
from tougda_fast.data.loading import load_pairs, unseen_labels
from tougda_fast.data.text import listed
from tougda_fast.errors import InputError
from tougda_fast.ops.checks import check_choice

# A suite's name; or a list, or a mapping from names, of anything that `TOUGDA.fit` takes.
Domains = str | Iterable[object] | Mapping[str, object]


def load_domains(given: Domains, options: ReadOptions) -> dict[str, Domain]:
    """Read a study's domains, and check that they can be compared.

    Args:
        given: A suite's name, or two or more domains.
        options: How files are read.

    Returns:
        The domains under distinct names.

    Raises:
        InputError: A domain has no labels, is of another kind than the first, or has no class in
            common with another.
    """
    if isinstance(given, str | os.PathLike | Domain) or is_instance(
        given, "torch_geometric.data", "Data"
    ):
        given = [given]
    items = list(given.values() if isinstance(given, Mapping) else given)
    domains = _read(_suite(items) if len(items) < 2 else items, options)
    for domain in domains:
        if domain.y is None:
            raise InputError(
                f"{domain.name} has no labels, and a study needs them in every domain. "
                "To predict an unlabelled target, use `tougda train` or `TOUGDA.fit`."
            )
        if (domain.ptr is None) != (domains[0].ptr is None):
            raise InputError(
                f"Of {domains[0].name} and {domain.name}, one is a single graph and the other a "
                "set of graphs. A study's domains must be of one kind."
            )
    own = isinstance(given, Mapping)
    names = _distinct([*map(str, given)] if own else _shortened([d.name for d in domains]))
    for (name, source), (other, target) in itertools.permutations(
        zip(names, domains, strict=True), 2
    ):
        if len(unseen_labels(source, target)) == len(target.classes):
            raise InputError(
                f"{name} and {other} have no class in common: {listed(source.classes, 3)} against "
                f"{listed(target.classes, 3)}. Give each class one name in every domain."
            )
    return {
        name: d.renamed(name).without_empty_graphs() for name, d in zip(names, domains, strict=True)
    }


def _shortened(given: list[str]) -> list[str]:
    """A path is known by as few of its last parts as will do, so that the files may move."""
    paths = [Path(name).absolute().parts if os.path.exists(name) else (name,) for name in given]
    count = 1
    while len({parts[-count:] for parts in paths}) < len(set(paths)):
        count += 1
    return ["/".join(parts[-count:]) for parts in paths]


def _distinct(names: list[str]) -> list[str]:
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} #{k}" for k, name in enumerate(names, 1)]


def find_target(given: object, names: list[str]) -> str:
    """Find the domain that the user means as a target.

    Args:
        given: Its name or its path.
        names: The names of the study's domains.

    Returns:
        One of `names`.
    """
    name = str(given)
    if name not in names and os.path.exists(name):
        name = next((n for n in names if Path(name).absolute().as_posix().endswith(f"/{n}")), name)
    check_choice("`targets=`", name, names)
    return name


def _suite(items: Sequence[object]) -> tuple[str, ...]:
    name = str(items[0]).lower() if items else ""
    if name not in SUITES:
        hint = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(name, SUITES, 1))
        raise InputError(f"A study needs two or more domains, or one of {', '.join(SUITES)}.{hint}")
    return SUITES[name]


def _read(items: Sequence[Any], options: ReadOptions) -> list[Domain]:
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return [as_domain(item, options) for item in items]
    # Two at a time, because a benchmark's partner settles which one its name means.
    pairs = zip(items[::2], [*items[1::2], items[0]], strict=False)
    return [domain for pair in load_pairs(pairs, options) for domain in pair][: len(items)]
