"""The GPU kernels at the level of their contract. tests/ops runs them through the operators."""

import mmap
import subprocess

import pytest
import torch

from tests.backends.runners import (
    ROOT,
    RUNNERS,
    compile_for_shim,
    gpu_backend,
    runner_params,
    shim_backend,
)
from tests.oracles import TOLERANCE
from tougda_fast.backends import cuda, kernels, reference
from tougda_fast.backends.gpu import Split
from tougda_fast.backends.self_check import find_fault, map_tensors, run_call, sample_calls

CPU = torch.device("cpu")
SLOW_INTERPRETER = runner_params(slow=["triton-interpreter"])


def check_calls(backend, width, dtype, place=torch.clone):
    for name, call in sample_calls(width, dtype):
        placed = map_tensors(place, call)
        outputs = [x.fill_(torch.nan) for x in placed.outputs()]
        getattr(backend, name)(placed, *outputs)
        for got, wanted in zip(outputs, run_call(reference, name, call), strict=True):
            size = wanted.abs().max().item() if wanted.numel() else 0
            torch.testing.assert_close(got.cpu(), wanted, rtol=0, atol=TOLERANCE[got.dtype] * size)


@pytest.mark.parametrize("runner", runner_params())
def test_the_self_check_passes(runner):
    assert find_fault(RUNNERS[runner](), CPU) is None


@pytest.mark.parametrize(
    ("width", "dtype"),
    [(1, torch.float32), (128, torch.float32), (264, torch.bfloat16), (37, torch.float16)],
)
@pytest.mark.parametrize("runner", SLOW_INTERPRETER)
def test_every_output_is_filled_as_the_reference_fills_it(runner, width, dtype):
    check_calls(RUNNERS[runner](), width, dtype)


def off_by_one(x, device="cpu"):
    return x.new_empty(x.numel() + 1, device=device)[1:].view(x.shape).copy_(x)


def test_tensors_that_start_between_vectors_get_narrow_loads_on_the_shim():
    check_calls(shim_backend(), 16, torch.bfloat16, off_by_one)


def test_tensors_that_start_between_vectors_get_narrow_loads(gpu):
    check_calls(gpu_backend(gpu), 16, torch.bfloat16, lambda x: off_by_one(x, "cuda"))


@pytest.mark.parametrize("runner", SLOW_INTERPRETER)
def test_runs_repeat_bit_for_bit(runner):
    backend = RUNNERS[runner]()
    for name, call in sample_calls():
        first, *others = [
            run_call(backend, name, call) for _ in range(2 if "triton" in runner else 6)
        ]
        assert all(all(map(torch.equal, first, other)) for other in others)


@pytest.mark.slow
@pytest.mark.parametrize("runner", runner_params())
def test_rows_beyond_two_billion_elements_are_reached(runner):
    rows, width = 2**25 + 2, 64
    untouched = mmap.mmap(-1, rows * width * 2)
    h = torch.frombuffer(untouched, dtype=torch.float16).view(rows, width)
    h[-1] = torch.arange(width)
    last = torch.tensor([rows - 1], dtype=torch.int32)
    call = kernels.Aggregate(torch.tensor([0, 1]), last, None, None, None, h)
    assert torch.equal(run_call(RUNNERS[runner](), "aggregate", call)[0][0], h[-1])


@pytest.mark.parametrize("runner", SLOW_INTERPRETER)
def test_longer_chunks_give_the_same_results(runner, monkeypatch):
    monkeypatch.setattr(Split, "of", lambda entries: Split(entries, -(-entries // 128), 7))
    check_calls(RUNNERS[runner](), 8, torch.float32)


@pytest.mark.parametrize("entries", [0, 64, 65, 22_000, 2_400_000, 2**31, 2**36 - 1])
def test_pieces_cover_the_entries_and_stay_few(entries):
    _, pieces, bits = Split.of(entries)
    assert max(pieces, 1) << bits >= entries
    assert pieces <= 12 * entries**0.5


def test_too_little_scratch_is_refused(monkeypatch):
    backend, (name, call) = shim_backend(), next(sample_calls())
    monkeypatch.setattr(cuda, "_needs", lambda call: (Split.of(len(call.indices)), 3))
    with pytest.raises(RuntimeError, match="too little scratch"):
        run_call(backend, name, call)


@pytest.mark.slow
@pytest.mark.parametrize("wait", ["__syncthreads()", "tougda::Team(4).sum(1)"])
def test_the_shim_notices_a_thread_that_leaves_the_others_waiting(wait, tmp_path):
    (source := tmp_path / "diverges.cpp").write_text(
        f'#include "{ROOT}/csrc/cuda/runtime.cuh"\n'
        f"void kernel(unsigned absent) {{ if (threadIdx.x != absent) {wait}; }}\n"
        "int main() { tougda::start({}, kernel, 1, 999u);\n"
        "  try { tougda::start({}, kernel, 1, 5u); } catch (...) { return 0; }\n"
        "  return 1; }\n"
    )
    compile_for_shim([source], tmp_path / "diverges")
    assert subprocess.run(tmp_path / "diverges").returncode == 0
