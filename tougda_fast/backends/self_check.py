"""Runs every kernel of a back end on a tiny graph and compares it with the reference."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from tougda_fast.backends import kernels, reference

_NODES, _EDGES = 12, 200


def run_call(backend: Any, name: str, call: Any) -> kernels.Outputs:
    outputs = call.outputs()
    getattr(backend, name)(call, *outputs)
    return outputs


def map_tensors(change: Callable[[Tensor], Tensor], call: Any) -> Any:
    """The same call with each of its tensors changed."""
    if isinstance(call, tuple):
        return type(call)(*[map_tensors(change, field) for field in call])
    return change(call) if isinstance(call, Tensor) else call


def sample_calls(width: int = 16, dtype: torch.dtype = torch.float32) -> Iterator[tuple[str, Any]]:
    """A call of each kernel, by name, on the CPU. Torch's own generator is left alone."""
    generator = torch.Generator("cpu").manual_seed(0)

    def real(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu") - 0.5

    def integers(high: int, *shape: int) -> Tensor:
        return torch.randint(high, shape, generator=generator, device="cpu")

    senders, receivers = integers(_NODES, 2, _EDGES)
    receivers[:140], senders[60:] = 2, 5  # rows long enough to be split, in both directions
    edges = kernels.SortEdges(senders, receivers, _NODES, _NODES)
    indptr, indices, order = run_call(reference, "sort_edges", edges)
    transposed = run_call(reference, "transpose", kernels.Transpose(indptr, indices, _NODES))
    seed = integers(2**63 - 1, 1)

    weigh = kernels.Weigh(
        indptr, indices, order, real(_NODES), real(_NODES), real(_EDGES), real(_EDGES) + 1, seed,
        kernels.HARD, kernels.SYMMETRIC, 1.0, 0.5, 0.3, _NODES // 2, False,
    )  # fmt: skip
    yield "weigh", weigh
    values, diagonal, scale, _, counts = run_call(reference, "weigh", weigh)
    rest = values, diagonal, scale, counts, real(_EDGES), real(_NODES), real()
    yield "weigh_backward", kernels.WeighBackward(weigh, transposed[0], transposed[2], *rest)

    h, grad = real(2, _NODES, width).to(dtype)
    product = kernels.Aggregate(indptr, indices, None, values, diagonal, h, skip_zeros=True)
    yield "aggregate", product._replace(bias=real(width), seed=seed, relu=True, dropout=0.25)
    t_indptr, t_indices, t_entry = transposed
    yield (
        "aggregate",
        product._replace(indptr=t_indptr, indices=t_indices, entry=t_entry, probe=grad),
    )
    yield "epilogue_backward", kernels.EpilogueBackward(grad, None, seed, 0.25, True)

    src, at = real(_EDGES, width).round(decimals=1).to(dtype), kernels.Reductions(4, 0, 1, 2, 3)
    readout = kernels.SegmentReduce(src, indptr, at)
    yield "segment_reduce", readout
    (out,) = run_call(reference, "segment_reduce", readout)
    back = kernels.SegmentReduceBackward(real(*out.shape).to(dtype), src, out, indptr, at, _EDGES)
    yield "segment_reduce_backward", back


def find_fault(backend: Any, device: torch.device) -> str | None:
    """None if the back end agrees with the reference, and otherwise what went wrong."""
    for name, call in sample_calls():
        wanted = run_call(reference, name, call)
        try:
            moved = map_tensors(lambda x: x.to(device), call)
            found = [output.cpu() for output in run_call(backend, name, moved)]
        except Exception as error:  # compilers and drivers raise all kinds
            return f"its self-check failed, as {name} raised {type(error).__name__}: {error}"
        for got, right in zip(found, wanted, strict=True):
            if not torch.allclose(got, right, rtol=1e-4, atol=1e-4):
                return f"its self-check failed, as {name} disagrees with the reference"
    return None
