"""Measures every speed floor on the CPU, and says which are met: `python -m bench.floors`.

A part that is in --out already is not measured again, unless it is named. The status is 1 if any
floor is missed or could not be measured.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import geometric_mean
from typing import Literal

import tyro

from bench import floors_page, report

ROOT = Path(__file__).parents[1]
# What pytest is given for each part. Gated propagation is held against torch CSR alone.
PARTS = {
    "gated": ["bench/test_operators.py::test_gated", "-k", "ours or CSR"],
    "ungated": ["bench/test_operators.py::test_ungated"],
    "gated-layer": ["bench/test_layers.py::test_gated_layer"],
    "drop-in": ["bench/test_layers.py::test_drop_in"],
    "readout": ["bench/test_readout.py::test_readout"],
    "epoch": ["bench/test_batching.py::test_epoch"],
    "fit": ["bench/test_fit.py", "bench/test_commands.py"],
}


def measure(part, file, *flags):
    """The part's timings, in a process of its own. They are kept only if every case passed."""
    scratch = file.with_suffix(".partial").resolve()
    command = [sys.executable, "-m", "pytest", "-q", *PARTS[part], f"--save={scratch}", *flags]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        scratch.unlink(missing_ok=True)
        print(done.stdout + done.stderr, file=sys.stderr)
    else:
        scratch.replace(file)


def verdicts(runs):
    """A header, then a row for each floor. A part whose run is None, or empty, is not met."""
    table = [["What", "Measured", "Floor", "Goal", "Lowest case", "Its floor", "Verdict"]]

    def times(bar):
        return f"{bar:g}x" if bar else "-"

    for part, run in runs.items():
        if not (run and run.groups):
            table.append([part, *"-----", "NOT MEASURED"])
            continue
        for group, cases in run.groups.items():
            if not (found := report.ratios(cases).values()):
                table.append([group.name, *"-----", "NOT MEASURED"])
                continue
            mean, lowest = geometric_mean(found), min(found)
            met = report.verdict(mean >= (group.floor or 0) and lowest >= (group.each or 0))
            bars = times(group.floor), times(group.goal)
            table.append(
                [group.name, f"{mean:.2f}x", *bars, f"{lowest:.2f}x", times(group.each), met]
            )
        for name, value, unit, most in run.amounts:
            met = report.verdict(value <= most)
            table.append([name, f"{value:.2f} {unit}", f"{most:g} {unit}", *"---", met])
    return table


def notes(runs):
    """Where the figures were measured, and which timings they lack."""
    measured = {part: run for part, run in runs.items() if run}
    found = [f"Measured on {name}." for name in sorted({r.machine for r in measured.values()})]
    for part, run in measured.items():
        skips = Counter(run.skipped).items()
        found += [f"Left out of {part}, {count} of its timings: {why}." for why, count in skips]
    return found


def main(
    again: tuple[Literal[tuple(PARTS)], ...] = (),
    /,
    out: Path = ROOT / ".benchmarks" / "floors",
    seconds: float = 0.15,
    docs: bool = False,
):
    """
    Args:
        again: Parts to measure even if they are in --out.
        out: The folder for each part's timings, and for the chart.
        seconds: The time to spend on one side of a small case.
        docs: Rewrite bench/timings.md, its chart, and the table in docs/performance.md.
    """
    files = {part: out / f"{part}.json" for part in PARTS}
    wanted = [part for part, file in files.items() if part in again or not file.exists()]
    if wanted and not os.environ.get("TOUGDA_DATA"):
        print("error: the floors are on real graphs. Set TOUGDA_DATA.", file=sys.stderr)
        sys.exit(2)
    out.mkdir(parents=True, exist_ok=True)
    for part, file in files.items():
        if part in wanted:
            start = time.perf_counter()
            file.unlink(missing_ok=True)
            measure(part, file, f"--seconds={seconds}")
            print(f"{part}: took {time.perf_counter() - start:.0f} s", file=sys.stderr)
        else:
            print(f"{part}: kept from {time.ctime(file.stat().st_mtime)}", file=sys.stderr)
    runs = {part: report.Run.load(file) if file.exists() else None for part, file in files.items()}
    table = verdicts(runs)
    print(*report.aligned(table), *notes(runs), sep="\n")
    groups = {g: cases for run in runs.values() if run for g, cases in run.groups.items()}
    if ratios := floors_page.ratios_by_group(groups):
        floors_page.draw_chart(out / floors_page.CHART, ratios)
        if docs:
            floors_page.record(ROOT, table, notes(runs), groups)
    sys.exit(any(row[-1] != report.verdict(True) for row in table[1:]))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
