"""How well predictions match a target's labels."""

import statistics
from typing import Any

import numpy as np

from tougda_fast.data import Domain, official_score, overlap_mask
from tougda_fast.data.arrays import Array
from tougda_fast.data.labels import spelled_as
from tougda_fast.errors import InputError


class Truth:
    """A target's labels as numbers: the model's classes first, then any that only the target has.

    Labels are matched by meaning, so that 1 in one domain is "1" or True in the other.
    """

    def __init__(self, target: Domain, classes: Array) -> None:
        assert target.y is not None
        values, places = np.unique(target.y[target.labelled], return_inverse=True)
        texts, self.labelled = spelled_as(classes, values), target.labelled
        self.names: list[str] = list(dict.fromkeys([*classes.astype(str).tolist(), *texts]))
        self.numbers = np.array([self.names.index(text) for text in texts])[places]

    def predicted(self, probabilities: Array) -> Array:
        """Of the labelled samples."""
        return probabilities.argmax(axis=1)[self.labelled]


def shared_graphs(source: Domain, target: Domain) -> Array:
    """Which of the target's samples the source holds too."""
    try:
        return overlap_mask(source, target)
    except InputError:  # graphs with different columns are different graphs
        return np.zeros(target.num_samples, bool)


def score(
    target: Domain, probabilities: Array, classes: Array, shared: Array | None = None
) -> dict[str, float | None]:
    """Accuracy and macro-F1, None without labels; ROC-AUC for two classes; OGB's own figures.

    If some samples are `shared` with the source, also the accuracy on the rest.
    """
    if target.y is None:
        return {"accuracy": None, "macro_f1": None}
    from sklearn import metrics

    known = Truth(target, classes)
    truth, predicted = known.numbers, known.predicted(probabilities)
    scores: dict[str, float | None] = {
        "accuracy": float(np.mean(truth == predicted)),
        "macro_f1": float(metrics.f1_score(truth, predicted, average="macro")),
    }
    if len(classes) == 2 and np.unique(truth).tolist() == [0, 1]:
        scores["roc_auc"] = float(metrics.roc_auc_score(truth, probabilities[target.labelled, 1]))
    if shared is not None and shared.any():
        right = (truth == predicted)[~shared[target.labelled]]
        scores["accuracy_without_overlap"] = float(right.mean()) if len(right) else None
    official = official_score(target, probabilities, classes)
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
    """The mean of each figure of the runs."""
    return {
        name: None if value is None else statistics.fmean(run[name] for run in runs)
        for name, value in runs[0].items()
        if name != "seed"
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
