"""What a figure shows, as plain data. `drawing` turns it into SVG or PDF."""

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tougda_fast.data.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PALETTE = (
    "#3b7dd8", "#f08a24", "#35a168", "#dc4b4b", "#9068cf", "#96654b", "#e377c2", "#7f8793",
    "#b5b522", "#1fb8cd", "#a3c4f0", "#f7c489", "#9bdb96", "#8a1c4a", "#25437f",
)  # fmt: skip
_GOLDEN_ANGLE = 137.5  # in degrees: successive hues never come close to repeating
_MOST_MARKED_POINTS = 9  # a longer curve is only a line


def colour(number: int) -> str:
    """The colour of the class or series with this number, as `#rrggbb`."""
    if number < len(_PALETTE):
        return _PALETTE[number]
    channels = colorsys.hls_to_rgb(number * _GOLDEN_ANGLE % 360 / 360, 0.55, 0.55)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


class Chart(Protocol):
    """Anything that can draw itself on a matplotlib `Axes`."""

    def draw(self, axes: "Axes") -> None: ...


@dataclass(frozen=True)
class Panels:
    """A figure: charts side by side, which share a legend.

    Attributes:
        charts: Each chart under its caption.
        legend: A colour's number and its name, for each entry.
        columns: How many charts stand in a row.
        height: A chart's height, in pixels of the page.
        x_label, y_label: The axes' names in a PDF. A page names them in its text.
    """

    charts: Mapping[str, Chart]
    legend: Sequence[tuple[int, str]] = ()
    columns: int = 2
    height: int = 200
    x_label: str = ""
    y_label: str = ""


@dataclass(frozen=True)
class Lines:
    """One line for each `{x: y}`, in the colour of its position. An empty one is skipped."""

    curves: Sequence[Mapping[int, float] | Mapping[float, float]]

    def draw(self, axes: "Axes") -> None:
        for number, curve in enumerate(self.curves):
            marker = "o" if len(curve) <= _MOST_MARKED_POINTS else ""
            axes.plot(list(curve), list(curve.values()), color=colour(number), marker=marker)
        if all(isinstance(x, int) for curve in self.curves for x in curve):
            axes.locator_params("x", integer=True, min_n_ticks=1)


@dataclass(frozen=True)
class Histogram:
    """The percentage of the `values` in each of 20 bins from `low` to `high`."""

    values: Array
    low: float
    high: float

    def draw(self, axes: "Axes") -> None:
        span = self.low, self.high
        counts, edges = np.histogram(self.values.clip(*span), 20, span)
        percent = 100 * counts / len(self.values)
        axes.bar(edges[:-1], percent, 0.95 * np.diff(edges), align="edge", color=colour(0))


@dataclass(frozen=True)
class Scatter:
    """`[n, 2]` points, each in the colour of its number. The axes have no units, so no ticks."""

    points: Array
    numbers: Array

    def draw(self, axes: "Axes") -> None:
        colours = [colour(number) for number in self.numbers.tolist()]
        x, y = self.points.T
        axes.scatter(x, y, c=colours, alpha=0.75, linewidths=0, clip_on=False)
        axes.set(xticks=[], yticks=[])
        axes.margins(0.03)
        axes.spines[:].set_visible(True)


@dataclass(frozen=True)
class Bars:
    """A horizontal bar for each name, with its error. The first is the reference for the rest."""

    names: Sequence[str]
    values: Sequence[float]
    errors: Sequence[float]

    def draw(self, axes: "Axes") -> None:
        colours = [colour(1)] + [colour(0)] * (len(self.names) - 1)
        errors = self.errors if any(self.errors) else None
        bars = axes.barh(self.names, self.values, xerr=errors, color=colours)
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.margins(x=0.08)
        axes.invert_yaxis()
        axes.yaxis.grid(False)
        axes.xaxis.grid(True)
