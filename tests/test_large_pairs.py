"""Fits in a process of their own, whose memory the system measures or caps."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]
BRIEF = {
    "epochs": 3,
    "pretrain_epochs": 1,
    "cluster_epochs": 1,
    "distil_epochs": 2,
    "device": "cpu",
}


def measure(*arguments, **settings):
    command = [sys.executable, "-m", "bench.scaling", *map(str, arguments)]
    command += ["--settings", json.dumps(BRIEF | settings)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


def test_mapped_features_larger_than_a_cap_on_memory_train_under_it(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # each thread's stack counts against the cap
    options = "--features", 1000, "--degree", 4, "--cap", 0.7
    figures = measure("capped", 100_000, *options, epochs=1, epoch_steps=2, fanout=3)
    assert figures["features_gb"] > figures["cap_gb"] and figures["batching"].startswith("Sampling")


@pytest.mark.parametrize("recipe", ["auto", "paper"])
def test_the_estimate_for_full_batch_is_above_its_peak_but_not_far(recipe):
    figures = measure("estimate", 20_000, recipe=recipe)
    assert 1 < figures["estimate_gb"] / figures["added_gb"] < 2.5
