"""How well predictions match a target's labels."""

import statistics
from dataclasses import replace
from typing import Any

import numpy as np

from tougda_fast.data import Domain, official_score, overlap_mask
from tougda_fast.data.arrays import Array
from tougda_fast.errors import InputError
from tougda_fast.targets import TargetType
from tougda_fast.targets.classification import Truth


def shared_graphs(source: Domain, target: Domain) -> Array:
    """Which of the target's samples the source holds too."""
    try:
        return overlap_mask(source, target)
    except InputError:  # graphs with different columns are different graphs
        return np.zeros(target.num_samples, bool)


def score(
    target: Domain, probabilities: Array, target_type: TargetType, shared: Array | None = None
) -> dict[str, float | None]:
    """Score predictions against a domain's labels.

    Args:
        target: the domain that was predicted.
        probabilities: `[samples, classes]`.
        target_type: the model's.
        shared: `[samples]`, which of them the source holds too.

    Returns:
        The target type's scores, which are None without labels; OGB's own, for its data sets; and
        if any sample is shared, the main score on the rest.
    """
    if target.y is None:
        return {"accuracy": None, "macro_f1": None}
    scores: dict[str, float | None] = {**target_type.scores(target, probabilities)}
    if shared is not None and shared.any():
        rest = replace(target, labelled=target.labelled & ~shared)
        name = target_type.main_score
        without = None if rest.y is None else target_type.scores(rest, probabilities)[name]
        scores[f"{name}_without_overlap"] = without
    official = official_score(target, probabilities, target_type.classes)
    return scores | {f"ogb_{name}": value for name, value in official.items()}


def calibration(truth: Truth, probabilities: Array, bins: int = 15) -> dict[str, Any]:
    """The expected calibration error, and the accuracy in each third, from the least sure."""
    confidence = probabilities.max(axis=1)[truth.labelled]
    right = truth.predicted(probabilities) == truth.numbers
    place = np.minimum((confidence * bins).astype(int), bins - 1)
    thirds = np.array_split(right[np.argsort(confidence, kind="stable")], 3)
    return {
        "error": float(np.abs(np.bincount(place, confidence - right)).sum() / len(right)),
        "thirds": [float(part.mean()) for part in thirds if len(part)],
    }


def mean_over(runs: list[dict[str, Any]]) -> dict[str, float | None]:
    """The mean of each figure that all the runs have. An earlier release recorded fewer."""
    return {
        name: None if value is None else statistics.fmean(run[name] for run in runs)
        for name, value in runs[0].items()
        if name != "seed" and all(name in run for run in runs)
    }


def readable(result: dict[str, Any]) -> dict[str, str]:
    """A command's result as text: scores in percent, with their spread over any runs."""
    runs, texts = result.get("runs", []), {}
    for name, value in result.items():
        if isinstance(value, float):
            factor, unit = (1, "") if name.endswith("seconds") else (100, " %")
            values = [factor * run[name] for run in runs if name in run]
            spread = f" +/- {statistics.stdev(values):.1f}" if len(values) > 1 else ""
            texts[name] = f"{factor * value:.1f}{spread}{unit}"
        elif value is not None:
            texts[name] = str(len(runs) if name == "runs" else value)
    return texts
