from typing import NamedTuple

import pytest

from tests.cli.commands import quick
from tests.fixtures.pairs import write_pair
from tests.reports.pages import skip_drawing
from tougda_fast.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def message(self):
        """The one line with which a user's mistake ends."""
        *before, last = self.err.splitlines()
        assert (self.status, self.out) == (2, ""), self.err
        assert last.startswith("error: ") and not any("error" in line for line in before), self.err
        return last


@pytest.fixture
def tougda(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in an empty folder. It must succeed unless `fails`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        outcome = Outcome(status, *capsys.readouterr())
        assert bool(status) == fails, outcome.err
        return outcome

    return run


@pytest.fixture
def train(tougda, monkeypatch, request):
    """A short run from `source/` to `target/`, without the report's slow figures."""
    skip_drawing(monkeypatch)
    if not request.node.get_closest_marker("slow"):  # those compare with other processes' runs
        monkeypatch.setattr("tougda_fast.tougda.committee.models._TREES", 5)

    def run(*flags, source="source", target="target", fails=False):
        return tougda("train", "--source", source, "--target", target, *quick(*flags), fails=fails)

    return run


@pytest.fixture
def tables(tmp_path):
    return write_pair("table", tmp_path)
