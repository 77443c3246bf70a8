"""Reductions over runs of rows: the readout of Eq. 4."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.errors import InputError
from tougda_fast.ops import checks

REDUCTIONS = kernels.Reductions._fields[1:]


class Segments:
    """Runs of rows, checked once. Reductions then skip the check, which would stall a GPU.

    Args:
        indptr: integers `[segments + 1]`, from 0 to `rows`. They are copied.
        rows: the number of rows in all.
    """

    def __init__(self, indptr: Tensor, rows: int) -> None:
        _check_integers("indptr", indptr)
        if indptr.ndim != 1 or indptr.shape[0] == 0:
            raise InputError(f"indptr must have shape [segments + 1], not {list(indptr.shape)}.")
        check = _copy_offsets if dispatch.can_run_directly(indptr) else _checked_offsets
        self._indptr, self._rows = check(indptr, rows), rows

    @classmethod
    def _unchecked(cls, indptr: Tensor, rows: int) -> "Segments":
        """Wrap int64 offsets that this package made, and that no user holds."""
        segments = object.__new__(cls)
        segments._indptr, segments._rows = indptr, rows
        return segments

    @property
    def indptr(self) -> Tensor:
        """A copy of the offsets, `[segments + 1]`."""
        return self._indptr.clone()

    @property
    def rows(self) -> int:
        """The number of rows in all."""
        return self._rows


def _copy_offsets(indptr: Tensor, rows: int) -> Tensor:
    """A checked copy, which the caller cannot change before the backward pass."""
    host = indptr.numpy(force=not indptr.is_cpu).astype(np.int64)
    if host[0] != 0 or host[-1] != rows or np.count_nonzero(host[1:] < host[:-1]):
        raise InputError(f"indptr must rise from 0 to the number of rows, {rows}, and never fall.")
    return _beside(indptr, host)


def _beside(like: Tensor, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array) if like.is_cpu else torch.tensor(array, device=like.device)


def _sort_rows(batch: Tensor, size: int) -> tuple[Tensor, Tensor | None]:
    """The offsets of each group, and the order that brings groups together, if they are apart."""
    host, order = batch.numpy(force=True), None
    if np.count_nonzero(host[1:] < host[:-1]):
        batch, order = batch.sort(stable=True)
        host = batch.numpy(force=True)
    if size < 0:
        size = max(0, int(host[-1]) + 1) if len(host) else 0
    if len(host) and (host[0] < 0 or host[-1] >= size):
        raise InputError(
            f"batch names graph {host[0] if host[0] < 0 else host[-1]}, which is out of range for "
            f"{size} graphs. Number the graphs from 0, or pass a larger size."
        )
    return _beside(batch, host.searchsorted(np.arange(size + 1))), order


def _sort_rows_always(batch: Tensor, size: int) -> tuple[Tensor, Tensor]:
    indptr, order = _sort_rows(batch, size)
    return indptr, torch.arange(len(batch), device=batch.device) if order is None else order


def _longs(like: Tensor, count: int) -> Tensor:
    return like.new_empty(count, dtype=torch.int64)


# Operators, so that compiled code runs the checks as well.
_checked_offsets = dispatch.define(
    "checked_offsets(Tensor indptr, SymInt rows) -> Tensor",
    _copy_offsets,
    lambda indptr, rows: _longs(indptr, indptr.shape[0]),
    on_host=True,
)
_group_rows = dispatch.define(
    "group_rows(Tensor batch, SymInt size) -> (Tensor, Tensor)",
    _sort_rows_always,
    lambda batch, size: (_longs(batch, size + 1), _longs(batch, batch.shape[0])),
    on_host=True,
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


_LAYOUTS = {
    names: kernels.Reductions(count, *[names.index(r) if r in names else -1 for r in REDUCTIONS])
    for count in range(1, len(REDUCTIONS) + 1)
    for names in permutations(REDUCTIONS, count)
}


def layout(reduce: str | Sequence[str]) -> kernels.Reductions:
    """Check the names of reductions, and give each its block of columns."""
    names = (reduce,) if isinstance(reduce, str) else tuple(reduce)
    for name in names:
        checks.check_choice("reduce", name, REDUCTIONS)
    if names not in _LAYOUTS:
        raise InputError(f"reduce must name at least one reduction, each once, not {reduce!r}.")
    return _LAYOUTS[names]


def segment_reduce(
    src: Tensor, indptr: Tensor | Segments, reduce: str | Sequence[str] = "mean"
) -> Tensor:
    """Reduce rows `indptr[s]` up to `indptr[s + 1]` of `src`, for each segment s.

    An empty segment gives 0. NaN spreads, and rows that tie for an extremum share its gradient.

    Args:
        src: `[rows, width]`, or `[rows]`.
        indptr: integers `[segments + 1]`, from 0 to `rows`; or the `segments` of a batch.
        reduce: "sum", "mean", "max" or "min", or several of them, which take one pass.

    Returns:
        `[segments, width]`; with several reductions, their results side by side, in that order.

    Examples:
        >>> src = torch.tensor([[1.0], [3.0], [5.0]])
        >>> segment_reduce(src, torch.tensor([0, 2, 3]), ["mean", "max"]).tolist()
        [[2.0, 3.0], [5.0, 5.0]]
    """
    at = layout(reduce)
    if isinstance(src, Tensor) and src.ndim == 1:
        return segment_reduce(src.unsqueeze(1), indptr, reduce).squeeze(1)
    src = checks.matrix("src", src)
    segments = indptr if isinstance(indptr, Segments) else Segments(indptr, src.shape[0])
    if src.shape[0] != segments._rows or src.device != segments._indptr.device:
        checks.matrix("src", src, segments._rows, segments._indptr.device)  # raises, and says which
    return _SegmentReduce.apply(src, segments._indptr, at)


def group_rows(x: Tensor, batch: Tensor, size: int | None = None) -> tuple[Tensor, Segments]:
    """Bring the rows of each group together.

    Args:
        x: `[rows, ...]`.
        batch: each row's group, as integers `[rows]` in any order.
        size: the number of groups. By default, one more than the largest.

    Returns:
        grouped: the rows of `x`, sorted stably by group.
        segments: the groups' places in `grouped`.
    """
    _check_integers("batch", batch)
    if batch.shape != x.shape[:1] or batch.device != x.device:
        raise InputError(
            f"batch must have shape [{x.shape[0]}] on {x.device}, "
            f"not {list(batch.shape)} on {batch.device}."
        )
    if size is not None and size < 0:
        raise InputError(f"size must be a number of graphs, not {size}.")
    if dispatch.can_run_directly(batch):
        indptr, order = _sort_rows(batch, -1 if size is None else int(size))
    else:
        indptr, order = _group_rows(batch, int(batch.max()) + 1 if size is None else size)
    grouped = x if order is None else x.index_select(0, order)
    return grouped, Segments._unchecked(indptr, x.shape[0])


def _check_integers(name: str, index: Tensor) -> None:
    if not isinstance(index, Tensor) or index.dtype not in (torch.int32, torch.int64):
        raise InputError(f"{name} must be a tensor of dtype int32 or int64.")
