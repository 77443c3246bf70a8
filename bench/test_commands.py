"""The command line from a cold start."""

import statistics
import subprocess
import sys
import time

import pytest

from bench import machine

MAIN = "import sys; from tougda_fast.cli import main; main(sys.argv[1:])"


def run(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("command", ["--help", "train --help", "study --help"])
def test_help(amount, command):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        run(MAIN, *command.split())
        times.append(time.perf_counter() - start)
    amount(f"tougda {command}", statistics.median(times), "s", 0.5)


@pytest.mark.large
@pytest.mark.realdata
@pytest.mark.skipif(not machine.STATUS.exists(), reason="needs Linux")
@pytest.mark.parametrize("recipe", ["auto", "paper"])
def test_peak_memory(amount, recipe):
    from tougda_fast import load_pair

    load_pair(None, "ACMv9")  # fills the cache
    command = f"train --dataset ACMv9 --recipe {recipe}"
    status = run(f"{MAIN}; print(open('{machine.STATUS}').read())", *command.split())
    amount(f"tougda {command}", machine.status_bytes(status, "VmHWM") / 1e9, "GB", 0.6)
