"""A run's `report.html`: what one fit did, and how far to trust it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.estimator import TOUGDA
from tougda_fast.evaluation.scores import readable
from tougda_fast.nn.encoder import GIBEncoder
from tougda_fast.preprocessing.gates import EdgeGates
from tougda_fast.reports import embeddings
from tougda_fast.reports.charts import Histogram, Lines, Panels
from tougda_fast.reports.page import render
from tougda_fast.reports.versions import versions
from tougda_fast.targets.classification import Truth

_LISTED_EDGES = 8
_MATRIX_CLASSES = 25
_CONFIDENCE_THRESHOLDS = 0.99, 0.95, 0.9, 0.8, 0.7, 0.6


def run_report(
    model: TOUGDA,
    source_only: TOUGDA,
    source: Domain,
    target: Domain,
    probabilities: Array,
    result: dict[str, Any],
    reword: Callable[[str], str] = str,
) -> str:
    """Make the report of one fit.

    Args:
        model: The fitted model.
        source_only: The same model, fitted without adaptation.
        source, target: Their domains. If the target has labels, the page shows scores.
        probabilities: The model's `[samples, classes]` prediction for the target.
        result: What `tougda train --json` prints.
        reword: Applied to each note on the data. The command line names its flags with it.

    Returns:
        A self-contained HTML page.
    """
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    classes = model.classes_
    notes = {
        "Source": [source.describe(), *source.notes],
        "Target": [target.describe(), *target.notes],
        "Both": model.model_.preprocessor.notes,
    }
    return render(
        "run_report.html",
        model=model,
        source=source,
        target=target,
        classes=classes,
        runs=len(result["runs"]),
        result=readable(result | {"mean_confidence": float(confidence.mean())}),
        confusion=None if target.y is None else _confusion(classes, target, probabilities),
        notes={about: [*map(reword, lines)] for about, lines in notes.items() if lines},
        members=sorted(model.members_.items(), key=lambda member: -member[1]),
        proportions=_class_proportions(classes, source, predicted),
        histogram=Histogram(confidence, 1 / len(classes), 1),
        confident={least: int((confidence >= least).sum()) for least in _CONFIDENCE_THRESHOLDS},
        embeddings=_embeddings(model, source_only, source, target),
        gates=_gates(model, target, predicted),
        phases=_phases(model.history_),
        losses=_losses(model.history_),
        settings=asdict(model.settings_),
        versions=versions(),
    )


class _Confusion(NamedTuple):
    names: list[str]  # of the largest classes
    counts: list[list[int]]  # true by predicted
    is_whole: bool
    labelled: int


def _confusion(classes: Array, target: Domain, probabilities: Array) -> _Confusion:
    truth = Truth(target, classes)
    sizes = np.bincount(truth.numbers, minlength=len(truth.names))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MATRIX_CLASSES])
    predicted = truth.predicted(probabilities)
    rows = [np.bincount(predicted[truth.numbers == k], minlength=len(sizes))[shown] for k in shown]
    names = [truth.names[k] for k in shown]
    return _Confusion(names, np.stack(rows).tolist(), len(shown) == len(sizes), len(predicted))


def _class_proportions(classes: Array, source: Domain, predicted: Array) -> Array:
    """`[classes, 2]`: among the source's labels, and among the target's predictions."""
    assert source.y is not None
    numbers = classes.searchsorted(source.y[source.labelled]), predicted
    return np.stack([np.bincount(n, minlength=len(classes)) / len(n) for n in numbers], axis=1)


class _Embeddings(NamedTuple):
    by_domain: Panels
    by_class: Panels
    sizes: list[int]  # the source's and the target's samples


def _embeddings(model: TOUGDA, source_only: TOUGDA, source: Domain, target: Domain) -> _Embeddings:
    before, after = (
        embeddings.sample(fitted, source, target, predicted=True).projected()
        for fitted in (source_only, model)
    )

    def captioned(colouring: str) -> dict[str, embeddings.Sample]:
        return {f"Before: source-only, by {colouring}": before, f"After, by {colouring}": after}

    return _Embeddings(
        embeddings.by_domain(captioned("domain")),
        embeddings.by_class(captioned("class"), model.classes_.astype(str).tolist()),
        np.bincount(after.in_target).tolist(),
    )


class _Edge(NamedTuple):
    samples: list[tuple[int, object]]  # the predicted class and id of both ends, or of its graph
    nodes: list[int]  # in a set of graphs, the ends' numbers within their graph
    keep_probability: float


class _Gates(NamedTuple):
    mean: float
    act_before_smoothing: bool  # besides those in the network's layers
    most_kept: list[_Edge]
    least_kept: list[_Edge]


def _gates(model: TOUGDA, target: Domain, predicted: Array) -> _Gates | str:
    """The target's edges with the highest and the lowest gates, or why there are none."""
    if not model.settings_.gates or not isinstance(model.network_.encoder, GIBEncoder):
        return "Gates are off."
    edge_index = target.edge_index.numpy()
    gated = np.flatnonzero(edge_index[0] != edge_index[1])  # a self loop is never dropped
    if not len(gated):
        return "The target has no edges to gate."
    kept = model.keep_probability(target).mean(axis=0)

    def described(edge: int) -> _Edge:
        samples, nodes = edge_index[:, edge], []
        if target.ptr is not None:
            ptr = target.ptr.numpy()
            samples = ptr.searchsorted(samples[:1], side="right") - 1
            nodes = (edge_index[:, edge] - ptr[samples]).tolist()
        return _Edge([(predicted[k], target.ids[k]) for k in samples.tolist()], nodes, kept[edge])

    most, least = (gated[_lowest(sign * kept[gated], _LISTED_EDGES)] for sign in (-1, 1))
    early = any(isinstance(t, EdgeGates) for t in model.model_.preprocessor.transforms["target"])
    return _Gates(kept[gated].mean(), early, [*map(described, most)], [*map(described, least)])


def _lowest(values: Array, count: int) -> Array:
    """The indices of the lowest values, in order, without sorting the rest."""
    chosen = np.argpartition(values, min(count, len(values)) - 1)[:count]
    return chosen[np.argsort(values[chosen])]


def _phases(history: list[dict[str, Any]]) -> dict[str, list[int]]:
    """Each phase's epochs, counted through the whole fit."""
    phases = defaultdict(list)
    for number, epoch in enumerate(history, 1):
        phases[epoch["phase"]].append(number)
    return phases


def _losses(history: list[dict[str, Any]]) -> Panels:
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for number, epoch in enumerate(history, 1):
        for name, value in epoch["losses"].items():
            curves[name][number] = value
    return Panels({name: Lines([curve]) for name, curve in curves.items()}, columns=4, height=135)
