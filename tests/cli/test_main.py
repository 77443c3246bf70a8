import json
import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import torch

from tougda_fast.backends import choice, native
from tougda_fast.cli.arguments import COMMANDS
from tougda_fast.tougda.settings import TougdaSettings

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_every_command_has_help(tougda, command):
    assert "usage: tougda" in tougda(*command, "--help").out


@pytest.mark.parametrize("command", ["train", "study"])
def test_help_fits_80_lines_with_examples_and_the_settings_are_behind_help_all(
    tougda, command, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "80")
    brief, full = (tougda(command, flag).out for flag in ("--help", "--help-all"))
    assert len(brief.splitlines()) <= 80 and f"  tougda {command} " in brief
    assert "--label-column" in brief and "--help-all" in brief and "--width" not in brief
    assert all(f"--{field.name.replace('_', '-')} " in full for field in fields(TougdaSettings))


@pytest.mark.slow
def test_help_does_not_load_torch():
    command = [sys.executable, "-X", "importtime", "-m", "tougda_fast.train", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not re.search(r"\| +torch$", imports, re.MULTILINE)


def test_info_and_datasets_print_json(tougda):
    assert json.loads(tougda("info", "--json").out)["backends"]["reference"] == "available"
    assert "ACMv9" in [record["name"] for record in json.loads(tougda("datasets", "--json").out)]


@pytest.mark.parametrize("command", [["train"], ["predict", "model", "data", "--out", "p.csv"]])
def test_a_stale_build_is_one_message(tougda, monkeypatch, command):
    pytest.importorskip("tougda_kernels._cpu")
    monkeypatch.setattr("tougda_kernels.digest.source_digest", lambda *_: "of newer sources")
    monkeypatch.setattr(choice, "_resolve", lambda *_: native.load_cpu())  # past the caches
    assert "to rebuild it" in tougda(*command, fails=True).message


def test_the_tutorial_runs_as_written(tougda, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    for language, block in blocks:
        if language == "python":
            exec(block, {})
            continue
        for program, *arguments in map(shlex.split, block.splitlines()):
            if program == "python":
                runpy.run_path(*arguments, run_name="__main__")
            else:
                assert program == "tougda"
                last = tougda(*arguments)
    assert json.loads(last.out)["accuracy"] > 0.65  # the largest class is two fifths


def throw(error):
    raise error


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.empty(2**60, np.uint8),
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: throw(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")),
        lambda: throw(RuntimeError("std::bad_alloc")),
    ],
)
def test_running_out_of_memory_is_one_message(tougda, monkeypatch, allocate):
    monkeypatch.setattr("tougda_fast.cli.info.run", lambda options: allocate())
    assert "ran out of memory" in tougda("info", fails=True).message


def test_a_fault_of_ours_keeps_its_traceback(tougda, monkeypatch):
    monkeypatch.setattr("tougda_fast.cli.info.run", lambda options: throw(RuntimeError("shape")))
    with pytest.raises(RuntimeError, match="shape"):
        tougda("info")
