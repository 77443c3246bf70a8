"""Turns timings into ratios, and holds the ratios against their floors."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean
from typing import NamedTuple

OURS = "ours"


@dataclass(frozen=True)
class Group:
    """A comparison. A case's ratio is the fastest peer's median time over ours."""

    name: str
    floor: float | None = None  # for the geometric mean of the ratios
    goal: float | None = None
    each: float | None = None  # a floor for every case


class Timing(NamedTuple):
    median: float  # seconds
    spread: float  # the interquartile range, as a share of the median


Cases = dict[str, dict[str, Timing]]  # case: side: timing


def _verdict(label: str, ratio: float, **bars: float | None) -> str:
    marks = [
        f"{name} {bar:g}x {'met' if ratio >= bar else 'MISSED'}"
        for name, bar in bars.items()
        if bar
    ]
    return ", ".join([f"{label} {ratio:.2f}x", *marks])


def lines(group: Group, cases: Cases) -> Iterator[str]:
    """A table of median milliseconds, then the verdicts."""
    sides = list(dict.fromkeys([OURS, *(side for timings in cases.values() for side in timings)]))
    rows, ratios = [[f"{group.name} (ms)", *sides, "ratio", "spread"]], {}
    for case, timings in cases.items():
        row = [case, *(f"{timings[s].median * 1e3:.4g}" if s in timings else "-" for s in sides)]
        peer = min((t for side, t in timings.items() if side != OURS), default=None)
        if peer and OURS in timings:
            ratios[case] = peer.median / timings[OURS].median
            row += [f"{ratios[case]:.2f}x", f"{max(peer.spread, timings[OURS].spread):.0%}"]
        rows.append(row + ["-"] * (len(rows[0]) - len(row)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
    if ratios:
        mean, worst = geometric_mean(ratios.values()), min(ratios, key=ratios.get)
        yield _verdict("geometric mean", mean, floor=group.floor, goal=group.goal)
        yield _verdict(f"lowest ({worst})", ratios[worst], floor=group.each)
    yield ""
