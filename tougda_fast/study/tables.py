"""Means and spreads over the records of a study."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tougda_fast.methods import all_methods
from tougda_fast.reports.page import Table
from tougda_fast.study.folder import Record, row_of
from tougda_fast.study.variants import ABLATIONS

Pair = tuple[str, str]  # the names of a source and its target
Row = tuple[str, str]  # a method's label, and its variation or ""
_ORACLE = "An oracle picks each run's best epoch by the target's labels, which no user can do."
_SPREAD = "Mean and standard deviation over seeds, in percent."


class Cell(NamedTuple):
    """A cell of a table: one score for each seed. As text, its mean and spread in percent."""

    values: list[float]

    @property
    def mean(self) -> float:
        """The mean over seeds."""
        return statistics.fmean(self.values)

    @property
    def spread(self) -> float | None:
        """The sample standard deviation over seeds, or None for one seed."""
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        if not self.values:
            return "-"
        spread = "" if self.spread is None else f" ± {100 * self.spread:.1f}"
        return f"{100 * self.mean:.1f}{spread}"


def pair_name(pair: Pair) -> str:
    """How tables and figures name a source and its target."""
    return " → ".join(pair)


class Results:
    """Records by row, pair and seed. Baselines come first, then TO-UGDA, then a user's methods.

    Args:
        records: Finished runs.
        domains: The domains' names, which give the pairs their order.

    Attributes:
        pairs: The pairs that have a run.
        rows: One record of each row.
        methods: The rows that are no variation of another.
    """

    def __init__(self, records: Iterable[Record], domains: Sequence[str]) -> None:
        self.records, self._domains = sorted(records, key=_table_order), domains
        self._runs: dict[tuple[Row, Pair], list[Record]] = defaultdict(list)
        for record in self.records:
            self._runs[row_of(record), (record["source"], record["target"])].append(record)
        seen = {pair for _, pair in self._runs}
        self.pairs = [pair for pair in itertools.permutations(domains, 2) if pair in seen]
        self.rows = {row_of(record): record for record in self.records}
        self.methods = [row for row in self.rows if not row[1]]

    def runs(self, row: Row, pair: Pair) -> list[Record]:
        """A row's records on one pair, by seed."""
        return self._runs.get((row, pair), [])

    def cell(self, row: Row, pairs: Sequence[Pair], figure: str) -> Cell:
        """Average a score over pairs, within each seed.

        Args:
            row: The method or its variation.
            pairs: The pairs to average. A seed that lacks any of them is left out.
            figure: The score's name in the records, such as `accuracy`.

        Returns:
            A value for each seed that is left.
        """
        by_seed = defaultdict(list)
        for record in (record for pair in pairs for record in self.runs(row, pair)):
            if (value := record["figures"].get(figure)) is not None:
                by_seed[record["seed"]].append(value)
        return Cell([statistics.fmean(v) for v in by_seed.values() if len(v) == len(pairs)])

    def variations(self, analysis: str) -> dict[str, dict[str, Row]]:
        """Find the rows that an analysis compares.

        Args:
            analysis: `ablations` or `beta`.

        Returns:
            For each method that has the analysis, its rows by name, the unchanged one among them.
        """
        found: dict[str, dict[str, Row]] = {}
        for label in (r["label"] for r in self.rows.values() if r["analysis"] == analysis):
            own = {
                row: record
                for row, record in self.rows.items()
                if row[0] == label and record["analysis"] in ("", analysis)
            }
            if analysis == "beta":
                by_beta = sorted((record["settings"]["beta"], row) for row, record in own.items())
                found[label] = {f"{beta:g}": row for beta, row in by_beta}
            else:
                found[label] = {row[1] or "complete": row for row in own}
        return found

    def paired(self, rows: dict[str, Row]) -> "Results":
        """Only the seeds that all these rows have, or a lucky seed would look like an effect."""
        own = [[r for pair in self.pairs for r in self.runs(row, pair)] for row in rows.values()]
        seeds = set.intersection(*({record["seed"] for record in runs} for runs in own))
        return Results((r for r in self.records if r["seed"] in seeds), self._domains)

    def tables(self) -> dict[str, list[Table]]:
        """Every table, under `methods`, `ablations` or `beta`."""
        methods = {row[0]: row for row in self.methods}
        last = "Scores are those of the last epoch."
        figures = {
            "accuracy": ("Accuracy", f"{last} {_ORACLE}"),
            "oracle_accuracy": ("Oracle accuracy (best epoch)", _ORACLE),
            "macro_f1": ("Macro-F1", last),
            "accuracy_without_overlap": ("Accuracy on graphs that the source lacks", last),
        }
        present = {name for record in self.records for name in record["figures"]}
        tables = {
            "methods": [
                self._table(title, note, "Method", methods, figure)
                for figure, (title, note) in figures.items()
                if figure in present
            ]
        }
        for analysis, title, corner in (
            ("ablations", "Ablations of", "Variant"),
            ("beta", "Sweep of beta for", "Beta"),
        ):
            note = figures["accuracy"][1]
            tables[analysis] = [
                self.paired(rows)._table(f"{title} {label}", note, corner, rows, "accuracy")
                for label, rows in self.variations(analysis).items()
            ]
        return tables

    def _table(
        self, title: str, note: str, corner: str, rows: dict[str, Row], figure: str
    ) -> Table:
        header = [corner, *map(pair_name, self.pairs), "Mean"]
        header += ["Oracle mean", "Fit (s)", "Seeds"] * (figure == "accuracy")
        lines = []
        for name, row in rows.items():
            cells = [self.cell(row, [pair], figure) for pair in self.pairs]
            line = [name, *map(str, cells), str(self.cell(row, self.pairs, figure))]
            if figure == "accuracy":
                seconds = self.cell(row, self.pairs, "fit_seconds")
                seeds = sorted({len(cell.values) for cell in cells})
                line += [
                    str(self.cell(row, self.pairs, "oracle_accuracy")),
                    f"{seconds.mean:.1f}" if seconds.values else "-",
                    str(seeds[0]) + f" to {seeds[-1]}" * (len(seeds) > 1),
                ]
            lines.append(line)
        return Table(title, f"{_SPREAD} {note}", header, lines)

    def flat(self) -> tuple[list[str], list[list[object]]]:
        """A header, and a line for each row on each pair. Scores are from 0 to 1."""
        figures = list(dict.fromkeys(name for r in self.records for name in r["figures"]))
        header = ["label", "variation", "source", "target", "runs"]
        header += [name + suffix for name in figures for suffix in ("", "_std")]
        lines: list[list[object]] = []
        for row, pair in itertools.product(self.rows, self.pairs):
            if runs := self.runs(row, pair):
                cells = (self.cell(row, [pair], name) for name in figures)
                numbers = ((c.mean, c.spread) if c.values else (None, None) for c in cells)
                lines.append([*row, *pair, len(runs), *itertools.chain(*numbers)])
        return header, lines


def _table_order(record: Record) -> tuple[int, bool, str, int, str, int]:
    methods = sorted(all_methods(), key="tougda".__eq__)
    method, variation = record["method"], record["variation"]
    rank = methods.index(method) if method in methods else len(methods)
    within = ["", *ABLATIONS, variation].index(variation)
    return rank, record["recipe"] == "auto", record["label"], within, variation, record["seed"]
