"""Builds the kernels. They do not link torch, and a failed build leaves a working install.

The CUDA kernels are built if nvcc and an NVIDIA driver are found. TOUGDA_CUDA=1 builds them without
a driver, and TOUGDA_CUDA=0 leaves them out.
"""

import ctypes
import os
import platform
import runpy
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

CSRC = Path("csrc")
source_digest = runpy.run_path(str(CSRC / "digest.py"))["source_digest"]

FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-fno-math-errno", "-Wno-psabi"]
# name: (bytes in a vector, flags)
INSTRUCTION_SETS = {"baseline": (16, [])}
if platform.machine().lower() in {"x86_64", "amd64"}:
    FLAGS.append("-DTOUGDA_X86")
    AVX2 = ["-mavx2", "-mfma"]
    AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"]
    INSTRUCTION_SETS |= {"avx2": (32, AVX2), "avx512": (64, AVX512)}
# Machine code for Ampere, Ada and Hopper, and PTX that the driver compiles for later GPUs.
NVCC_FLAGS = [
    *["-std=c++17", "-O3", "-shared", "-arch=compute_80", "-code=sm_80,sm_90,compute_80"],
    "-Xcompiler=-fPIC,-fvisibility=hidden",
    "-Xlinker=--exclude-libs,ALL",  # keeps the static CUDA runtime apart from torch's
]


def files(*patterns):
    return sorted(path.as_posix() for pattern in patterns for path in CSRC.glob(pattern))


def stamp(backend):
    return f'-DTOUGDA_SOURCE_DIGEST="{source_digest(CSRC, backend)}"'


def find_nvcc():
    if home := os.environ.get("CUDA_HOME"):
        return shutil.which("nvcc", path=os.path.join(home, "bin"))
    return shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


def why_skip_cuda():
    switch = os.environ.get("TOUGDA_CUDA")
    if switch == "0":
        return "TOUGDA_CUDA=0 was set at install"
    if not find_nvcc():
        return "nvcc was not found at install: put it on PATH, or set CUDA_HOME, and reinstall"
    if switch != "1":
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            return "no NVIDIA driver was found at install: reinstall with TOUGDA_CUDA=1"
    return None


CPU = Extension(
    "tougda_kernels._cpu",
    sources=files("cpu/*.cpp"),
    depends=files("common/*.h", "cpu/*.h"),
    optional=True,
)
CUDA = Extension(
    "tougda_kernels._cuda",
    sources=files("cuda/*.cpp", "cuda/*.cu"),
    depends=files("common/*.h", "cuda/*.h", "cuda/*.cuh"),
    optional=True,
)


class BuildKernels(build_ext):
    def run(self):
        self.parallel = 2  # the two extensions side by side
        self.why_no_cuda = why_skip_cuda()
        super().run()
        # Only now is this the final place, if the build is in place.
        binary = Path(self.get_ext_fullpath(CUDA.name))
        note = binary.parent / "cuda" / "not_built.txt"  # for `tougda info`
        note.unlink(missing_ok=True)
        if self.why_no_cuda:
            binary.unlink(missing_ok=True)
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(self.why_no_cuda, "utf-8")

    def build_extension(self, ext):
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        if ext.name == CPU.name:
            self.build_cpu(ext, target)
        elif not self.why_no_cuda:
            self.build_cuda(ext, target)

    def build_cuda(self, ext, target):
        includes = [f"-I{folder}" for folder in (pybind11.get_include(), *self.include_dirs)]
        command = [find_nvcc(), *NVCC_FLAGS, stamp("cuda"), *includes, *ext.sources, "-o", target]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
        except (OSError, subprocess.CalledProcessError) as error:
            lines = (getattr(error, "stderr", "").strip() or str(error)).splitlines()
            cause = next((line for line in lines if "error" in line), lines[0])
            self.why_no_cuda = f"nvcc failed at install: {cause.strip()}"
            raise CompileError("\n".join(lines)) from error

    def build_cpu(self, ext, target):
        """Compile the vector kernels once per instruction set, side by side with the rest."""
        jobs = [
            (
                "csrc/cpu/vector_kernels.cpp",
                name,
                [f"-DTOUGDA_KERNELS={name}_kernels", f"-DTOUGDA_VECTOR_BYTES={size}", *flags],
            )
            for name, (size, flags) in INSTRUCTION_SETS.items()
        ]
        jobs += [(path, "shared", [stamp("cpu")]) for path in ext.sources if path != jobs[0][0]]

        def compile_one(job):
            source, folder, flags = job
            return self.compiler.compile(
                [source],
                output_dir=os.path.join(self.build_temp, folder),
                include_dirs=[pybind11.get_include()],
                extra_postargs=FLAGS + flags,
            )[0]

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_one, jobs))
        self.compiler.link_shared_object(objects, str(target), target_lang="c++")


setup(
    packages=[*find_packages(include=["tougda_fast*"]), "tougda_kernels", "tougda_kernels.triton"],
    ext_modules=[CPU, CUDA],
    cmdclass={"build_ext": BuildKernels},
)
