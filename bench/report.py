"""Turns timings into ratios, holds the ratios against their floors, and saves a run."""

import json
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from tougda_fast.files import write_atomically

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
    spread: float  # the interquartile range, as a fraction of the median
    peak: int | None = None  # bytes that one call adds to the process at most
    moved: int | None = None  # bytes that one call must read or write


class Amount(NamedTuple):
    """A measurement that has an upper limit, and no peer."""

    name: str
    value: float
    unit: str
    most: float

    def __str__(self) -> str:
        limit = f"at most {self.most:g} {self.unit} {verdict(self.value <= self.most)}"
        return f"{self.name}: {self.value:.2f} {self.unit}, {limit}"


Cases = dict[str, dict[str, Timing]]  # case: side: timing


@dataclass
class Run:
    """All that one `pytest bench/` measured."""

    machine: str
    groups: dict[Group, Cases] = field(default_factory=dict)
    amounts: list[Amount] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # a reason for each

    def save(self, path: Path) -> None:
        groups = [(astuple(group), cases) for group, cases in self.groups.items()]
        write_atomically(path, json.dumps(vars(self) | {"groups": groups}).encode())

    @classmethod
    def load(cls, path: Path) -> "Run":
        saved = json.loads(path.read_bytes())
        groups = {
            Group(*group): {c: {s: Timing(*t) for s, t in ts.items()} for c, ts in cases.items()}
            for group, cases in saved["groups"]
        }
        amounts = [Amount(*amount) for amount in saved["amounts"]]
        return cls(saved["machine"], groups, amounts, saved["skipped"])


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _fastest_peer(timings: dict[str, Timing]) -> Timing | None:
    return min((t for s, t in timings.items() if s != OURS), key=lambda t: t.median, default=None)


def ratios(cases: Cases) -> dict[str, float]:
    """Of the cases in which both we and a peer ran."""
    return {
        case: peer.median / timings[OURS].median
        for case, timings in cases.items()
        if OURS in timings and (peer := _fastest_peer(timings))
    }


def _change(now: Timing, before: Timing) -> str:
    factor = now.median / before.median
    clear = max(factor, 1 / factor) > 1 + max(now.spread, before.spread)
    return f"{factor - 1:+.0%}" + (" SLOWER" if factor > 1 else " faster") * clear


def rows(group: Group, cases: Cases, saved: Cases | None = None) -> list[list[str]]:
    """A header, then each case's median milliseconds and whatever else was measured."""
    by_case, found = {}, ratios(cases)
    for case, timings in cases.items():
        cells = by_case[case] = {side: f"{t.median * 1e3:.4g}" for side, t in timings.items()}
        ours, peer = timings.get(OURS), _fastest_peer(timings)
        if case in found:
            spread = max(peer.spread, ours.spread)
            cells |= {"ratio": f"{found[case]:.2f}x", "spread": f"{spread:.0%}"}
        for side, timing in (("our", ours), ("peer's", peer)):
            if timing and timing.peak is not None:
                cells[f"{side} MB"] = f"{timing.peak / 1e6:.1f}"
            if timing and timing.moved:
                cells[f"{side} GB/s"] = f"{timing.moved / timing.median / 1e9:.1f}"
        if ours and (before := (saved or {}).get(case, {}).get(OURS)):
            cells |= {"saved": f"{before.median * 1e3:.4g}", "change": _change(ours, before)}
    tables = [[OURS], *cases.values(), *by_case.values()]
    columns = list(dict.fromkeys(name for names in tables for name in names))
    body = ([case, *(cells.get(name, "-") for name in columns)] for case, cells in by_case.items())
    return [[f"{group.name} (ms)", *columns], *body]


def aligned(table: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])


def _against(label: str, ratio: float, **bars: float | None) -> str:
    marks = [f"{name} {bar:g}x {verdict(ratio >= bar)}" for name, bar in bars.items() if bar]
    return ", ".join([f"{label} {ratio:.2f}x", *marks])


def lines(group: Group, cases: Cases, saved: Cases | None = None) -> Iterator[str]:
    """The table, then the verdicts."""
    yield from aligned(rows(group, cases, saved))
    if found := ratios(cases):
        mean, worst = geometric_mean(found.values()), min(found, key=found.get)
        yield _against("geometric mean", mean, floor=group.floor, goal=group.goal)
        yield _against(f"lowest ({worst})", found[worst], floor=group.each)
    yield ""
