"""Both back ends compile for real GPUs, and an install survives the CUDA build's absence."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.backends.binaries import dump, read_ptx, spilled_bytes
from tests.backends.runners import HAS_GPU, NEEDS_TRITON, ROOT, load_module
from tougda_fast.backends.cuda import CudaLaunchers
from tougda_fast.backends.self_check import run_call, sample_calls

pytestmark = pytest.mark.slow
ARCHITECTURES = [80, 90]


def build(folder, **environment):
    """Runs setup.py with a C++ compiler that always fails, which saves the CPU build's time."""
    pytest.importorskip("pybind11")
    command = [sys.executable, "setup.py", "build_ext", "-b", folder, "-t", folder / "objects"]
    environment = os.environ | {"CC": "false", "CXX": "false"} | environment
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    return folder / "tougda_kernels"


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    (binary,) = build(tmp_path_factory.mktemp("cuda"), TOUGDA_CUDA="1").glob("_cuda*")
    return binary


@NEEDS_TRITON
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_triton_kernel_compiles_with_no_spills_or_atomics(architecture):
    command = [sys.executable, "-m", "tests.backends.compile_triton", str(architecture)]
    lines = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"TRITON_INTERPRET": "0"})
    compiled = [json.loads(line) for line in lines.splitlines()]
    sources = "".join(path.read_text() for path in ROOT.glob("csrc/triton/*.py"))
    assert {each["name"] for each in compiled} == set(re.findall(r"@kernel\ndef (\w+)", sources))
    assert [each for each in compiled if each["spilled_bytes"] or each["atomics"]] == []
    wide = {each["name"] for each in compiled if each["wide_loads"]}
    assert wide >= {"aggregate_spans", "mask_gradient", "reduce_spans", "spread_gradient"}


@NEEDS_TRITON
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_cuda_kernel_compiles_with_no_spills(extension, architecture):
    spilled = spilled_bytes(extension, f"--gpu-architecture=sm_{architecture}")
    assert len(spilled) == dump(extension, "--dump-ptx").count(".entry ") > 0
    assert not any(spilled)


@NEEDS_TRITON
def test_cuda_kernels_have_no_atomics_and_load_vectors_whole(extension):
    kernels = {ptx.split("(")[0]: read_ptx(ptx) for ptx in dump(extension, "-ptx").split(".entry ")}
    assert not any(kernel["atomics"] for kernel in kernels.values())
    on_vectors = [kernel for name, kernel in kernels.items() if re.search("Li[48]E", name)]
    assert on_vectors and all(kernel["wide_loads"] for kernel in on_vectors)


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
def test_without_a_driver_the_extension_imports_and_a_launch_raises(extension):
    with pytest.raises(RuntimeError, match="CUDA error: "):
        run_call(CudaLaunchers(load_module(extension)), *next(sample_calls()))


@pytest.mark.parametrize(
    ("switch", "nvcc", "reason"),
    [
        ("0", "exit 0", "TOUGDA_CUDA=0"),
        ("1", None, "nvcc was not found"),
        ("1", "echo 'error: unsupported host' >&2; exit 1", "nvcc failed.*unsupported host"),
        pytest.param(
            "", "exit 0", "no NVIDIA driver", marks=pytest.mark.skipif(HAS_GPU, reason="has one")
        ),
    ],
)
def test_a_build_without_cuda_succeeds_and_leaves_the_reason(switch, nvcc, reason, tmp_path):
    if nvcc:
        (program := tmp_path / "bin" / "nvcc").parent.mkdir()
        program.write_text(f"#!/bin/sh\n{nvcc}\n")
        program.chmod(0o755)
    package = build(tmp_path, TOUGDA_CUDA=switch, CUDA_HOME=str(tmp_path))
    assert not list(package.glob("_cuda*"))
    assert re.search(reason, (package / "cuda" / "not_built.txt").read_text())
