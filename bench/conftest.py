"""`pytest bench/` times our code beside its peers, and ends with a table for each operator.

A benchmark calls the `race` fixture once, for one side of one case. One that takes `graph` or
`width` runs for each of the usual ones, or for those that the command line names.
"""

import time
from pathlib import Path

import pytest
import torch

from bench import graphs, machine, report
from bench.steps import leaf, training_step
from tougda_fast import InputError

RUN, SAVED = pytest.StashKey[report.Run](), pytest.StashKey[dict]()


def pytest_addoption(parser):
    option = parser.getgroup("tougda_fast benchmarks").addoption
    option("--quick", action="store_true", help="small cases and few rounds")
    option("--seconds", type=float, default=0.25, help="time to spend on one side")
    option("--graph", action="append", help="only this graph: a path, a benchmark or a shape")
    option("--width", action="append", type=int, help="only this width")
    option("--threads", type=int, help="in place of torch's number")
    option("--memory", action="store_true", help="add the peak memory of a call (Linux)")
    option("--save", type=Path, help="write the timings to this file")
    option("--against", type=Path, help="compare with the timings in this file")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.addinivalue_line("markers", "large: a benchmark that --quick leaves out")
    config.addinivalue_line("filterwarnings", "ignore:Sparse")  # torch's notice of beta state
    config.option.benchmark_quiet = True  # the ratios replace pytest-benchmark's own table
    try:
        _apply(config.option)
        config.stash[SAVED] = _saved(config.option.against)
    except (InputError, OSError) as error:
        pytest.exit(str(error), returncode=2)
    config.stash[RUN] = report.Run(machine.describe())


def _apply(options):
    if any(n is not None and n < 1 for n in [options.threads, *(options.width or [])]):
        raise InputError("--threads and --width must be 1 or more.")
    if options.memory and not machine.STATUS.exists():
        raise InputError("--memory needs Linux.")
    if options.threads:
        torch.set_num_threads(options.threads)
    for name in options.graph or []:
        graphs.read(name)


def _saved(path):
    try:
        return {g.name: c for g, c in report.Run.load(path).groups.items()} if path else {}
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is not a file that --save wrote.") from None


def pytest_generate_tests(metafunc):
    options = metafunc.config.option
    widths = graphs.QUICK_WIDTHS if options.quick else graphs.WIDTHS
    for name, usual in (("graph", graphs.GRAPHS), ("width", widths)):
        marks = metafunc.definition.iter_markers("parametrize")
        if name in metafunc.fixturenames and not any(name in mark.args[0] for mark in marks):
            metafunc.parametrize(name, getattr(options, name) or usual)


def pytest_collection_modifyitems(config, items):
    """Keep what `--graph`, `--width` and `--quick` ask for."""

    def wanted(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        chosen = {name: getattr(config.option, name) for name in ("graph", "width")}
        if any(values and given.get(name) not in values for name, values in chosen.items()):
            return False
        return not (config.option.quick and item.get_closest_marker("large"))

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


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
def race(benchmark, pytestconfig):
    """`race(group, case, side, function)` times `function`. Our side is called "ours".

    One call warms up and sets the number of rounds, at least 3. Given `rounds`, exactly that many
    calls are timed. `group` may be a list of those that share this timing. Returns the result.
    """
    options, results = pytestconfig.option, pytestconfig.stash[RUN].groups
    seconds = options.seconds / (5 if options.quick else 1)

    def run(group, case, side, function, rounds=None, moved=None):
        warmup, groups = 0, group if isinstance(group, list) else [group]
        if rounds is None:
            start = time.perf_counter()
            function()
            once = time.perf_counter() - start
            if once < seconds:  # the first call also fills caches, so ask a second one
                function()
                once = time.perf_counter() - start - once
            rounds = max(3, min(1000, int(seconds / once)))
            warmup = rounds // 4
        benchmark.group = f"{groups[0].name}: {case}"
        benchmark.extra_info.update(side=side, threads=torch.get_num_threads())
        result = benchmark.pedantic(function, rounds=rounds, warmup_rounds=warmup)
        if benchmark.stats:
            stats = benchmark.stats.stats
            peak = machine.peak_memory(function) if options.memory else None
            timing = report.Timing(stats.median, stats.iqr / stats.median, peak, moved)
            for each in groups:
                results.setdefault(each, {}).setdefault(case, {})[side] = timing
        return result

    return run


@pytest.fixture
def estimate(pytestconfig):
    """`estimate(group, case, side, timing)` enters a side that is too slow to be timed whole."""

    def enter(group, case, side, timing):
        pytestconfig.stash[RUN].groups.setdefault(group, {}).setdefault(case, {})[side] = timing

    return enter


@pytest.fixture
def amount(pytestconfig):
    """`amount(name, value, unit, most)` reports a measurement beside its limit."""
    return lambda *fields: pytestconfig.stash[RUN].amounts.append(report.Amount(*fields))


def pytest_terminal_summary(terminalreporter, config):
    run, skips = config.stash[RUN], terminalreporter.stats.get("skipped", [])
    run.skipped = [skip.longrepr[2].removeprefix("Skipped: ") for skip in skips]
    if run.groups or run.amounts:
        terminalreporter.section(run.machine)
    for group, cases in run.groups.items():
        for line in report.lines(group, cases, config.stash[SAVED].get(group.name)):
            terminalreporter.write_line(line)
    for measured in run.amounts:
        terminalreporter.write_line(str(measured))
    if config.option.save:
        run.save(config.option.save)
