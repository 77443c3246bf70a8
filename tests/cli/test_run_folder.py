import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.commands import outcome, predictions, quick, snapshot
from tests.fixtures.regenerate import CHECKPOINTED_PAIR, UNFINISHED_RUN_OF_FORMAT_1
from tests.reports.pages import skip_drawing
from tougda_fast import TOUGDA, Domain
from tougda_fast.cli import run_folder
from tougda_fast.cli.run_folder import RunFolder
from tougda_fast.errors import InputError
from tougda_fast.tougda import recipes

OFTEN = "--checkpoint-seconds=0"


@pytest.fixture
def fail_write(monkeypatch):
    """Makes the file with this number, from 0, fail as it is flushed."""

    def arm(number, failure):
        numbers = itertools.count()

        def fsync(descriptor):
            if next(numbers) == number:
                raise failure

        monkeypatch.setattr(os, "fsync", fsync)
        return numbers

    return arm


@pytest.fixture
def no_training(monkeypatch):
    return lambda: monkeypatch.setattr(TOUGDA, "fit", lambda *_, **__: pytest.fail("it trained"))


@pytest.mark.parametrize(
    ("failure", "status", "seconds"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 2, 1e9),
        pytest.param(KeyboardInterrupt(), 130, 0, marks=pytest.mark.slow),
    ],
)
def test_a_run_that_stops_at_any_write_resumes_to_the_same_end(
    train, tables, fail_write, failure, status, seconds
):
    flags = ["--runs", 2, "--epochs", 2, "--pretrain", False, "--checkpoint-seconds", seconds]
    writes = fail_write(-1, failure)
    train(*flags, "--out", "whole")
    for number in range(next(writes)):
        fail_write(number, failure)
        assert train(*flags, "--out", number, fails=True).status == status
        train(*flags, "--out", number, "--resume")
        assert outcome(str(number)) == outcome("whole"), number


def test_resuming_repeats_no_finished_epoch_or_run(train, tables, fail_write):
    flags = "--runs", 2, "--pretrain", True, "--out", "run", OFTEN
    fail_write(14, KeyboardInterrupt())  # the record, one run and its figures, part of the next
    train(*flags, fails=True)
    said = train(*flags, "--resume").err
    assert "Resuming from run/checkpoints/seed-0" in said and "seed-0: distillation" in said
    assert "seed-1" not in said and "seed-0: pre-training" not in said


def test_a_run_of_an_earlier_recipe_is_finished_under_todays(
    train, tables, fail_write, monkeypatch
):
    flags = "--runs", 2, OFTEN
    fail_write(10, KeyboardInterrupt())  # the record, one run and its figures, part of the next
    train(*flags, "--out", "run", fails=True)
    old = {name: content for name, content in snapshot("run").items() if "safetensors" in name}

    auto = recipes.AUTO._replace(prepare=recipes.PAPER.prepare, version=99)
    monkeypatch.setitem(recipes.RECIPES, "auto", auto)
    fail_write(3, KeyboardInterrupt())
    assert "under today's recipe" in train(*flags, "--out", "run", "--resume", fails=True).err
    assert len(old) == 2 and old.items() < snapshot("run").items()
    train(*flags, "--out", "run", "--resume")
    train(*flags, "--out", "new")
    assert outcome("run") == outcome("new")


def test_a_full_disk_is_one_message_that_names_the_file(train, tables, fail_write):
    fail_write(3, OSError(errno.ENOSPC, "No space left on device"))
    message = train("--out", "run", fails=True).message
    assert "No space left" in message and "predictions.csv" in message


def test_resuming_a_finished_run_repeats_its_result_and_changes_nothing(train, tables, no_training):
    first = train("--out", "run", "--json", "--resume")
    files = snapshot("run")
    no_training()
    assert train("--out", "run", "--json", "--resume").out == first.out
    assert snapshot("run") == files


def test_resuming_restores_a_deleted_result(train, tables):
    train("--out", "run")
    before = outcome("run")
    Path("run/predictions.csv").unlink()
    train("--out", "run", "--resume")
    assert outcome("run") == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "Add --resume"),
        (["--resume", "--seed", 1], "in --seed."),
        (["--resume", "--weight-decay", 1], "in --weight-decay."),
        (["--resume", "--ignore", "age"], "the source's data"),
    ],
)
def test_other_results_are_left_as_they_are(train, tables, no_training, flags, words):
    train("--out", "run")
    files = snapshot("run")
    no_training()
    assert words in train("--out", "run", *flags, fails=True).message
    assert snapshot("run") == files


def test_a_file_that_changed_since_the_run_is_noticed(train, tables):
    train("--out", "run")
    nodes = predictions("target/nodes.csv")
    nodes.assign(colour=np.roll(nodes.colour, 1)).to_csv("target/nodes.csv", index=False)
    assert "in the target's data." in train("--out", "run", "--resume", fails=True).message


@pytest.mark.parametrize("name", ["predictions.csv", "run.json", "thesis.tex"])
@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_folder_of_foreign_files_is_refused_untouched(train, name, flags):
    Path("run").mkdir()
    Path("run", name).write_text("{}")
    assert f"already holds {name}" in train("--out", "run", *flags, fails=True).message
    assert [(path.name, path.read_text()) for path in Path("run").iterdir()] == [(name, "{}")]


@pytest.mark.parametrize("out", ["file", "file/run"])
def test_a_path_that_cannot_be_a_folder_is_refused_before_any_reading(train, out):
    Path("file").touch()
    assert out in train("--out", out, fails=True).message


def test_a_folder_that_another_run_is_using_is_refused(train):
    with RunFolder(Path("run")).held(resume=False):
        assert "Another run" in train("--out", "run", "--resume", fails=True).message


