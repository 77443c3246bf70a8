"""Reductions over runs of rows: the readout of Eq. 4."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..backends import dispatch, kernels
from ..errors import InputError
from . import checks

REDUCTIONS = kernels.Reductions._fields[1:]


class Segments(NamedTuple):
    """Offsets that the library made itself. They skip the check, which would stall a GPU."""

    indptr: Tensor
    rows: int


def _checked_offsets(indptr: Tensor, rows: int) -> Tensor:
    offsets = indptr.to(torch.int64, copy=True, memory_format=torch.contiguous_format)
    host = offsets.numpy(force=True)
    if host[0] != 0 or host[-1] != rows or (host[1:] < host[:-1]).any():
        raise InputError(f"indptr must rise from 0 to the number of rows, {rows}, and never fall.")
    return offsets


# An operator, so that compiled code runs the check as well.
dispatch.LIBRARY.define("checked_offsets(Tensor indptr, SymInt rows) -> Tensor")
dispatch.LIBRARY.impl("checked_offsets", _checked_offsets, "CompositeExplicitAutograd")
torch.library.register_fake(
    "tougda::checked_offsets",
    lambda indptr, rows: indptr.new_empty(indptr.shape, dtype=torch.int64),
    lib=dispatch.LIBRARY,
)


class _SegmentReduce(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, src: Tensor, indptr: Tensor, at: kernels.Reductions) -> Tensor:
        (out,) = dispatch.segment_reduce(kernels.SegmentReduce(src, indptr, at))
        ctx.save_for_backward(*((src, out) if at.max >= 0 or at.min >= 0 else (None, None)))
        ctx.rest = indptr, at, src.shape[0]
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        checks.refuse_second_derivative()
        call = kernels.SegmentReduceBackward(grad.contiguous(), *ctx.saved_tensors, *ctx.rest)
        return dispatch.segment_reduce_backward(call)[0], None, None


def layout(reduce: str | Sequence[str]) -> kernels.Reductions:
    """Check the names of reductions, and give each its block of columns."""
    names = [reduce] if isinstance(reduce, str) else list(reduce)
    for name in names:
        checks.check_choice("reduce", name, REDUCTIONS)
    if not names or len(set(names)) < len(names):
        raise InputError(f"reduce must name at least one reduction, each once, not {reduce!r}.")
    places = [names.index(name) if name in names else -1 for name in REDUCTIONS]
    return kernels.Reductions(len(names), *places)


def segment_reduce(
    src: Tensor, indptr: Tensor | Segments, reduce: str | Sequence[str] = "mean"
) -> Tensor:
    """Reduce rows `indptr[s]` up to `indptr[s + 1]` of `src`, for each segment s.

    An empty segment gives 0. NaN spreads, and rows that tie for an extremum share its gradient.

    Args:
        src: `[rows, width]`, or `[rows]`.
        indptr: integers `[segments + 1]`, from 0 to `rows`.
        reduce: "sum", "mean", "max" or "min", or several of them, which take one pass.

    Returns:
        `[segments, width]`; with several reductions, their results side by side, in that order.
    """
    at = layout(reduce)
    if isinstance(src, Tensor) and src.ndim == 1:
        return segment_reduce(src.unsqueeze(1), indptr, reduce).squeeze(1)
    if isinstance(indptr, Segments):
        src, offsets = checks.matrix("src", src, indptr.rows, indptr.indptr.device), indptr.indptr
    else:
        if not isinstance(indptr, Tensor) or indptr.dtype not in (torch.int32, torch.int64):
            raise InputError("indptr must be a tensor of dtype int32 or int64.")
        if indptr.ndim != 1 or indptr.shape[0] == 0:
            raise InputError(f"indptr must have shape [segments + 1], not {list(indptr.shape)}.")
        src = checks.matrix("src", src, device=indptr.device)
        offsets = torch.ops.tougda.checked_offsets.default(indptr, src.shape[0])
    return _SegmentReduce.apply(src, offsets, at)
