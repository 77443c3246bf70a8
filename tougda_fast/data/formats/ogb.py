"""The Open Graph Benchmark's raw files, and its evaluators.

The `ogb` package's data set classes prompt on standard input and pickle their cache, so the raw
files are read here and only the evaluators and the molecule featuriser come from the package.
"""

import importlib
import importlib.util
import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from tougda_fast.data.arrays import Array, offsets, to_array
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.folder import Folder
from tougda_fast.data.formats.numbers import check_range, read_numbers, read_rows
from tougda_fast.errors import InputError

SPLITS = ("train", "valid", "test")
MOLECULE_FILES = ("num-node-list", "num-edge-list", "edge", "node-feat", "edge-feat", "graph-label")
ARXIV_FILES = ("edge", "node-feat", "node-label", "node_year")
_ARXIV_YEARS = {"train": "-2017", "valid": "2018", "test": "2019-"}


def require_extra(*packages: str) -> None:
    """Refuse, with the command to install them, if any of these optional packages is missing."""
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise InputError(
                f'this data needs {package}. In a clone of tougda_fast, run: pip install ".[ogb]"'
            )


def import_ogb(module: str) -> ModuleType:
    """Import a part of `ogb` without the version check that it runs over the network."""
    require_extra("ogb")
    if "ogb" not in sys.modules:
        modules: dict[str, Any] = sys.modules
        checker = modules.get("outdated")
        modules["outdated"] = None  # ogb skips the check when this import fails.
        try:
            importlib.import_module("ogb")
        finally:
            del modules["outdated"]
            if checker is not None:
                modules["outdated"] = checker
    return importlib.import_module(f"ogb.{module}")


def read_molecules(folder: Folder, name: str, part: str = "") -> Domain:
    """An `ogbg-mol*` set, or the part of its scaffold split that `part` names."""
    if part and part not in SPLITS:
        raise InputError(f"{name} has the parts train, valid and test, not {part!r}.")
    atoms, bonds, edge, x, codes, labels = (folder.require(f"{f}.csv") for f in MOLECULE_FILES)
    sizes = read_numbers(atoms, columns=1)[:, 0]
    graphs = f"graphs in {atoms.name}"
    counts = read_rows(bonds, np.int64, len(sizes), graphs, 1)[:, 0]
    features = read_rows(x, np.int64, int(sizes.sum()), f"nodes in {atoms.name}")
    ends = read_rows(edge, np.int64, int(counts.sum()), f"edges in {bonds.name}", 2)
    check_range(edge, ends, 0, np.repeat(sizes, counts) - 1, "nodes of this graph")
    bond_codes = read_rows(codes, np.int64, len(ends), f"edges in {edge.name}")
    ptr = offsets(sizes)
    senders, receivers = ends.T + np.repeat(ptr[:-1], counts)
    edges, notes = tidy_edges(senders, receivers, None, Attributes.from_codes(bond_codes))
    y = read_rows(labels, np.float64, len(sizes), graphs, 1)
    domain = Domain(
        **edges, x=Attributes.from_codes(features), y=y, ptr=ptr, name=name, notes=notes
    )
    if not part:
        return domain
    split = folder.require(f"{part}.csv")
    index = read_numbers(split, columns=1)
    check_range(split, index, 0, len(sizes) - 1, "graphs")
    return domain.subset(index[:, 0])


def read_arxiv(folder: Folder, name: str, part: str = "") -> Domain:
    """`ogbn-arxiv`, or the subgraph on the papers of some years, such as `2015-2017` or `2019-`."""
    span = re.fullmatch(r"(\d{4})?(-?)(\d{4})?", _ARXIV_YEARS.get(part, part or "-"))
    if span is None or (span[3] and not span[2]):
        raise InputError(f"{name} takes train, valid, test or years (2015-2017), not {part!r}.")
    edge, features, labels, years = (folder.require(f"{file}.csv") for file in ARXIV_FILES)
    year = read_numbers(years, columns=1)[:, 0]
    nodes = f"nodes in {years.name}"
    ends = read_numbers(edge, columns=2)
    check_range(edge, ends, 0, len(year) - 1, nodes)
    edges, notes = tidy_edges(ends[:, 0], ends[:, 1])
    x = read_rows(features, np.float32, len(year), nodes)
    y = read_rows(labels, np.int64, len(year), nodes, 1)
    last = span[3] if span[2] else span[1]
    chosen = (year >= int(span[1] or 0)) & (year <= int(last or 9999))
    if not chosen.any():
        raise InputError(f"{name} has no papers in {part}, only {year.min()} to {year.max()}.")
    return Domain(**edges, x=x, y=y, name=name, notes=notes).subset(chosen)


def official_score(
    target: Domain, probabilities: Any, classes: Sequence[Any] | Array
) -> dict[str, float]:
    """The figures of OGB's evaluator for [samples, classes] probabilities; none for other data."""
    if target.origin != "ogb" or target.y is None:
        return {}
    truth = target.y[target.labelled]
    scores, labels = to_array(probabilities, "probabilities")[target.labelled], np.asarray(classes)
    if target.ptr is None:
        module, predicted = "nodeproppred", labels[scores.argmax(axis=1)]
    elif len(np.unique(truth)) < 2:
        return {}  # ROC-AUC is undefined.
    else:
        module, predicted = "graphproppred", scores[:, labels.astype(str) == "1"].sum(axis=1)
    # Not by the domain's name, which may be the user's own. Our molecule sets are all scored alike.
    evaluator = import_ogb(module).Evaluator("ogbn-arxiv" if target.ptr is None else "ogbg-molhiv")
    figures = evaluator.eval({"y_true": truth[:, None], "y_pred": predicted[:, None]})
    return {key: float(value) for key, value in figures.items()}
