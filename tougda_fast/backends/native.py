"""Loads a compiled extension and presents it as a back end."""

import ctypes
import importlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor


class NativeBackend:
    """Hands each call's sizes, fields and outputs to the extension's function of the same name."""

    def __init__(self, extension: ModuleType) -> None:
        self.extension = extension

    def __getattr__(self, name: str) -> Callable[..., None]:
        kernel = getattr(self.extension, name)

        def launch(call: Any, *outputs: Tensor) -> None:
            kernel(call.sizes(), call, outputs)

        setattr(self, name, launch)
        return launch


def load_extension(backend: str) -> ModuleType:
    """Import `_cpu` or `_cuda`. ImportError means that it was not built; a stale one is an error."""
    extension = importlib.import_module(f"tougda_kernels._{backend}")
    # From a checkout, this package shadows the installed one but the binary is the installed one.
    csrc = Path(__file__).parents[2] / "csrc"
    if (csrc / "common" / "edge_math.h").exists():
        digest = importlib.import_module("tougda_kernels.digest").source_digest(csrc, backend)
        if digest != extension.source_digest:
            raise RuntimeError(
                f"{extension.__file__} was built from other sources than those in {csrc}. "
                f"Run `pip install .` in {csrc.parent} to rebuild it."
            )
    return extension


def load_cpu() -> NativeBackend:
    """The C++ kernels, running on torch's own threads."""
    extension = load_extension("cpu")
    torch_library = ctypes.CDLL(torch._C.__file__)  # symbols resolve through its dependencies
    functions = torch_library.torch_parallel_for, torch_library.torch_get_num_threads
    extension.use_thread_pool(*(ctypes.cast(f, ctypes.c_void_p).value for f in functions))
    return NativeBackend(extension)
