"""Which back end serves a device."""

import functools
import importlib
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch

from ..errors import InputError
from .native import load_cpu

BackendName = Literal["auto", "cpu", "triton", "cuda", "reference"]

# name: (the device type that it serves, its loader), in order of preference.
# A loader raises ImportError, with the reason, when its back end is not there.
_BACKENDS: dict[str, tuple[str | None, Callable[[], Any]]] = {
    "cpu": ("cpu", load_cpu),
    "reference": (None, lambda: importlib.import_module(".reference", __package__)),
}
_requested = "auto"  # not thread-local: autograd may run a backward pass on a thread of its own


@functools.cache
def _load(name: str) -> Any:
    """The back end, or as text the reason why there is none."""
    try:
        return _BACKENDS[name][1]()
    except ImportError as error:
        return str(error)


def availability() -> dict[str, str | None]:
    """For each back end, None if it can run and otherwise the reason."""
    return {name: _load(name) if isinstance(_load(name), str) else None for name in _BACKENDS}


@functools.cache
def _resolve(requested: str, device_type: str) -> str:
    if requested != "auto":
        if _BACKENDS[requested][0] not in (None, device_type):
            raise InputError(f"The {requested} back end cannot run on the {device_type} device.")
        return requested
    for name, (serves, _) in _BACKENDS.items():
        if serves == device_type:
            if not isinstance(_load(name), str):
                return name
            warnings.warn(
                f"tougda_fast cannot use its {name} kernels ({_load(name)}), so a slower back end "
                "runs. Install a compiler for them and reinstall; `tougda info` shows the state.",
                stacklevel=2,
            )
    return "reference"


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


def backend_name(device: torch.device | str = "cpu") -> str:
    """The name of the back end that operators on `device` use now."""
    return _resolve(_requested, torch.device(device).type)


def backend_for(device: torch.device) -> Any:
    return _load(_resolve(_requested, device.type))


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run every operator on one back end, in all threads, until the block ends."""
    global _requested
    if name != "auto":
        if name not in _BACKENDS:
            raise InputError(f"There is no back end {name!r}: choose from {', '.join(_BACKENDS)}.")
        if isinstance(_load(name), str):
            raise InputError(f"The {name} back end is not available: {_load(name)}.")
    before, _requested = _requested, name
    try:
        yield
    finally:
        _requested = before
