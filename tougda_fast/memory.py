"""How much more memory this process may take before something stops it."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

GB = 10**9
PROC, CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")
# controller: the files of its limit and its use, and the prefix of its statistics
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
_planned: ContextVar[float] = ContextVar("planned", default=math.inf)


@contextmanager
def planning_for(gigabytes: float) -> Iterator[None]:
    """In this block no more than this counts as available. 0 sets no bound."""
    token = _planned.set(gigabytes * GB or math.inf)
    try:
        yield
    finally:
        _planned.reset(token)


def available() -> float:
    """Bytes, under the tightest of the machine, its control groups and the resource limits."""
    return max(0, min(_planned.get(), _machine(), *_control_groups(), *_resource_limits()))


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text().splitlines()
    except OSError:
        return []


def _numbers(path: Path) -> dict[str, int]:
    """From lines such as `VmData: 12 kB` and `active_file 4096`."""
    rows = (line.replace(":", " ").split() for line in _lines(path))
    return {
        row[0]: int(row[1]) * (1024 if row[-1] == "kB" else 1)
        for row in rows
        if len(row) > 1 and row[1].isdigit()
    }


def _machine() -> float:
    if (free := _numbers(PROC / "meminfo").get("MemAvailable")) is not None:
        return free
    with suppress(AttributeError, ValueError, OSError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
    return math.inf


def _control_groups() -> Iterator[float]:
    """Version 1 or 2. A group's ancestors limit it too, and its cache of files can be given up."""
    for line in _lines(PROC / "self" / "cgroup"):
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        *names, prefix = _CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        for folder in (CGROUPS / controller / level for level in (own, *own.parents)):
            limit, used = ("".join(_lines(folder / name)) for name in names)
            if limit.isdigit() and used.isdigit():
                statistics = _numbers(folder / "memory.stat")
                cache = sum(statistics.get(f"{prefix}{k}active_file", 0) for k in ("", "in"))
                yield int(limit) - int(used) + cache


def _resource_limits() -> Iterator[float]:
    try:
        import resource
    except ImportError:  # Windows
        return
    status = _numbers(PROC / "self" / "status")
    for kind, used in ((resource.RLIMIT_DATA, "VmData"), (resource.RLIMIT_AS, "VmSize")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit - status.get(used, 0)
