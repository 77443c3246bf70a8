"""Brings the `model.json` of an earlier release to today's form. The file itself never changes.

To change the format, raise `FORMAT_VERSION`, add a step to `migrated`, and add fixtures with
`python -m tests.fixtures.regenerate`. To rename or remove a setting, list it in `RETIRED_SETTINGS`.
"""

import re
from typing import Any

import numpy as np
from torch import Tensor

from tougda_fast.data.formats.vectors import is_vector
from tougda_fast.data.text import natural_key
from tougda_fast.loaders.sizing import CHOSEN
from tougda_fast.settings import Changes

FORMAT_VERSION = 2
Description = dict[str, Any]

# Settings that models may hold but that no longer exist: each one's new name, or None to drop it.
RETIRED_SETTINGS: dict[str, str | None] = {
    "anneal": None,
    "confidence": None,
    "distil": None,
    "edge_contrast": None,
    "label_anchor": None,
    "label_momentum": None,
    "label_temperature": None,
    "match_shares": None,
}

# Format 1 named a transform by its class.
_TRANSFORMS_OF_FORMAT_1 = {
    "CentralityRanks": "centrality-ranks",
    "Centring": "centring",
    "EdgeMeans": "edge-means",
    "EdgeScaling": "edge-scaling",
    "Levelling": "row-normalisation",
    "Neighbours": "neighbour-mean",
    "OneHotDegree": "one-hot-degree",
    "Projection": "projection",
    "Scaling": "scaling",
    "Smoothing": "personalised-pagerank",
    "Subtrees": "weisfeiler-lehman",
    "WeightScaling": "weight-scaling",
}


def migrated(saved: Description, tensors: dict[str, Tensor]) -> Description:
    """The description of a model of any format up to `FORMAT_VERSION`, in that format.

    Raises:
        ValueError: it contradicts itself or the tensors, so it has been damaged.
    """
    if saved["format_version"] == 1:
        _check_format_1(saved, tensors)
        saved = _from_format_1(saved)
    return saved | {key: without_retired(saved[key]) for key in ("arguments", "settings")}


def without_retired(settings: Changes) -> Changes:
    """Saved settings, under today's names and without those that no longer exist."""
    renamed = {RETIRED_SETTINGS.get(name, name): value for name, value in settings.items()}
    return {name: value for name, value in renamed.items() if name is not None}


def _from_format_1(old: Description) -> Description:
    """The tensor `landmarks`, by which format 1 guessed the data's domain, goes unused."""
    kept = "library_version", "weights", "arguments", "user_encoder", "settings"
    return {key: old[key] for key in (*kept, "node_coding", "edge_coding")} | {
        "format_version": 2,
        "target_type": {"name": "classification", "classes": old["classes"]},
        "level": "graphs" if old["shape"]["whole_graphs"] else "nodes",
        "shape": {key: old["shape"][key] for key in ("features", "edge_features")},
        "reading": dict.fromkeys(("source", "target"), _reading_of_format_1(old)),
        "transforms": [
            {"name": _TRANSFORMS_OF_FORMAT_1[step["kind"]], "numbers": step["numbers"]}
            for step in old["transforms"]
        ],
        "chains": {
            "source": [for_source for for_source, _ in old["chain"]],
            "target": [for_target for _, for_target in old["chain"]],
        },
    }


def _reading_of_format_1(old: Description) -> Description:
    """The options under which today's readers give the columns and labels that the model knows.

    Format 1 took vectors and Gephi's edge type for text, and any label for a class.
    """
    text = list(old["reading"]["categorical"])
    for coding in filter(None, (old["node_coding"], old["edge_coding"])):
        for name, levels in coding["categories"]:
            is_gephis = name == "type" and {"directed", "undirected"} & {*levels}
            text += [name] * bool(is_gephis or any(map(is_vector, levels)))
        for start, _, names in (note.partition(": ") for note in coding["notes"]):
            if start == "left out as nearly unique text":
                text += re.sub(r" and [\d,]+ more$", "", names).split(", ")
    numbered = all(isinstance(name, int) and name >= 0 for name in old["classes"])
    return old["reading"] | {"categorical": text, "unlabelled": None if numbered else []}


def _check_format_1(old: Description, tensors: dict[str, Tensor]) -> None:
    """It has no checksum, so this checks what it says twice, and the orders that it always has."""
    classes, settings = np.array(old["classes"]), old["settings"]
    if classes.shape != (old["shape"]["classes"],):
        raise ValueError("its classes do not match its weights")
    if not (classes[:-1] < classes[1:]).all():
        raise ValueError("its classes are out of order")
    for name, value in old["arguments"].items():
        if name not in CHOSEN and settings.get(name, value) != value:
            raise ValueError(f"its setting {name} is not what the fit was given")

    count = len(old["transforms"])
    first_uses = list(dict.fromkeys(number for step in old["chain"] for number in step))
    with_arrays = {int(n.split(".")[0].split()[1]) for n in tensors if n.startswith("transform ")}
    if first_uses != list(range(count)) or max(with_arrays, default=-1) >= count:
        raise ValueError("its transforms are out of order, or one is missing")
    for coding in filter(None, (old["node_coding"], old["edge_coding"])):
        for names in (coding["names"] or [], *(levels for _, levels in coding["categories"])):
            if names != sorted(set(names), key=natural_key):
                raise ValueError("its columns or categories are out of order")
