"""Launches the CUDA kernels, on torch's current stream and with scratch memory from torch."""

import functools
import importlib.resources
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from tougda_fast.backends import kernels
from tougda_fast.backends.gpu import Split, scratch
from tougda_fast.backends.native import load_extension


def _needs(call: Any) -> tuple[Split, int]:
    """How a call's work is cut, and a bound on its floats of scratch, which the kernel checks."""
    match call:
        case kernels.Weigh():
            split = Split.of(len(call.indices))
            return split, 3 * (split.pieces + len(call.indptr)) + 4
        case kernels.WeighBackward():
            split = Split.of(len(call.values))
            return split, 2 * (split.pieces + len(call.scale)) + split.entries
        case kernels.Aggregate():
            split = Split.of(0 if call.indices is None else len(call.indices))
            return split, split.pieces * call.h.shape[1]
        case kernels.EpilogueBackward():
            split = Split.of(len(call.grad_out))
            return split, call.with_bias * (4 * split.pieces + 1) * call.grad_out.shape[1]
        case kernels.SegmentReduce():
            split = Split.of(len(call.src))
            return split, 3 * split.pieces * call.src.shape[1]
    split, (_, segments, width) = Split.of(call.rows), call.sizes()
    return split, ((call.at.max >= 0) + (call.at.min >= 0)) * (split.pieces + segments) * width


def _launch(kernel: Callable[..., None], call: Any, *outputs: Tensor) -> None:
    split, floats = _needs(call)
    memory = scratch(outputs[0], floats)
    # The tests run the same sources on tensors in host memory, where there is no stream.
    stream = torch.cuda.current_stream().cuda_stream if memory.is_cuda else 0
    kernel(call.sizes(), call, outputs, memory.get_device(), stream, split, memory, floats)


class CudaLaunchers:
    """Presents each function of the extension as the contract's."""

    def __init__(self, extension: ModuleType) -> None:
        self.extension = extension

    def __getattr__(self, name: str) -> Callable[..., None]:
        return functools.partial(_launch, getattr(self.extension, name))


def load_launchers() -> CudaLaunchers:
    """Needs no GPU. ImportError carries the reason that the build left, if it left one."""
    try:
        return CudaLaunchers(load_extension("cuda"))
    except ModuleNotFoundError:
        note = importlib.resources.files("tougda_kernels") / "cuda" / "not_built.txt"
        reason = note.read_text("utf-8") if note.is_file() else "reinstall with TOUGDA_CUDA=1"
        raise ImportError(f"the CUDA extension was not built ({reason})") from None
