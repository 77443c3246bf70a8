"""The paper's Figs. 3 to 6, from a study's records."""

import math

import numpy as np

from tougda_fast.reports import embeddings
from tougda_fast.reports.charts import Bars, Lines, Panels
from tougda_fast.reports.study_report import Analysis
from tougda_fast.study.folder import StudyFolder
from tougda_fast.study.tables import Pair, Results, Row, pair_name

_MOST_CURVES = 6  # in one chart
_ACCURACY = "Target accuracy (%)"


def ablations(results: Results) -> list[Analysis]:
    """Fig. 3: the mean accuracy of each ablation, for each method that has any."""
    analyses, variations = [], results.variations("ablations").values()
    for table, rows in zip(results.tables()["ablations"], variations, strict=True):
        paired = results.paired(rows)
        cells = {name: paired.cell(row, paired.pairs, "accuracy") for name, row in rows.items()}
        cells = {name: cell for name, cell in cells.items() if cell.values}
        means = [100 * cell.mean for cell in cells.values()]
        spreads = [100 * (cell.spread or 0) for cell in cells.values()]
        charts = {table.title: Bars(list(cells), means, spreads)}
        analyses.append(Analysis(table, Panels(charts, columns=1, x_label=_ACCURACY)))
    return analyses


def accuracy_curves(results: Results) -> list[Panels]:
    """Fig. 4: accuracy by epoch, with a chart for each pair and a figure for every few methods."""
    if not results.methods:
        return []
    figures, count = [], math.ceil(len(results.methods) / _MOST_CURVES)
    columns, height = (2, 220) if len(results.pairs) <= 2 else (3, 170)
    for numbers in np.array_split(range(len(results.methods)), count):
        rows = [results.methods[number] for number in numbers]
        charts = {
            pair_name(pair): Lines(curves)
            for pair in results.pairs
            if any(curves := [_mean_curve(results, row, pair) for row in rows])
        }
        legend = list(enumerate(label for label, _ in rows))
        if charts:
            figures.append(Panels(charts, legend, columns, height, "Epoch", _ACCURACY))
    return figures


def _mean_curve(results: Results, row: Row, pair: Pair) -> dict[int, float]:
    by_epoch = zip(*(record["curve"] for record in results.runs(row, pair)), strict=False)
    return {epoch: 100 * float(np.mean(seeds)) for epoch, seeds in enumerate(by_epoch, 1)}


def beta_sweeps(results: Results) -> list[Analysis]:
    """Fig. 5: accuracy by beta, with a line for each pair, for each method that has a sweep."""
    analyses, variations = [], results.variations("beta").values()
    for table, rows in zip(results.tables()["beta"], variations, strict=True):
        paired = results.paired(rows)
        curves = [
            {
                float(beta): 100 * cell.mean
                for beta, row in rows.items()
                if (cell := paired.cell(row, [pair], "accuracy")).values
            }
            for pair in paired.pairs
        ]
        if any(curves):
            legend = list(enumerate(map(pair_name, paired.pairs)))
            figure = Panels({table.title: Lines(curves)}, legend, 1, 240, "Beta", _ACCURACY)
            analyses.append(Analysis(table, figure))
    return analyses


def embedding_plots(results: Results, folder: StudyFolder) -> tuple[str, list[Panels]]:
    """Fig. 6, for the pair of which the most methods have a t-SNE.

    Args:
        results: The study's records.
        folder: Where their projected samples lie.

    Returns:
        The pair's name, and its figures by class and by domain. Both are empty without a t-SNE.
    """
    found = {
        pair: {
            row[0]: sample
            for row in results.methods
            for record in results.runs(row, pair)[:1]
            if (sample := folder.sample(record, "tsne"))
        }
        for pair in results.pairs
    }
    if not any(found.values()):
        return "", []
    pair, samples = max(found.items(), key=lambda item: len(item[1]))
    classes = sorted({label for sample in samples.values() for label in sample.labels.tolist()})
    return pair_name(pair), [embeddings.by_class(samples, classes), embeddings.by_domain(samples)]
