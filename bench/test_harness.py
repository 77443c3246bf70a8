"""The benchmarks' own arithmetic: verdicts, comparisons and the page."""

import shutil
from xml.etree import ElementTree

import pytest
import torch

from bench import floors, floors_page, machine, report
from bench.report import OURS, Amount, Group, Run, Timing


def cases(*ratios):
    return {
        f"case {k}": {OURS: Timing(1.0, 0.1), "fast": Timing(ratio, 0), "slow": Timing(99.0, 0)}
        for k, ratio in enumerate(ratios)
    }


def test_a_floor_is_met_by_the_geometric_mean_and_by_every_case(tmp_path):
    groups = {
        Group("both", floor=3, each=2): cases(2, 8),
        Group("mean", floor=4.5): cases(2, 8),
        Group("one case", floor=3, each=2.5): cases(2, 8),
        Group("no peer", floor=1): {"case": {OURS: Timing(1.0, 0)}},
    }
    Run("here", groups, [Amount("memory", 0.9, "GB", 0.8)]).save(tmp_path / "run.json")
    table = floors.verdicts({"saved": Run.load(tmp_path / "run.json"), "crashed": None})
    assert [(row[1], row[-1]) for row in table[1:]] == [
        ("4.00x", "met"),
        ("4.00x", "MISSED"),
        ("4.00x", "MISSED"),
        ("-", "NOT MEASURED"),
        ("0.90 GB", "MISSED"),
        ("-", "NOT MEASURED"),
    ]


@pytest.mark.parametrize(
    ("before", "change"), [(0.5, "+100% SLOWER"), (0.95, "+5%"), (2.0, "-50% faster")]
)
def test_a_change_is_marked_only_beyond_the_spread(before, change):
    saved = {"case 0": {OURS: Timing(before, 0)}}
    assert report.rows(Group("g"), cases(2), saved)[1][-1] == change


def test_the_record_holds_only_the_last_run_and_the_manual_only_its_headlines(tmp_path):
    for folder in "bench", "docs":
        (tmp_path / folder).mkdir()
    page = tmp_path / "docs" / "performance.md"
    shutil.copy(floors.ROOT / "docs" / page.name, page)
    for name in "an earlier group", "a <later> group":
        runs = {"part": Run("here", {Group(name, floor=3): cases(0.4, 20)})}
        floors_page.record(tmp_path, floors.verdicts(runs), floors.notes(runs), runs["part"].groups)
    manual, timings = page.read_text("utf-8"), (tmp_path / "bench/timings.md").read_text("utf-8")
    assert f"| {name} | 2.83 | 0.40 | 20.00 |" in manual and "## Method" in manual
    assert all(part in timings and part not in manual for part in ("MISSED", "case 1"))
    assert "an earlier group" not in manual + timings
    chart = ElementTree.parse(tmp_path / "bench/ratios.svg").getroot()
    assert {name, "2.83x"} < set(chart.itertext())


@pytest.mark.skipif(not machine.STATUS.exists(), reason="needs Linux")
def test_peak_memory_is_that_of_the_one_call():
    torch.ones(50_000_000)
    assert machine.peak_memory(lambda: torch.ones(10_000_000)) == pytest.approx(40e6, rel=0.2)
