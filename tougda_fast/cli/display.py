"""Results go to standard output, and everything else to standard error."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn
from rich.table import Table

from tougda_fast.cli.flags import naming_flags
from tougda_fast.data import Domain
from tougda_fast.evaluation.scores import readable
from tougda_fast.training.loop import Epoch


def _console(stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(line: str) -> None:
    """Print a line on standard error, with flags in place of Python's arguments."""
    _console(stderr=True).print(naming_flags(line), soft_wrap=True)


class _Saying(logging.Handler):
    """Says each message, or the first on each `topic`, once: a command may make many fits."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        topic = getattr(record, "topic", record.getMessage())
        if topic not in self._said:
            self._said.add(topic)
            say(record.getMessage())


@contextmanager
def saying_the_log() -> Iterator[None]:
    """In this block, what the library logs is shown to the user."""
    log, handler = logging.getLogger("tougda_fast"), _Saying()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def say_read(role: str, domain: Domain) -> None:
    """Say what a domain holds, under its role, and then its notes."""
    say(f"{role:<8}{domain.describe()}")
    for note in domain.notes:
        say(f"{'':<8}{note}")


def print_json(value: object) -> None:
    """Print a value as one line of JSON."""
    print(json.dumps(value))


def print_table(header: Sequence[str] | None, rows: Iterable[Iterable[object]]) -> None:
    """Print rows in aligned columns, under any header."""
    table = Table(*header or (), show_header=bool(header), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    for column in table.columns:
        column.overflow = "fold"
    _console(stderr=False).print(table)


def print_result(result: dict[str, Any], as_json: bool) -> None:
    """Print a command's result, as JSON or as a table of names and values."""
    if as_json:
        print_json(result)
    else:
        print_table(None, readable(result).items())


@contextmanager
def progress_bars(prefix: str = "") -> Iterator[Callable[[Epoch], None]]:
    """An observer for `fit` that shows one bar a phase."""
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars: dict[str, TaskID] = {}
    with Progress(*columns, console=_console(stderr=True), refresh_per_second=4) as progress:

        def observe(epoch: Epoch) -> None:
            phase = epoch.phase
            if phase.name not in bars:
                bars[phase.name] = progress.add_task(prefix + phase.name, total=phase.epochs)
            progress.update(bars[phase.name], completed=epoch.in_phase)

        yield observe
