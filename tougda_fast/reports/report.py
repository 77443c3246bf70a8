"""`report.html`: what one fit did, and how far to trust it."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array, owners
from tougda_fast.estimator import TOUGDA
from tougda_fast.evaluation.scores import Truth, readable
from tougda_fast.nn.encoder import GIBEncoder
from tougda_fast.reports import embeddings, figures
from tougda_fast.reports.page import Html, captioned, facts, grid, page, section, table, tag, tile
from tougda_fast.study.trial import versions

_EDGES = 8
_MATRIX_CLASSES = 25

# Each figure of the result: its title, and what it means.
_WITHOUT_LABELS = {
    "held_out_source_accuracy": (
        "Held-out source accuracy",
        "The source-only model, on a fifth of the source's labels that it did not see. "
        "The target is usually harder.",
    ),
    "source_only_agreement": (
        "Agreement with source-only",
        "Target predictions that both models share. The lower it is, the more rests on adaptation.",
    ),
    "mean_confidence": ("Mean confidence", "A shift can put it well above or below the accuracy."),
    "overlap": ("Graphs in both domains", "Target graphs that the source holds too."),
}
_WITH_LABELS = {
    "accuracy": ("Accuracy", ""),
    "macro_f1": ("Macro-F1", ""),
    "roc_auc": ("ROC-AUC", ""),
    "accuracy_without_overlap": ("Accuracy without overlap", "On graphs that the source lacks."),
    "source_only_accuracy": ("Source-only accuracy", "Trained on four fifths of the labels."),
}


def report(
    model: TOUGDA,
    source_only: TOUGDA,
    source: Domain,
    target: Domain,
    probabilities: Array,
    result: dict[str, Any],
) -> str:
    """The page for a fitted `model`, its target `probabilities`, and the command's `result`."""
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    texts = readable(result | {"mean_confidence": float(confidence.mean())})
    subtitle = f"{model.method}, seed {model.seed}."
    if len(result["runs"]) > 1:
        subtitle += (
            f" A score with a spread is the mean of {texts['runs']} runs; the rest is this one."
        )
    return page(
        f"{source.name} → {target.name}",
        subtitle,
        section(
            "Without target labels",
            "The source-only model is a second fit, with the same features and no adaptation.",
            _tiles(_WITHOUT_LABELS, texts),
        ),
        *([] if target.y is None else [_scores(model.classes_, target, probabilities, texts)]),
        _data(model, source, target),
        _shares(model.classes_, source, predicted),
        _confidence(confidence, len(model.classes_)),
        _embeddings(model, source_only, source, target),
        _gates(model, target, predicted),
        _losses(model.history_),
        _settings(model, texts),
    )


def _tiles(wanted: dict[str, tuple[str, str]], texts: dict[str, str]) -> Html:
    tiles = [tile(texts[name], *about) for name, about in wanted.items() if name in texts]
    return grid(*tiles, columns=max(3, len(tiles)))


def _scores(classes: Array, target: Domain, probabilities: Array, texts: dict[str, str]) -> Html:
    truth = Truth(target, classes)
    sizes = np.bincount(truth.numbers, minlength=len(truth.names))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MATRIX_CLASSES])
    predicted = truth.predicted(probabilities)
    rows = [np.bincount(predicted[truth.numbers == k], minlength=len(sizes))[shown] for k in shown]
    caption = "Confusion matrix"
    caption += f" of the {len(shown)} largest classes" * (len(shown) < len(sizes))
    matrix = figures.confusion(np.stack(rows), [truth.names[k] for k in shown])
    return section(
        "Against the target's labels",
        f"{len(predicted):,} of {target.num_samples:,} have a label. Training saw none of them.",
        _tiles(_WITH_LABELS, texts),
        grid(captioned(caption, matrix), columns=1),
    )


def _data(model: TOUGDA, source: Domain, target: Domain) -> Html:
    notes = {
        "Source": [source.describe(), *source.notes],
        "Target": [target.describe(), *target.notes],
        "Both": model.model_.coding_notes,
    }
    lists = (
        captioned(role, tag("ul", *(tag("li", note) for note in lines)))
        for role, lines in notes.items()
        if lines
    )
    return section("Data", "What was read, and how each column was treated.", grid(*lists))


def _shares(classes: Array, source: Domain, predicted: Array) -> Html:
    assert source.y is not None
    numbers = classes.searchsorted(source.y[source.labelled]), predicted
    shares = np.stack([np.bincount(n, minlength=len(classes)) / len(n) for n in numbers], axis=1)
    rows = (
        [figures.key(k, name), *(figures.share_bar(k, share, shares.max()) for share in shares[k])]
        for k, name in enumerate(classes)
    )
    return section(
        "Class shares",
        "A class that shrinks or swells against what you know of the target is a warning.",
        table(["class", "source, labelled", "target, predicted"], rows),
    )


