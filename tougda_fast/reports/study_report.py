"""A study's `report.html` and its PDF files: the paper's tables and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tougda_fast.reports import drawing
from tougda_fast.reports.charts import Panels
from tougda_fast.reports.page import Table, render


class Analysis(NamedTuple):
    """The variations of one method, as a table and as a figure with one chart."""

    table: Table
    figure: Panels


@dataclass(frozen=True)
class StudyReport:
    """All that a study's report shows. A part that is empty is left out.

    Attributes:
        domains: A description of each domain, by name.
        runs: The number of finished runs.
        failures: The method, pair, seed and error of each run that failed.
        scores: A table of the methods for each score.
        ablations: Fig. 3, for each recipe.
        curves: Fig. 4, for a few methods at a time.
        sweeps: Fig. 5, for each recipe.
        embeddings: Fig. 6, by class and then by domain.
        embedded_pair: The pair of domains in `embeddings`.
        versions: The software and hardware that the runs used.
    """

    domains: Mapping[str, str]
    runs: int
    failures: Sequence[Sequence[object]]
    scores: Sequence[Table]
    ablations: Sequence[Analysis]
    curves: Sequence[Panels]
    sweeps: Sequence[Analysis]
    embeddings: Sequence[Panels]
    embedded_pair: str
    versions: Mapping[str, str]

    def page(self) -> str:
        """The report, as a self-contained HTML page."""
        return render("study_report.html", **vars(self))

    def pdfs(self) -> dict[str, bytes | None]:
        """Each PDF file's content by its name, with None for a figure that the study lacks."""
        figures = {
            "ablations.pdf": [analysis.figure for analysis in self.ablations],
            "accuracy.pdf": self.curves,
            "beta.pdf": [analysis.figure for analysis in self.sweeps],
            "embeddings.pdf": self.embeddings,
        }
        return {name: drawing.pdf(pages) if pages else None for name, pages in figures.items()}