def test_a_run_that_saved_nothing_leaves_its_folder_free(train, tables):
    train("--out", "run", "--recipe", "paper", "--lr", 1e30, fails=True)
    train("--out", "run")


@pytest.mark.slow
@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT], ids=lambda sign: sign.name)
def test_a_process_that_is_killed_again_and_again_ends_as_an_unbroken_one(train, tables, sign):
    flags = ["--epochs=60", "--runs=2", OFTEN, "--resume"]
    train(*flags, "--out", "whole")
    command = [sys.executable, "-m", "tougda_fast.train", "--source=source", "--target=target"]
    command += [*quick(*flags), "--out=run"]
    saved = [f"checkpoints/{name}" for name in ("seed-1.safetensors", "seed-0.safetensors")]
    moments = [".lock", "run.json", *saved, "model", "checkpoints/source-only.safetensors"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    for moment in [*moments, "report.html"]:
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, preexec_fn=heed
        ) as process:
            while process.poll() is None and not Path("run", moment).exists():
                time.sleep(0.002)
            process.send_signal(sign)
            said = process.communicate()[1]
        if moment in moments:  # after the report, it may be on its way out already
            assert process.returncode in (-sign, 130) and "Traceback" not in said, said
    train(*flags, "--out", "run")
    assert outcome("run") == outcome("whole")


def test_a_run_stopped_just_after_its_metrics_still_removes_its_checkpoints(
    train, tables, monkeypatch
):
    def stop(path):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("tougda_fast.cli.run_folder.restart_path", stop)
        train(OFTEN, "--out", "run", fails=True)
    assert Path("run/metrics.json").exists() and list(Path("run/checkpoints").iterdir())
    train(OFTEN, "--out", "run", "--resume")
    assert not Path("run/checkpoints").exists()


def add_users_work():
    """Change each kind of thing in the folder `run`, and return what the user would lose."""
    Path("run/checkpoints").mkdir(exist_ok=True)
    Path("run/checkpoints/best.safetensors").write_text("the user's")
    for name in ("predictions.csv", "model/model.json"):
        Path("run", name).write_text(Path("run", name).read_text() + "\n")
    return {name: content for name, content in snapshot("run").items() if "seed-" not in name}


def test_a_finished_run_gains_what_it_lacks_and_keeps_all_that_the_user_changed(train, tables):
    train("--out", "run")
    Path("run/report.html").unlink()
    Path("run/checkpoints").mkdir()
    Path("run/checkpoints/seed-0.safetensors").write_text("a copy that the user kept")
    add_users_work()
    before = snapshot("run")
    train("--out", "run", "--resume")
    after = snapshot("run")
    assert after.pop("report.html") and after == before


def test_an_unfinished_run_writes_beside_the_users_work_and_removes_only_its_checkpoints(
    train, tables, monkeypatch
):
    flags = "--out", "run", "--runs", 2, OFTEN
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "keep_report", lambda *_: os.close(-1))
        train(*flags, fails=True)
    written = Path("run/predictions.csv").read_bytes()
    theirs = {name: v for name, v in add_users_work().items() if "source-only" not in name}
    assert "The new one is run/predictions-2.csv" in train(*flags, "--resume").err
    assert theirs.items() <= snapshot("run").items()
    assert Path("run/predictions-2.csv").read_bytes() == written
    assert TOUGDA.load("run/model-2").classes_.size > 1
    assert os.listdir("run/checkpoints") == ["best.safetensors"]


def test_a_run_can_write_its_predictions_as_parquet(train, tables):
    train("--out", "run", "--parquet")
    ids = pd.read_parquet("run/predictions.parquet")["id"]
    assert ids.tolist() == predictions("target/nodes.csv")["id"].tolist()


def test_a_folder_from_before_receipts_resumes_in_place(train, tables, monkeypatch):
    train("--out", "whole")
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "keep_report", lambda *_: os.close(-1))
        train("--out", "run", OFTEN, fails=True)
    for receipt in list(Path("run").rglob("*.receipt")):
        receipt.unlink()
    train("--out", "run", "--resume")
    assert outcome("run") == outcome("whole")


@pytest.mark.parametrize("version", [1, 2])
def test_graph_columns_are_part_of_the_data_from_format_2_on(tmp_path, monkeypatch, version):
    before, after = (Domain([], ptr=[0, 1], graph_attr=values) for values in (None, [1]))
    with monkeypatch.context() as patch:
        patch.setattr(run_folder, "FORMAT_VERSION", version)
        RunFolder(tmp_path).begin({}, before, before)
    (tmp_path / "checkpoints").mkdir()
    with pytest.raises(InputError, match="the target's data") if version > 1 else nullcontext():
        RunFolder(tmp_path).begin({}, before, after)


def test_a_released_run_with_retired_settings_is_finished_under_todays_recipe(tougda, monkeypatch):
    skip_drawing(monkeypatch)
    source, target = CHECKPOINTED_PAIR
    command = "train", "--source", source, "--target", target, "--epochs=4", "--width=8"
    command += "--device=cpu", "--checkpoint-seconds=1e9", "--resume"
    old = snapshot(shutil.copytree(UNFINISHED_RUN_OF_FORMAT_1, "run"))
    assert b"edge_contrast" in old["run.json"]
    assert "in --seed." in tougda(*command, "--out=run", "--seed=1", fails=True).message

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "keep_report", lambda *_: os.close(-1))
        said = tougda(*command, "--out=run", fails=True).err
    assert "from epoch 3" in said and "under today's recipe" in said
    assert old.items() < snapshot("run").items()

    tougda(*command, "--out=run")
    tougda(*command, "--out=new")
    assert outcome("run") == outcome("new") | {"run.json": old["run.json"]}
