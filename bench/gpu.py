"""Everything that needs a GPU, from a bare checkout, in 8 minutes and with no network.

    python -m bench.gpu [STAGE ...] [--dry-run]

It builds in place, runs the GPU tests and compute-sanitizer, and times every operator and a whole
fit beside torch CSR and PyG. Without TOUGDA_DATA, generated graphs of the same size stand in for
the benchmarks. `--dry-run` goes through the same stages on the CPU with tiny inputs, to check this
script: its figures mean nothing.
"""

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "gpu"]
TOTAL_SECONDS = 470
# A stage may take this share of the time left, against the shares of those still to come. The
# build's is generous, since nothing runs without it.
SHARES = {"build": 20, "tests": 13, "memcheck": 5, "racecheck": 4, "operators": 11, "fit": 8}


def command_for(stage, dry_run):
    """A stage's command, and what it adds to the environment."""
    if stage == "build":
        return [sys.executable, "setup.py", "-q", "build_ext", "--inplace"], {"TOUGDA_CUDA": "1"}
    if stage == "tests":
        many = importlib.util.find_spec("xdist") and not dry_run
        workers = ["-n", str(min(12, os.cpu_count()))] if many else []
        return [*PYTEST, *workers, "tests/backends", "tests/ops"], {"OMP_NUM_THREADS": "1"}
    if stage in ("memcheck", "racecheck"):
        sanitizer = ["compute-sanitizer", "--tool", stage, "--error-exitcode", "1"]
        sanitizer += ["--report-api-errors", "no"]  # torch probes the driver with calls that fail
        tests = [*PYTEST, "tests/backends/test_gpu_kernels.py", "-k", "filled or narrow_loads"]
        # Inside one of the caching allocator's blocks, an overrun would go unseen.
        return tests if dry_run else sanitizer + tests, {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    return [sys.executable, "-m", "bench.gpu_timings", stage, "cpu" if dry_run else "cuda"], {}


def kernels_on_path():
    """Makes csrc/ importable as tougda_kernels, with nothing installed."""
    link = ROOT / "build" / "in-place" / "tougda_kernels"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(ROOT / "csrc")
    return os.pathsep.join(filter(None, [str(link.parent), os.environ.get("PYTHONPATH")]))


def run(command, environment, seconds):
    if not shutil.which(command[0]):
        return f"FAILED: {command[0]} was not found"
    process = subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True)
    try:
        status = process.wait(seconds)
    except subprocess.TimeoutExpired:
        return "FAILED: out of time"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)  # with its workers, which hold the GPU
            process.wait()
    return f"FAILED: status {status}" if status else "ok"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(SHARES)}; by default all")
    parser.add_argument("--dry-run", action="store_true", help="tiny inputs on the CPU")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(SHARES):
        parser.error(f"there is no stage {unknown.pop()!r}")
    deadline = time.monotonic() + TOTAL_SECONDS
    if not options.dry_run and not importlib.import_module("torch").cuda.is_available():
        parser.error("torch finds no GPU; --dry-run checks the script without one")
    shared = {"PYTHONPATH": kernels_on_path(), "PYTHONUNBUFFERED": "1", "TOUGDA_OFFLINE": "1"}
    stages, outcomes = [stage for stage in SHARES if stage in (options.stages or SHARES)], {}
    while stages:
        stage, start = stages.pop(0), time.monotonic()
        print(f"\n=== {stage}", flush=True)
        command, extra = command_for(stage, options.dry_run)
        seconds = (deadline - start) * SHARES[stage] / sum(map(SHARES.get, [stage, *stages]))
        outcome = run(command, os.environ | shared | extra, seconds)
        outcomes[stage] = f"{outcome} ({time.monotonic() - start:.0f} s)"
    print("\n=== summary", *(f"{stage}: {text}" for stage, text in outcomes.items()), sep="\n")
    return any("FAILED" in text for text in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
