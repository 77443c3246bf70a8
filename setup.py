"""Builds the kernels. They do not link torch, and a failed build leaves a working install."""

import os
import platform
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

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


def files(*patterns):
    return sorted(path.as_posix() for pattern in patterns for path in CSRC.glob(pattern))


class BuildKernels(build_ext):
    def build_extension(self, ext):
        """Compile the vector kernels once per instruction set, side by side with the rest."""
        jobs = [
            (
                "csrc/cpu/vector_kernels.cpp",
                name,
                [f"-DTOUGDA_KERNELS={name}_kernels", f"-DTOUGDA_VECTOR_BYTES={size}", *flags],
            )
            for name, (size, flags) in INSTRUCTION_SETS.items()
        ]
        stamp = f'-DTOUGDA_SOURCE_DIGEST="{source_digest(CSRC, "cpu")}"'
        jobs += [(path, "shared", [stamp]) for path in ext.sources if path != jobs[0][0]]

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
        target = self.get_ext_fullpath(ext.name)
        Path(target).unlink(missing_ok=True)
        self.compiler.link_shared_object(objects, target, target_lang="c++")


setup(
    ext_modules=[
        Extension(
            "tougda_kernels._cpu",
            sources=files("cpu/*.cpp"),
            depends=files("common/*.h", "cpu/*.h"),
            optional=True,
        )
    ],
    cmdclass={"build_ext": BuildKernels},
)
