"""Which device to run on, and which back end serves it."""

import functools
import importlib
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch

from tougda_fast.backends import cuda, reference
from tougda_fast.backends.gpu import GpuBackend
from tougda_fast.backends.native import check_triton_sources, load_cpu
from tougda_fast.backends.self_check import find_fault
from tougda_fast.errors import InputError


def _why_no_gpu() -> str | None:
    if not torch.backends.cuda.is_built():
        return f"this build of torch ({torch.__version__}) has no CUDA support"
    return None if torch.cuda.is_available() else "torch finds no CUDA device or driver"


def resolve_device(name: str) -> torch.device:
    """The device for "auto", "cpu", "cuda" or "cuda:1". "auto" is a GPU if there is one."""
    if name == "auto":
        name = "cpu" if _why_no_gpu() else "cuda"
    if name == "cpu":
        return torch.device("cpu")
    if not re.fullmatch(r"cuda(:\d+)?", name):
        raise InputError(f"There is no device {name!r}: choose auto, cpu, cuda or cuda:<number>.")
    if reason := _why_no_gpu():
        raise InputError(f"The {name} device is not available: {reason}. Choose cpu or auto.")
    index = int(name[5:] or torch.cuda.current_device())
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"There is no device {name}: the last one is cuda:{count - 1}.")
    return torch.device("cuda", index)


def _interpreting() -> bool:
    """Whether Triton runs its kernels in Python, which works on any device."""
    return os.environ.get("TRITON_INTERPRET") == "1"


def _load_triton() -> GpuBackend:
    if not _interpreting() and (reason := _why_no_gpu()):
        raise ImportError(reason)
    check_triton_sources()
    return GpuBackend(importlib.import_module(".triton", __package__))


def _load_cuda() -> GpuBackend:
    no_gpu = _why_no_gpu()
    try:
        launchers = cuda.load_launchers()
    except ImportError as error:
        raise ImportError(f"{no_gpu}, and {error}" if no_gpu else str(error)) from None
    if no_gpu:
        raise ImportError(no_gpu)
    return GpuBackend(launchers)


# name: (the device type that it serves, its loader), in order of preference.
# A loader raises ImportError, with the reason, when its back end is not there.
_BACKENDS: dict[str, tuple[str | None, Callable[[], Any]]] = {
    "cpu": ("cpu", load_cpu),
    "triton": ("cuda", _load_triton),
    "cuda": ("cuda", _load_cuda),
    "reference": (None, lambda: reference),
}
_requested = "auto"  # not thread-local: autograd may run a backward pass on a thread of its own


@functools.cache
def _load(name: str) -> Any:
    """The back end, or as text the reason why there is none."""
    try:
        return _BACKENDS[name][1]()
    except ImportError as error:
        return str(error)


def _why_absent(name: str) -> str | None:
    return _load(name) if isinstance(_load(name), str) else None


@functools.cache
def _why_unusable(name: str, device: torch.device) -> str | None:
    if isinstance(_load(name), GpuBackend):
        return find_fault(_load(name), device)
    return _why_absent(name)


def availability() -> dict[str, str | None]:
    """For each back end, None if it can run and otherwise the reason.

    Where there is a GPU this runs the self-checks, which takes seconds while Triton compiles.
    """
    reasons = {}
    for name in _BACKENDS:
        try:
            reasons[name] = _why_unusable(name, resolve_device("auto"))
        except RuntimeError as error:  # a stale build
            reasons[name] = str(error)
    return reasons


@functools.cache
def _resolve(requested: str, device: torch.device) -> str:
    if requested == "auto":
        candidates = [name for name, (serves, _) in _BACKENDS.items() if serves == device.type]
    elif _BACKENDS[requested][0] in (None, device.type) or (
        requested == "triton" and _interpreting()
    ):
        candidates = [requested]
    else:
        raise InputError(f"The {requested} back end cannot run on the {device.type} device.")
    chosen = next((name for name in candidates if not _why_unusable(name, device)), "reference")
    if candidates and chosen != candidates[0]:
        warnings.warn(
            f"tougda_fast cannot use its {candidates[0]} kernels "
            f"({_why_unusable(candidates[0], device)}), so the {chosen} back end runs. "
            "`tougda info` shows the state of each.",
            stacklevel=2,
        )
    return chosen


def backend_name(device: torch.device | str = "cpu") -> str:
    """Find out which kernels the operators use now.

    Args:
        device: where the operators' inputs are.

    Returns:
        "cpu", "triton", "cuda" or "reference".
    """
    return _resolve(_requested, torch.device(device))


def backend_for(device: torch.device) -> Any:
    return _load(_resolve(_requested, device))


def on_amd() -> bool:
    """Whether our CPU kernels are running on an AMD processor, for which MKL is not tuned."""
    return backend_name() == "cpu" and _load("cpu").extension.on_amd


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """For a loop that allocates the same tensors at every step.

    glibc would return them to the system each time, and faulting them back in costs a tenth of a
    step.
    """
    keep = (lambda _: None) if _why_absent("cpu") else _load("cpu").extension.keep_freed_memory
    keep(True)
    try:
        yield
    finally:
        keep(False)


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run every operator on one back end, in all threads, until the block ends.

    Args:
        name: "cpu", "triton", "cuda", "reference" (plain torch), or "auto" for the device's best.

    Raises:
        InputError: if that back end is not available. The message says why.

    Examples:
        >>> with use_backend("reference"):
        ...     backend_name("cpu")
        'reference'
    """
    global _requested
    if name != "auto":
        if name not in _BACKENDS:
            raise InputError(f"There is no back end {name!r}: choose from {', '.join(_BACKENDS)}.")
        if reason := _why_absent(name):
            raise InputError(f"The {name} back end is not available: {reason}.")
    before, _requested = _requested, name
    try:
        yield
    finally:
        _requested = before


def on_host() -> AbstractContextManager[None]:
    """For work on the CPU in the midst of a run whose back end serves only a GPU."""
    for_gpu = _requested != "auto" and _BACKENDS[_requested][0] == "cuda"
    return use_backend("auto" if for_gpu else _requested)
