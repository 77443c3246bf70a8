"""Compiles, with no GPU, the kernels that the launchers ask for, and prints a JSON line for each.

    python -m tests.backends.compile_triton 80

It needs a process of its own, since one that interprets Triton cannot compile it.
"""

import json
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from tests.backends.binaries import read_ptx, spilled_bytes
from tougda_fast.backends import kernels
from tougda_fast.backends import triton as launchers
from tougda_fast.backends.self_check import run_call, sample_calls

# 16 is the self-check's width. 301 is too ragged for wide loads, and too wide for one tile.
SHAPES = {256: torch.float32, 128: torch.float32, 16: torch.float32, 3: torch.float32}
SHAPES |= {64: torch.bfloat16, 301: torch.float16}
UNGATED = {"score_dst": None, "score_src": None, "edge_score": None, "seed": None}
GATINGS = [
    {"mode": kernels.RELAXED},
    {"mode": kernels.MEAN_GATE, "seed": None, "edge_score": None, "edge_weight": None},
    {"mode": kernels.UNGATED, "norm": kernels.MEAN_NORM, **UNGATED},
    {"mode": kernels.UNGATED, "norm": kernels.NO_NORM, **UNGATED},
]


def calls():
    for width, dtype in SHAPES.items():
        yield from sample_calls(width, dtype)
    sample = dict(sample_calls(128))
    weigh, backward, product = sample["weigh"], sample["weigh_backward"], sample["aggregate"]
    for gating in GATINGS:
        yield "weigh", weigh._replace(**gating)
        yield "weigh_backward", backward._replace(forward=weigh._replace(**gating))
    h, readout = product.h, sample["segment_reduce"]
    yield "aggregate", product._replace(values=None, diagonal=None, probe=None, residual=h)
    yield "aggregate", kernels.Aggregate(None, None, None, None, None, h, h, relu=True)
    yield "epilogue_backward", kernels.EpilogueBackward(h, h, None, 0.0, False)
    mean = kernels.Reductions(1, -1, 0, -1, -1)
    yield "segment_reduce", readout._replace(at=mean)
    back = kernels.SegmentReduceBackward(h, None, None, readout.indptr, mean, len(readout.src))
    yield "segment_reduce_backward", back


def describe(compiled):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(compiled.asm["cubin"])
        (spilled,) = spilled_bytes(file.name)
    return {"name": compiled.name, "spilled_bytes": spilled, **read_ptx(compiled.asm["ptx"])}


def main(capability):
    """Each launch goes through Triton's own specialisation, and stops short of the driver."""
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    triton.runtime.driver.set_active(driver)
    run, compiled = triton.JITFunction.run, {}

    def compile_only(kernel, *args, warmup, **options):
        binary = run(kernel, *args, warmup=True, **options)
        compiled[binary.hash] = binary

    triton.JITFunction.run = compile_only
    for name, call in calls():
        run_call(launchers, name, call)
    for binary in compiled.values():
        print(json.dumps(describe(binary)))


if __name__ == "__main__":
    main(int(sys.argv[1]))
