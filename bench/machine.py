"""What the operating system says about this processor and this process's memory."""

import ctypes
import platform
import re
from pathlib import Path

import torch

STATUS = Path("/proc/self/status")


def describe():
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    processor = named[1] if named else platform.machine()
    return (
        f"{processor} ({torch.backends.cpu.get_cpu_capability()}), "
        f"{torch.get_num_threads()} threads, torch {torch.__version__}"
    )


def status_bytes(status, key):
    return 1024 * int(re.search(rf"{key}:\s*(\d+) kB", status)[1])


def peak_memory(function):
    """The most resident memory that a call adds, whichever library allocates it. Linux only."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or the call would reuse freed pages unseen
    STATUS.with_name("clear_refs").write_text("5")  # resets this process's high-water mark
    before = status_bytes(STATUS.read_text(), "VmRSS")
    function()
    return max(0, status_bytes(STATUS.read_text(), "VmHWM") - before)
