import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.cli.commands import quick, snapshot
from tests.reports.pages import skip_drawing
from tougda_fast import TOUGDA

ROOT = Path(__file__).parents[2]


@pytest.fixture
def command(tables, tmp_path, monkeypatch):
    skip_drawing(monkeypatch)

    def arguments(*flags, out="study"):
        return ["study", *map(str, tables), f"--out={tmp_path / out}", *quick(*flags)]

    return arguments


@pytest.fixture
def start(request):
    """Starts the command as a process of its own."""

    def started(arguments):
        program = [sys.executable, "-c", "from tougda_fast.cli import main; main()"]
        process = subprocess.Popen([*program, *arguments], cwd=ROOT, stdout=subprocess.PIPE)
        request.addfinalizer(process.kill)
        return process

    return started


def scores(results):
    return [[(run["seed"], run["accuracy"]) for run in result["runs"]] for result in results]


def test_json_lists_what_train_prints_for_each_pair(tougda, command, train):
    there, back = json.loads(tougda(*command("--methods", "gcn", "--runs=2", "--json")).out)
    single = json.loads(train("--method=gcn", "--runs=2", "--json").out)
    for name in "source", "target", "method", "recipe", "backend", "accuracy", "macro_f1":
        assert there[name] == single[name]
    assert (back["source"], back["target"]) == ("target", "source")


def test_a_run_that_diverges_ends_no_other_and_the_status_is_1(tougda, command, tmp_path):
    flags = "--methods", "tougda-paper", "gcn", "--runs=1", "--student-lr=1e30"
    outcome = tougda(*command(*flags), fails=True)
    assert outcome.status == 1 and "2 of the runs failed" in outcome.err
    assert "gcn" in outcome.out and len(list(tmp_path.glob("study/runs/gcn*"))) == 2
    assert "diverged" in (tmp_path / "study" / "report.html").read_text("utf-8")


def test_a_folder_with_other_files_is_left_alone(tougda, command, tmp_path):
    before = snapshot(tmp_path / "source")
    assert "no study" in tougda(*command(out="source"), fails=True).message
    assert snapshot(tmp_path / "source") == before


def test_a_damaged_record_is_named(tougda, command, tmp_path):
    arguments = command("--methods", "gcn", "--runs=1")
    tougda(*arguments)
    record = min(tmp_path.glob("study/runs/*"))
    record.write_text("{")
    assert f"{record} is corrupt" in tougda(*arguments, fails=True).message


@pytest.mark.slow
def test_a_killed_study_resumes_without_repeating_or_losing_a_run(
    tougda, command, start, tmp_path, monkeypatch
):
    flags, runs = (
        ("--methods", "gcn", "tougda-paper", "--runs=5", "--json"),
        tmp_path / "study/runs",
    )
    process = start(command(*flags))
    while len(list(runs.glob("[!.]*"))) < 3:
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    kept = {path: path.read_bytes() for path in runs.glob("[!.]*")}
    assert len(kept) < 20
    unbroken = json.loads(tougda(*command(*flags, out="unbroken")).out)

    fits, fit = [], TOUGDA.fit
    monkeypatch.setattr(TOUGDA, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    assert scores(json.loads(tougda(*command(*flags)).out)) == scores(unbroken)
    assert len(fits) == 20 - len(kept)
    assert all(path.read_bytes() == content for path, content in kept.items())


@pytest.mark.slow
def test_processes_share_a_folder_and_make_each_run_once(command, start, tmp_path):
    processes = [
        start(command("--methods", "gcn", own, "--runs=4", "--json"))
        for own in ("tougda", "tougda-paper")
    ]
    first, second = (json.loads(process.communicate()[0]) for process in processes)
    assert first[:2] == second[:2]  # down to the times of gcn's fits
    assert len(list(tmp_path.glob("study/runs/*"))) == 24
    assert len((tmp_path / "study" / "results.csv").read_text().splitlines()) == 1 + 3 * 2


def test_a_table_that_the_user_edited_stays(tougda, command):
    arguments = command("--methods", "gcn", "--runs=1")
    tougda(*arguments)
    table = Path("study/results.md").read_text(encoding="utf-8")
    Path("study/results.md").write_text("My own remarks")
    assert "results-2.md" in tougda(*arguments).err
    assert Path("study/results.md").read_text() == "My own remarks"
    assert Path("study/results-2.md").read_text(encoding="utf-8") == table