def _confidence(confidence: Array, classes: int) -> Html:
    rows = (
        [
            f"{least:g}",
            f"{(confidence >= least).sum():,}",
            f"{100 * (confidence >= least).mean():.1f} %",
        ]
        for least in (0.99, 0.95, 0.9, 0.8, 0.7, 0.6)
    )
    histogram = figures.histogram(confidence, 1 / classes, 1)
    return section(
        "Confidence",
        "The probability of each predicted class. Check the least confident predictions first.",
        grid(
            captioned("Percent of the target, by confidence", histogram),
            table(["confidence of at least", "predictions", "share"], rows),
        ),
    )


def _embeddings(model: TOUGDA, source_only: TOUGDA, source: Domain, target: Domain) -> Html:
    classes, by_domain, by_class = model.classes_.astype(str).tolist(), [], []
    for title, fitted in (("Before: source-only", source_only), ("After", model)):
        sample = embeddings.sample(fitted, source, target, predicted=True).flattened()
        by_domain.append(captioned(f"{title}, by domain", sample.by_domain()))
        by_class.append(captioned(f"{title}, by class", sample.by_class(classes)))
    known, unknown = np.bincount(sample.in_target)
    return section(
        "Embeddings before and after adaptation",
        f"t-SNE of {known} source and {unknown} target samples. Domains that are aligned "
        "mix within each cluster. Classes are the source's labels and the target's predictions.",
        grid(*by_domain),
        embeddings.domain_legend(),
        grid(*by_class),
        figures.legend(enumerate(classes)),
    )


def _lowest(values: Array, count: int) -> Array:
    """The places of the lowest values, in order, without sorting the rest."""
    chosen = np.argpartition(values, min(count, len(values)) - 1)[:count]
    return chosen[np.argsort(values[chosen])]


def _gates(model: TOUGDA, target: Domain, predicted: Array) -> Html:
    title, (senders, receivers) = "Edges kept and dropped", target.edge_index.numpy()
    gated = np.flatnonzero(senders != receivers)  # a self loop is never dropped
    has_gates = model.settings_.gates and isinstance(model.network_.encoder, GIBEncoder)
    if not has_gates or not len(gated):
        reason = "The target has no edges to gate." if has_gates else "Gates are off."
        return section(title, reason)
    kept = model.keep_probability(target).mean(axis=0)
    most, least = (gated[_lowest(sign * kept[gated], _EDGES)] for sign in (-1, 1))
    ptr = np.arange(target.num_nodes + 1) if target.ptr is None else target.ptr.numpy()
    sample = owners(ptr)

    def named(node: int) -> Html:
        return figures.key(predicted[sample[node]], target.ids[sample[node]])

    def row(edge: int) -> list[object]:
        ends = senders[edge], receivers[edge]
        if target.ptr is None:
            return [*map(named, ends), f"{kept[edge]:.3f}"]
        return [named(ends[0]), *(end - ptr[sample[end]] for end in ends), f"{kept[edge]:.3f}"]

    header = ["from", "to"] if target.ptr is None else ["graph", "from node", "to node"]
    return section(
        title,
        "The chance that the gates keep a target edge, averaged over the layers; over all edges it "
        f"is {kept[gated].mean():.3f}. Each direction has a gate. Colours are predicted classes."
        + " A graph's nodes are counted from 0."
        * (target.ptr is not None),
        grid(
            captioned("Kept most", table([*header, "kept"], map(row, most))),
            captioned("Dropped most", table([*header, "kept"], map(row, least))),
        ),
    )


def _losses(history: list[dict[str, Any]]) -> Html:
    phases: dict[str, list[int]] = defaultdict(list)
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for number, epoch in enumerate(history, 1):
        phases[epoch["phase"]].append(number)
        for name, value in epoch["losses"].items():
            curves[name][number] = value
    spans = "; ".join(f"{name} {epochs[0]} to {epochs[-1]}" for name, epochs in phases.items())
    charts = (captioned(name, figures.lines(curve)) for name, curve in curves.items())
    guide = f"Each term before its weight, by epoch: {spans}."
    return section("Losses", guide, grid(*charts, columns=4))


def _settings(model: TOUGDA, texts: dict[str, str]) -> Html:
    shown = "method", "recipe", "kept_seed", "runs", "backend", "device", "fit_seconds"
    run = {name: texts[name] for name in shown if name in texts}
    return section(
        "Settings and versions",
        "Every setting, as the fit used it.",
        captioned("Run", facts({**run})),
        captioned("Settings", facts(asdict(model.settings_))),
        captioned("Versions", facts({**versions()})),
    )
