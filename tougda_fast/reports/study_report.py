"""A study's `report.html`: the paper's tables and figures."""

import numpy as np

from tougda_fast.data import Domain
from tougda_fast.reports import figures
from tougda_fast.reports.embeddings import domain_legend
from tougda_fast.reports.page import Html, captioned, facts, grid, page, section, table, tag
from tougda_fast.study.folder import Record, StudyFolder, row_of
from tougda_fast.study.tables import Pair, Results, Row, Table

_MOST_CURVES = 6  # in one chart


def study_report(
    results: Results, folder: StudyFolder, domains: dict[str, Domain], failures: list[Record]
) -> str:
    tables = results.tables()
    parts = [
        _failures(failures),
        *(section(shown.title, shown.note, _numbers(shown)) for shown in tables["methods"]),
        _ablations(results, tables["ablations"]),
        _curves(results),
        _sweep(results, tables["beta"]),
        _embeddings(results, folder),
        _provenance(results, domains),
    ]
    return page(
        f"Study of {', '.join(folder.domains)}",
        f"{len(results.records):,} runs. Target labels chose no epoch, setting or model.",
        *filter(None, parts),
    )


def _numbers(shown: Table) -> Html:
    return table(shown.header, shown.rows, "plain.numbers")


def _failures(failures: list[Record]) -> Html | None:
    if not failures:
        return None
    rows = (
        [" ".join(row_of(f)), f"{f['source']} → {f['target']}", f["seed"], f["error"]]
        for f in failures
    )
    guide = "These are in no table. Repeating the command tries them again."
    return section("Failed runs", guide, table(["Method", "Pair", "Seed", "Error"], rows))


def _ablations(results: Results, tables: list[Table]) -> Html | None:
    parts = []
    for shown, rows in zip(tables, results.variations("ablations").values(), strict=True):
        paired = results.paired(rows)
        cells = (paired.cell(row, paired.pairs, "accuracy") for row in rows.values())
        bars = [
            figures.share_bar(0 if k else 1, cell.mean, 1) if cell.values else ""
            for k, cell in enumerate(cells)
        ]
        lines = ([*line, bar] for line, bar in zip(shown.rows, bars, strict=True))
        parts.append(captioned(shown.title, table([*shown.header, ""], lines, "plain.numbers")))
    return section("Ablations", tables[0].note, grid(*parts, columns=1)) if parts else None


def _mean_curve(results: Results, row: Row, pair: Pair) -> dict[int, float]:
    curves = [record["curve"] for record in results.runs(row, pair)]
    return {k: 100 * float(np.mean(at)) for k, at in enumerate(zip(*curves, strict=False), 1)}


def _curves(results: Results) -> Html | None:
    if not results.methods:
        return None
    parts, count = [], -(-len(results.methods) // _MOST_CURVES)
    for numbers in np.array_split(range(len(results.methods)), count):
        rows, charts = [results.methods[k] for k in numbers], []
        for pair in results.pairs:
            if any(curves := [_mean_curve(results, row, pair) for row in rows]):
                size = (480, 220) if len(results.pairs) <= 2 else (310, 170)
                chart = figures.lines(*curves, width=size[0], height=size[1])
                charts.append(captioned(" → ".join(pair), chart))
        columns = 2 if len(results.pairs) <= 2 else 3
        parts += [grid(*charts, columns=columns), figures.legend(enumerate(r[0] for r in rows))]
    return section(
        "Accuracy over training",
        "Target accuracy in percent after each epoch, averaged over seeds. Epochs are counted "
        "through all of a method's phases. TO-UGDA's classifier is untrained in pre-training. "
        "Under the paper recipe, its curve dips where the student takes over from the teacher.",
        *parts,
    )


def _sweep(results: Results, tables: list[Table]) -> Html | None:
    parts = []
    for shown, rows in zip(tables, results.variations("beta").values(), strict=True):
        paired = results.paired(rows)
        curves = [
            {
                float(beta): 100 * cell.mean
                for beta, row in rows.items()
                if (cell := paired.cell(row, [pair], "accuracy")).values
            }
            for pair in paired.pairs
        ]
        if not any(curves):
            continue
        chart = figures.lines(*curves, width=990, height=240)
        legend = figures.legend(enumerate(map(" → ".join, paired.pairs)))
        parts.append(captioned(shown.title, chart, legend, _numbers(shown)))
    title = "Weight of the bottleneck"
    return section(title, tables[0].note, grid(*parts, columns=1)) if parts else None


def _embeddings(results: Results, folder: StudyFolder) -> Html | None:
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
        return None
    pair, samples = max(found.items(), key=lambda item: len(item[1]))
    classes = sorted({label for sample in samples.values() for label in sample.labels.tolist()})
    columns = 2 if len(samples) <= 2 else 3
    return section(
        "Embeddings",
        f"t-SNE of the same samples of {' → '.join(pair)} under each method, with seed 0: first by "
        "true class, then by domain. Domains that are aligned mix within each cluster.",
        grid(*(captioned(n, s.by_class(classes)) for n, s in samples.items()), columns=columns),
        figures.legend(enumerate(classes)),
        grid(*(captioned(n, s.by_domain()) for n, s in samples.items()), columns=columns),
        domain_legend(),
    )


def _provenance(results: Results, domains: dict[str, Domain]) -> Html:
    used: dict[str, set[str]] = {}
    for record in results.records:
        hardware = {name: record[name] for name in ("backend", "device", "threads")}
        for name, value in (record["versions"] | hardware).items():
            used.setdefault(name, set()).add(str(value))
    return section(
        "Data and versions",
        "Each run's record, in the folder runs, holds every setting that it used.",
        facts({name: ", ".join(sorted(values)) for name, values in used.items()}),
        tag("ul", *(tag("li", domain.describe()) for domain in domains.values())),
    )
