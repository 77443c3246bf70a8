"""The few facts about torch that it has no public way to ask for. No other module uses its insides.

Where a version of torch lacks one of the private functions, the answer is slower but still right.
"""

import functools
import sys
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

_T = TypeVar("_T")
_R = TypeVar("_R")

# "Yes" sends a call through torch's dispatcher, which is always allowed.
dispatch_mode_is_on: Callable[[], int] = getattr(torch._C, "_len_torch_dispatch_stack", lambda: 1)
profiler_is_on: Callable[[], bool] = getattr(torch.autograd, "_profiler_enabled", lambda: True)


def write_count(tensor: Tensor) -> int | None:
    """How often torch has changed `tensor` in place. None if it does not count."""
    return None if tensor.is_inference() else getattr(tensor, "_version", None)


def extension_path() -> str | None:
    """The file of torch's compiled module, through which its C interface can be reached."""
    return torch._C.__file__


def never_compiled(function: Callable[[_T], _R]) -> Callable[[_T], _R]:
    """`torch.compiler.disable`, put off until the compiler is loaded: it takes seconds to load."""
    disabled: list[Callable[[_T], _R]] = []

    @functools.wraps(function)
    def call(argument: _T) -> _R:
        if "torch._dynamo" not in sys.modules:
            return function(argument)
        if not disabled:
            disabled.append(torch.compiler.disable(function))
        return disabled[0](argument)

    return call
