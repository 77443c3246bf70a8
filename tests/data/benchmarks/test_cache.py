import subprocess
import sys

import pytest
import scipy.sparse as sp

from tests.data.samples import contents
from tougda_fast.data import Domain
from tougda_fast.data.benchmarks.cache import cache_path, cached

NETWORK = Domain([[0], [1]], sp.eye(2), [0, 1], notes=["merged"])


def test_a_network_is_parsed_once_and_again_only_if_its_copy_is_damaged():
    cached("g", lambda: NETWORK)
    again = cached("g", pytest.fail)
    assert (contents(again), again.notes) == (contents(NETWORK), NETWORK.notes)
    cache_path("g").write_bytes(cache_path("g").read_bytes()[:200])
    assert cached("g", lambda: NETWORK) is NETWORK
    cached("g", pytest.fail)


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert cached("g", lambda: NETWORK) is NETWORK


@pytest.mark.slow
@pytest.mark.realdata
def test_two_processes_can_fill_the_cache_at_once():
    code = (
        "from tougda_fast.data import load_domain; assert load_domain('DBLPv8').num_nodes == 5578"
    )
    runs = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert list(cache_path("DBLPv8").parent.iterdir()) == [cache_path("DBLPv8")]
    assert cached("DBLPv8", pytest.fail).num_nodes == 5578
