"""The ways to run the GPU kernels: on a GPU, or without one through an interpreter and a shim."""

import functools
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from tougda_fast.backends import choice
from tougda_fast.backends.cuda import CudaLaunchers
from tougda_fast.backends.gpu import GpuBackend
from tougda_fast.backends.self_check import map_tensors, run_call

ROOT = Path(__file__).parents[2]
SHIM = Path(__file__).parent / "cuda_shim"
HAS_GPU = torch.cuda.is_available()
HAS_TRITON = importlib.util.find_spec("triton") is not None
NEEDS_GPU = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="needs a CUDA device")]
NEEDS_TRITON = pytest.mark.skipif(not HAS_TRITON, reason="needs Triton")
INTERPRETER_LIMIT = 400  # rows or entries in a call: the interpreter takes milliseconds for each


def interpreting():
    return mock.patch.dict(os.environ, TRITON_INTERPRET="1")


if HAS_TRITON and not HAS_GPU:
    # Triton decides between compiling and interpreting as it is imported, and torch imports it too.
    with interpreting():
        importlib.import_module("triton")


def load_module(path):
    """A build of `_cuda`, under a name of its own: pybind11 keeps one module for each name."""
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}_build._cuda", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def compile_for_shim(sources, target, *flags):
    """A misaligned access or an overflow stops the process, as the first would stop a GPU."""
    compiler = sys.platform == "linux" and shutil.which("g++")
    if not compiler or int(subprocess.check_output([compiler, "-dumpversion"]).split(b".")[0]) < 12:
        pytest.skip("the CUDA shim needs Linux and g++ 12 or later")
    checks = ["-fsanitize=alignment,signed-integer-overflow", "-fsanitize-undefined-trap-on-error"]
    command = [compiler, "-std=c++17", "-O1", "-U_FORTIFY_SOURCE", f"-I{SHIM}", *checks, *flags]
    subprocess.run([*command, "-x", "c++", *sources, "-o", target], check=True)


@functools.cache
def shim_backend():
    """The CUDA extension, compiled against the shim and kept until a source changes."""
    pybind11 = pytest.importorskip("pybind11")
    inputs = sorted([*ROOT.glob("csrc/common/*"), *ROOT.glob("csrc/cuda/*.[ch]*"), *SHIM.iterdir()])
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, inputs))).hexdigest()[:16]
    target = ROOT / "build" / "shim" / digest / f"_cuda{sysconfig.get_config_var('EXT_SUFFIX')}"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_suffix(f".{os.getpid()}")
        compile_for_shim(
            [ROOT / "csrc/cuda/module.cpp", ROOT / "csrc/cuda/kernels.cu"], unfinished,
            "-shared", "-fPIC", "-fvisibility=hidden", f'-DTOUGDA_SOURCE_DIGEST="{digest}"',
            f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}",
        )  # fmt: skip
        unfinished.replace(target)
    return GpuBackend(CudaLaunchers(load_module(target)))


class Forwarding:
    """A back end whose every kernel is `run(name, call, *outputs)`."""

    def __init__(self, run):
        self.run = run

    def __getattr__(self, name):
        return functools.partial(self.run, name)


def interpreted_backend():
    if HAS_GPU or not HAS_TRITON:
        pytest.skip("the interpreter is for machines with Triton and no GPU")
    with interpreting():
        backend = GpuBackend(importlib.import_module("tougda_fast.backends.triton"))

    def run(name, call, *outputs):
        gathered = getattr(call, "indices", getattr(call, "src", None))
        if max(len(outputs[0]), 0 if gathered is None else len(gathered)) > INTERPRETER_LIMIT:
            pytest.skip("too large for Triton's interpreter")
        with interpreting(), np.errstate(all="ignore"):
            getattr(backend, name)(call, *outputs)

    return Forwarding(run)


def gpu_backend(name):
    """The real back end, with no fall-back: a failed self-check must fail the tests."""
    if isinstance(backend := choice._load(name), str):
        pytest.skip(backend)
    return backend


def on_gpu(name):
    """Takes each call to the GPU and its results back, so that tests written for the CPU apply."""
    backend = gpu_backend(name)

    def run(kernel, call, *outputs):
        results = run_call(backend, kernel, map_tensors(torch.Tensor.cuda, call))
        for output, result in zip(outputs, results, strict=True):
            output.copy_(result)

    return Forwarding(run)


# Each gives a back end that takes tensors in host memory.
RUNNERS = {
    "cuda-shim": shim_backend,
    "triton-interpreter": interpreted_backend,
    "cuda-gpu": functools.partial(on_gpu, "cuda"),
    "triton-gpu": functools.partial(on_gpu, "triton"),
}


def runner_params(slow=()):
    marks = dict.fromkeys(slow, pytest.mark.slow) | {"cuda-gpu": NEEDS_GPU, "triton-gpu": NEEDS_GPU}
    return [pytest.param(name, marks=marks.get(name, ())) for name in RUNNERS]
