"""Two processes over loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import safetensors.torch
import torch

from tests.training import ranks
from tougda_fast.loaders.batching import Pair, Share
from tougda_fast.tensor_files import under
from tougda_fast.training import distributed

ROOT = Path(__file__).parents[2]


def torchrun(*arguments):
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"
    rendezvous = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    return subprocess.Popen(
        [sys.executable, *launcher, *rendezvous, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | loopback | {"OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finished(job):
    output, errors = job.communicate(timeout=300)
    assert job.returncode == 0, errors
    return output, errors


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    finished(torchrun("-m", "tests.training.ranks", folder))
    return folder


@pytest.fixture(scope="module")
def saved(folder):
    return [safetensors.torch.load_file(folder / f"{rank}.safetensors") for rank in (0, 1)]


@pytest.mark.parametrize("name", ranks.FITS)
def test_ranks_end_with_identical_weights(saved, name):
    first, second = (under(f"{name}/", tensors) for tensors in saved)
    assert first
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["still networks", "still sets"])
def test_without_draws_in_the_encoder_two_ranks_step_as_one_process_does(saved, name, monkeypatch):
    # A rank spends one number on seeding its own draws. So must the lone process, to stay in step.
    placed, share = Pair._placed, Share(0, 1, torch.zeros(1), 1)
    monkeypatch.setattr(Pair, "_placed", lambda *a: placed(*a)._replace(share=share))
    monkeypatch.setattr(distributed, "joined", lambda rows, share: rows)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as the ranks have: Adam's first steps magnify any rounding
    try:
        alone = ranks.results([name])
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close({key: saved[0][key] for key in alone}, alone, rtol=1e-3, atol=2e-4)


def test_ranks_draw_their_own_gates_and_the_same_labels(saved):
    assert not torch.equal(*(tensors["own draws"] for tensors in saved))
    assert torch.equal(*(tensors["common draws"] for tensors in saved))


def test_a_rank_that_differs_says_so(folder):
    assert "Process 1 differs from process 0 in a number" in (folder / "1.txt").read_text()
    assert not (folder / "0.txt").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="finds the threads in /proc")
def test_no_thread_of_the_group_is_left_to_abort_the_process_at_exit(folder):
    for rank in (0, 1):
        threads = (folder / f"{rank}.threads").read_text()
        assert threads and "gloo" not in threads


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks in /proc")
def test_a_killed_rank_ends_the_job_and_resume_reaches_the_same_end(tmp_path):
    def train(out, *more):
        flags = "--epochs", 30, "--batch-size", 64, "--checkpoint-seconds", 0, "--json"
        return torchrun("-m", "tougda_fast.train", *flags, "--out", tmp_path / out, *more)

    job = train("cut")
    while not (tmp_path / "cut/checkpoints/seed-0.safetensors").exists():
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.01)
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    os.kill(int(children[-1]), signal.SIGKILL)
    job.communicate(timeout=60)
    assert job.returncode and not (tmp_path / "cut/metrics.json").exists()

    output, errors = finished(train("cut", "--resume"))
    assert "Resuming from" in errors and json.loads(output)["sampled"]  # one object, from rank 0
    finished(train("whole"))
    cut, whole = ((tmp_path / out / "predictions.csv").read_text() for out in ("cut", "whole"))
    assert cut == whole
