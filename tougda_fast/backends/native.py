"""Loads a compiled extension and presents it as a back end."""

import ctypes
import importlib
import importlib.resources
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import Tensor

from tougda_fast.backends.torch_internals import extension_path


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


def _refuse_stale(installed: object, matches: Callable[[Path], bool]) -> None:
    """From a checkout this package shadows the installed one, but the kernels are as installed."""
    csrc = Path(__file__).parents[2] / "csrc"
    if (csrc / "common" / "edge_math.h").exists() and not matches(csrc):
        raise RuntimeError(
            f"{installed} was built from other sources than those in {csrc}. "
            f"Run `pip install .` in {csrc.parent} to rebuild it."
        )


def check_triton_sources() -> None:
    installed = importlib.resources.files("tougda_kernels") / "triton"

    def is_installed(source: Path) -> bool:
        copy = installed / source.name
        return copy.is_file() and copy.read_bytes() == source.read_bytes()

    _refuse_stale(installed, lambda csrc: all(map(is_installed, csrc.glob("triton/*.py"))))


def load_extension(backend: str) -> ModuleType:
    """Import `_cpu` or `_cuda`. ImportError means that it is not built; a stale one is an error."""
    extension = importlib.import_module(f"tougda_kernels._{backend}")
    digest = importlib.import_module("tougda_kernels.digest").source_digest
    _refuse_stale(extension.__file__, lambda csrc: digest(csrc, backend) == extension.source_digest)
    return extension


def load_cpu() -> NativeBackend:
    """The C++ kernels, running on torch's own threads."""
    try:
        extension = load_extension("cpu")
    except ModuleNotFoundError:
        raise ImportError(
            "the C++ extension was not built: install a C++17 compiler and reinstall"
        ) from None
    torch_library = ctypes.CDLL(extension_path())  # symbols resolve through its dependencies
    functions = torch_library.torch_parallel_for, torch_library.torch_get_num_threads
    extension.use_thread_pool(*(ctypes.cast(f, ctypes.c_void_p).value for f in functions))
    return NativeBackend(extension)
