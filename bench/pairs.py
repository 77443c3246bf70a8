"""Every pair that accuracy is measured on, by group and family."""

import csv
import itertools
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.other_pairs import OTHER_PAIRS
from bench.scenarios import SCENARIOS, with_noise_edges
from tougda_fast import load_pair
from tougda_fast.data import SUITES

# Drawn at random before the default recipe was designed, and first run once it was fixed.
SET_ASIDE = "election-winner", "enzymes", "twitch-partner", "webkb"
_SETS = "mutagenicity", "letter", "nci"


class Pair(NamedTuple):
    group: str
    family: str
    name: str
    load: Callable
    metric: str = "accuracy"
    of_nodes: bool = True


def _suites():
    for suite, names in SUITES.items():
        for pair in itertools.permutations(names, 2):
            load = partial(load_pair, *pair)
            yield Pair("suites", suite, " to ".join(pair), load, of_nodes=suite not in _SETS)


def _wild():
    """Those of `wild/pairs.tsv` under TOUGDA_DATA, if it is there: see docs/accuracy.md."""
    index = Path(os.environ.get("TOUGDA_DATA", "")) / "wild" / "pairs.tsv"
    lines = index.read_text("utf-8").splitlines() if index.exists() else []
    for row in csv.DictReader(lines, delimiter="\t"):
        if row["task"] in ("nodes", "graphs"):
            paths = [index.parent / row[role] for role in ("source", "target")]
            name = " to ".join(path.name.partition(".")[0] for path in paths)
            load = partial(load_pair, *paths)
            yield Pair("wild", row["family"], name, load, row["metric"], row["task"] == "nodes")


def _with_random_edges(*names):
    source, target = load_pair(*names)
    return source, with_noise_edges(target, 0.5)[0]


def all_pairs():
    """The groups are `suites`, `wild`, `generated`, `other` and `noisy`."""
    pairs = [*_suites(), *_wild()]
    for group, loaders in (("generated", SCENARIOS), ("other", OTHER_PAIRS)):
        pairs += [Pair(group, group, name, load) for name, load in loaders.items()]
    for names in itertools.permutations(SUITES["cdne"], 2):
        load = partial(_with_random_edges, *names)
        pairs.append(Pair("noisy", "cdne with random edges", " to ".join(names), load))
    return pairs
