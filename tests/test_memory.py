import subprocess
import sys

import pytest

from tougda_fast import memory
from tougda_fast.memory import GB


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes files of a machine with 8 GB free."""
    monkeypatch.setattr(memory, "PROC", tmp_path / "proc")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_resource_limits", list)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    write({"proc/meminfo": f"MemTotal: 99999999 kB\nMemAvailable:  {8 * GB // 1024} kB"})
    return write


def test_a_plan_can_only_lower_what_the_machine_has(system):
    for planned, wanted in ((0, 8), (2, 2), (50, 8)):
        with memory.planning_for(planned):
            assert memory.available() == wanted * GB
    assert memory.available() == 8 * GB


def test_the_tightest_control_group_counts_and_its_cache_of_files_is_free(system):
    system(
        {
            "proc/self/cgroup": "0::/pod/job",
            "cgroup/pod/job/memory.max": "max",
            "cgroup/pod/job/memory.current": GB,
            "cgroup/pod/memory.max": 4 * GB,
            "cgroup/pod/memory.current": 4 * GB,
            "cgroup/pod/memory.stat": f"anon 5\nactive_file {GB}\ninactive_file {2 * GB}",
        }
    )
    assert memory.available() == 3 * GB


def test_a_container_of_version_1_sees_its_own_group_at_the_root(system):
    system(
        {
            "proc/self/cgroup": "5:cpu:/docker/1\n4:memory:/docker/1",
            "cgroup/memory/memory.limit_in_bytes": 3 * GB,
            "cgroup/memory/memory.usage_in_bytes": 2 * GB,
            "cgroup/memory/memory.stat": f"inactive_file 7\ntotal_inactive_file {GB}",
        }
    )
    assert memory.available() == 2 * GB


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")
@pytest.mark.parametrize("limit", ["RLIMIT_DATA", "RLIMIT_AS"])
def test_what_a_resource_limit_leaves_can_be_allocated_and_no_more(limit):
    script = f"""
import resource, runpy
available = runpy.run_path({memory.__file__!r})["available"]
resource.setrlimit(resource.{limit}, (10**8, 10**8))
held = bytearray(3 * 10**7)
room = available()
bytes(room - 10**6)
try:
    bytes(room + 10**6)
except MemoryError:
    print("refused")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "refused\n"
