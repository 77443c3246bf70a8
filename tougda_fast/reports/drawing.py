"""Draws charts with matplotlib: as SVG for a page, and as PDF for a paper.

matplotlib is imported on first use. pyplot is not used, so no window opens and no figure is kept.
"""

import io
import math
import re
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from tougda_fast.reports.charts import Chart, Panels, colour

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FONT = "DejaVu Sans"  # comes with matplotlib
_REGULAR = "normal", 400  # a font's style and weight
_FAINT_GREY = "#7f879340"  # translucent, so that it suits a light page and a dark one
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": _FAINT_GREY,
    "axes.formatter.limits": (-4, 5),
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.xmargin": 0.015,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    "grid.color": _FAINT_GREY,
    "lines.solid_capstyle": "round",
    "text.parse_math": False,  # a $ in a user's label is a dollar sign
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_PAGE_STYLE = {
    "font.size": 11,
    "lines.markersize": 5,
    "svg.fonttype": "none",  # text stays text, which the page's style sheet colours
    "svg.hashsalt": "report",  # or ids would be random
}
_PAPER_STYLE = {"axes.titlesize": 8, "font.size": 8, "lines.linewidth": 1.1, "lines.markersize": 3}
_PAPER_INCHES = 7  # the text width of a two-column paper
_PAPER_CHARACTERS = 100  # about as many as fit in that width


def _styled(*styles: dict[str, Any]) -> AbstractContextManager[None]:
    """Our style in place of the user's, whose own is back afterwards."""
    import matplotlib.style

    return matplotlib.style.context(["default", _STYLE, *styles])


def svg(chart: Chart, width: int, height: int) -> str:
    """Draw one chart for a page.

    Each chart is a figure of its own, so that the page can rearrange them on a narrow screen. Its
    margins are fixed, which spares the extra drawing pass of a layout engine.

    Args:
        chart: What to draw. Its only text may be numbers: captions and legends are the page's.
        width, height: The size in pixels at which its text has the page's size.

    Returns:
        An `<svg>` element that refers to nothing outside itself.
    """
    from matplotlib.figure import Figure

    with _styled(_PAGE_STYLE), io.StringIO() as file:
        figure = Figure(figsize=(width / 72, height / 72))  # SVG has 72 units an inch
        axes = figure.add_subplot()
        chart.draw(axes)
        left, right, bottom, top = (54, 14, 20, 14) if len(axes.get_yticks()) else (1, 1, 1, 1)
        figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
        document = file.getvalue()
    # The groups' ids, such as "axes_1", would repeat in every chart of the page.
    return re.sub('<g id="[^"]*"', "<g", document[document.index("<svg") :])


def pdf(figures: Sequence[Panels]) -> bytes:
    """Draw figures for a paper, with their captions, legends and axis names.

    Args:
        figures: One for each page.

    Returns:
        The content of a PDF file.
    """
    from matplotlib.backends.backend_pdf import PdfPages

    names = (name for f in figures for name in (*f.charts, *(name for _, name in f.legend)))
    fonts = _fonts_for("".join(names))
    # Publishers ask for Type 42 fonts, but matplotlib cannot embed every installed font that way.
    font_style = {"font.family": fonts, "pdf.fonttype": 42 if fonts == [_FONT] else 3}
    file = io.BytesIO()
    with _styled(_PAPER_STYLE, font_style), PdfPages(file, metadata={"CreationDate": None}) as out:
        for panels in figures:
            out.savefig(_paper_figure(panels))
    return file.getvalue()


def _paper_figure(panels: Panels) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    columns = min(panels.columns, len(panels.charts))
    rows = math.ceil(len(panels.charts) / columns)
    names = [textwrap.fill(name, _PAPER_CHARACTERS) for _, name in panels.legend]
    legend_columns = max(1, _PAPER_CHARACTERS // (max(map(len, names), default=0) + 6))
    inches = rows * (0.6 + panels.height / 140) + 0.2 * math.ceil(len(names) / legend_columns)
    figure = Figure(figsize=(_PAPER_INCHES, inches), layout="constrained")
    for position, (caption, chart) in enumerate(panels.charts.items(), 1):
        axes = figure.add_subplot(rows, columns, position)
        chart.draw(axes)
        title = textwrap.fill(caption, _PAPER_CHARACTERS // columns)
        axes.set(title=title, xlabel=panels.x_label, ylabel=panels.y_label)
    if names:
        dots = [Line2D([], [], c=colour(k), ls="", marker="o", ms=5) for k, _ in panels.legend]
        figure.legend(dots, names, loc="outside lower center", ncols=legend_columns, frameon=False)
    return figure


def _fonts_for(text: str) -> list[str]:
    """Our font, then installed ones for any characters that it lacks, such as Chinese."""
    from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

    regular = {f.name for f in fontManager.ttflist if (f.style, f.weight) == _REGULAR}
    others = sorted(name for name in regular if "Last Resort" not in name)  # that draws only boxes
    fonts, missing = [], {ord(character) for character in text if character.isprintable()}
    for name in _FONT, *others:
        held = missing & get_font(findfont(FontProperties(family=[name]))).get_charmap().keys()
        if held or name == _FONT:
            fonts.append(name)
        if not (missing := missing - held):
            break
    return fonts
