"""`pytest bench/` times our code beside its peers, and ends with the ratios.

A benchmark calls the `race` fixture once, for one side of one case. `--quick` leaves out the cases
marked `large`, and takes fewer rounds.
"""

import time
from collections import defaultdict

import pytest
import torch

from bench import report
from bench.steps import leaf, training_step

RESULTS: dict[report.Group, report.Cases] = defaultdict(lambda: defaultdict(dict))


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="small cases and few rounds")
    parser.addoption("--seconds", type=float, default=0.25, help="time to spend on one side")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.addinivalue_line("markers", "large: a benchmark that --quick leaves out")
    config.addinivalue_line("filterwarnings", "ignore:Sparse")  # torch's notice of beta state
    config.option.benchmark_quiet = True  # the ratios replace pytest-benchmark's own table


def pytest_runtest_setup(item):
    if item.config.getoption("quick") and item.get_closest_marker("large"):
        pytest.skip("left out by --quick")


@pytest.fixture(scope="session", autouse=True)
def settled_process():
    """Spares early cases what later ones would not pay.

    glibc keeps more freed memory after each larger block that it has freed, up to 32 MiB. And
    the first backward pass imports a good part of torch.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
    x = leaf(1 << 20)
    training_step(x.neg, [x])()


@pytest.fixture
def race(benchmark, request):
    """`race(group, case, side, function)` times `function`. Our side is called "ours".

    One call warms up and sets the number of rounds, at least 3. Given `rounds`, exactly that many
    calls are made. Returns the function's result.
    """
    seconds = request.config.getoption("seconds") / (5 if request.config.getoption("quick") else 1)

    def run(group, case, side, function, rounds=None):
        warmup = 0
        if rounds is None:
            start = time.perf_counter()
            function()
            once = time.perf_counter() - start
            if once < seconds:  # the first call also fills caches, so ask a second one
                function()
                once = time.perf_counter() - start - once
            rounds = max(3, min(1000, int(seconds / once)))
            warmup = rounds // 4
        benchmark.group = f"{group.name}: {case}"
        benchmark.extra_info.update(side=side, threads=torch.get_num_threads())
        result = benchmark.pedantic(function, rounds=rounds, warmup_rounds=warmup)
        if benchmark.stats:
            stats = benchmark.stats.stats
            RESULTS[group][case][side] = report.Timing(stats.median, stats.iqr / stats.median)
        return result

    return run


def pytest_terminal_summary(terminalreporter):
    if RESULTS:
        terminalreporter.section(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    for group, cases in RESULTS.items():
        for line in report.lines(group, cases):
            terminalreporter.write_line(line)
