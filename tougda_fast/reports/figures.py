"""Figures as inline SVG and HTML.

The browser sets their text, so a label in any script shows. Importing a plotting library would also
take longer than all of the drawing does.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tougda_fast.data.arrays import Array
from tougda_fast.reports.page import Html, table, tag

_PALETTE = (
    "#3b7dd8", "#f08a24", "#35a168", "#dc4b4b", "#9068cf", "#96654b", "#e377c2", "#7f8793",
    "#b5b522", "#1fb8cd", "#a3c4f0", "#f7c489", "#9bdb96", "#8a1c4a", "#25437f",
)  # fmt: skip
_MOST_POINTS_IN_A_LINE = 300


def colour(number: int) -> str:
    """The colour of a class or a series."""
    return _PALETTE[number] if number < len(_PALETTE) else f"hsl({number * 137.5 % 360} 55% 55%)"


def key(number: int, name: object) -> Html:
    """A name beside its colour."""
    return tag("span.key", tag("bdi", name), style=f"--colour:{colour(number)}")


def legend(names: Iterable[tuple[int, object]]) -> Html:
    return tag("p.legend", *(key(number, name) for number, name in names))


def share_bar(number: int, share: float, longest: float) -> Html:
    style = f"width:{70 * share / longest:.1f}%;background:{colour(number)}"
    return tag("div.bar", tag("i", style=style), f"{100 * share:.1f} %")


def confusion(counts: Array, names: Sequence[object]) -> Html:
    """Rows are true classes and columns predicted ones. Shade is the share of the row."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)

    def cell(count: int, share: float) -> Html:
        return tag("span", f"{count:,}", style=f"background:{colour(0)}{int(200 * share):02x}")

    rows = (
        [name, *map(cell, row, shade)]
        for name, row, shade in zip(names, counts.tolist(), shares, strict=True)
    )
    header = ["true \\ predicted", *(tag("span", name) for name in names)]
    return table(header, rows, "matrix.wide" if len(names) > 8 else "matrix")


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Round values from `low` to `high`."""
    least = (high - low) / most
    unit = 10 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _span(values: Array) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    return (low, high) if high > low else (low - 1, high + 1)


class _Axes:
    """Places data in an SVG of this size, behind a grid with room for its numbers."""

    def __init__(self, x: Array, y: Array, width: int, height: int) -> None:
        self._x, self._y, self._width, self._height = _span(x), _span(y), width, height
        self._x_ticks = _ticks(*self._x, width // 45)
        if x.dtype.kind == "i":
            self._x_ticks = [value for value in self._x_ticks if value % 1 == 0]

    def x(self, values: Array | float) -> Any:
        return np.interp(values, self._x, (50, self._width - 14)).round(1)

    def y(self, values: Array | float) -> Any:
        return np.interp(values, self._y, (self._height - 20, 8)).round(1)

    def drawn(self, *marks: Html) -> Html:
        grid = []
        for value in _ticks(*self._y, self._height // 25):
            y = self.y(value)
            grid.append(tag("path.rule", d=f"M50 {y}H{self._width - 14}"))
            grid.append(tag("text", f"{value:g}", x=45, y=y, dy=4, text_anchor="end"))
        for value in self._x_ticks:
            x, y = self.x(value), self._height - 4
            grid.append(tag("text", f"{value:g}", x=x, y=y, text_anchor="middle"))
        return tag("svg", *grid, *marks, viewBox=f"0 0 {self._width} {self._height}")


def lines(*curves: Mapping[Any, float], width: int = 230, height: int = 130) -> Html:
    """One line for each `{x: y}`, in the colour of its place."""
    series = {k: (np.array([*c]), np.array([*c.values()])) for k, c in enumerate(curves) if c}
    all_x, all_y = map(np.concatenate, zip(*series.values(), strict=True))
    axes, marks = _Axes(all_x, all_y, width, height), []
    for number, (x, y) in series.items():
        every = math.ceil(len(x) / _MOST_POINTS_IN_A_LINE)
        points = [f"{a} {b}" for a, b in zip(axes.x(x[::every]), axes.y(y[::every]), strict=True)]
        marks.append(tag("path.curve", d="M" + "L".join(points), stroke=colour(number)))
        if len(points) < 10:
            marks += (tag("path.dots", d=f"M{p}h0", stroke=colour(number)) for p in points)
    return axes.drawn(*marks)


def histogram(values: Array, low: float, high: float, bins: int = 20) -> Html:
    """The percentage of the values in each bin."""
    counts, edges = np.histogram(values.clip(low, high), bins, (low, high))
    percent = 100 * counts / len(values)
    axes = _Axes(edges, np.append(percent, 0), 480, 200)
    sides, floor = axes.x(edges), axes.y(0)
    path = "".join(
        f"M{left} {floor}V{top}H{right - 1:.1f}V{floor}z"
        for left, right, top in zip(sides[:-1], sides[1:], axes.y(percent), strict=True)
    )
    return axes.drawn(tag("path", d=path, fill=colour(0)))


def scatter(points: Array, numbers: Array, width: int = 480, height: int = 300) -> Html:
    """`[n, 2]` points, each in the colour of its number. The axes mean nothing, so have none."""
    x, y = (
        np.interp(values, _span(values), (12, size - 12))
        for values, size in zip(points.T, (width, height), strict=True)
    )
    dots = (
        tag("path.dots", d=f"M{a:.0f} {b:.0f}h0", stroke=colour(number))
        for a, b, number in zip(x, y, numbers.tolist(), strict=True)
    )
    frame = tag("rect.rule", x=1, y=1, width=width - 2, height=height - 2, rx=6)
    return tag("svg", frame, *dots, viewBox=f"0 0 {width} {height}")


def flattened(embeddings: Array) -> Array:
    """`[n, 2]`, by t-SNE."""
    if embeddings.shape[1] < 2 or not np.ptp(embeddings, axis=0).any():  # t-SNE cannot start
        return embeddings[:, [0, 0]]
    from sklearn.manifold import TSNE

    # A few hundred points that start from their principal components settle in few steps.
    perplexity = min(20, len(embeddings) / 3)
    tsne = TSNE(
        perplexity=perplexity, early_exaggeration=2, max_iter=300, angle=0.8, random_state=0
    )
    return tsne.fit_transform(embeddings)
