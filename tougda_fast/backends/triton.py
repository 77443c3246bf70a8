"""Launches the Triton kernels. Importing this module imports Triton."""

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from tougda_kernels.triton import aggregate as products
from tougda_kernels.triton import segment_reduce as segments
from tougda_kernels.triton import weigh as gates

from tougda_fast.backends import kernels
from tougda_fast.backends.gpu import Split, scratch
from tougda_fast.backends.philox import dropout_gain, dropout_threshold

# These sizes keep every kernel in registers. They have not been tuned on a GPU.
_WARPS, _READOUT_WARPS = 4, 8  # with 4, the readout's kernels take up to 238 registers a thread
_TILE_ELEMENTS = 2048
_MAX_COLUMNS = 256
_MAX_SPANS = 32
_SCALAR_SPANS, _SCALAR_STEP = 32, 8


class _Tile(NamedTuple):
    """What one program holds of a feature matrix. The kernels take these last, in this order."""

    width: int
    spans: int
    step: int
    columns: int

    @property
    def across(self) -> int:
        return _ceil(self.width, self.columns)


def _ceil(count: int, unit: int) -> int:
    return -(-count // unit)


@functools.cache
def _tile(width: int) -> _Tile:
    columns = min(max(4, 1 << (width - 1).bit_length()), _MAX_COLUMNS)
    spans = min(_TILE_ELEMENTS // (4 * columns), _MAX_SPANS)
    return _Tile(width, spans, _TILE_ELEMENTS // (spans * columns), columns)


def _launch(kernel: Any, programs: int, warps: int, *args: Any) -> None:
    # Without maxnreg, ptxas spills a little at some widths to fit one more block. Triton's default
    # for fused multiply-adds differs between its versions.
    if programs:
        kernel[(programs,)](*args, num_warps=warps, maxnreg=255, enable_fp_fusion=True)


class _Spans:
    """The spans of one CSR (see `Split`), and the ways to run a kernel over them."""

    def __init__(self, indptr: Tensor | None, rows: int, entries: int, warps: int = _WARPS) -> None:
        _, self.pieces, bits = Split.of(entries)
        self.count = self.pieces + rows
        self._leading, self._warps = (indptr, rows, self.pieces, bits), warps

    def run_scalar(self, kernel: Any, count: int, *args: Any) -> None:
        programs = _ceil(count, _SCALAR_SPANS)
        _launch(kernel, programs, self._warps, *self._leading, *args, _SCALAR_SPANS, _SCALAR_STEP)

    def run(self, kernel: Any, tile: _Tile, first: int, last: int, *args: Any) -> None:
        programs = _ceil(last - first, tile.spans) * tile.across
        _launch(kernel, programs, self._warps, *self._leading, first, last, *args, *tile)

    def run_pieces_then_heads(self, kernel: Any, tile: _Tile, *args: Any) -> None:
        self.run(kernel, tile, 0, self.pieces, *args)
        self.run(kernel, tile, self.pieces, self.count, *args)


def _gate_inputs(call: kernels.Weigh) -> tuple[Any, ...]:
    """What both passes derive the gates from. Triton takes floats as float32: derive them here."""
    per_edge = call.edge_score is not None or call.edge_weight is not None
    log_drop = math.log1p(-call.prior)
    return (
        call.indices, call.order if per_edge else None, call.score_dst, call.score_src,
        call.edge_score, call.edge_weight, call.seed, call.loop_weight, 1 / call.temperature,
        math.log(call.prior) - log_drop, log_drop, call.boundary, call.mode == kernels.RELAXED,
    )  # fmt: skip


def _dropout(rate: float) -> tuple[float, float]:
    return float(dropout_threshold(rate)), dropout_gain(rate)


def weigh(
    call: kernels.Weigh, values: Tensor, diagonal: Tensor, scale: Tensor, *totals: Tensor
) -> None:
    spans = _Spans(call.indptr, len(scale), len(values))
    symmetric, by_count = call.norm == kernels.SYMMETRIC, call.norm == kernels.MEAN_NORM
    blocks = _ceil(spans.count, _SCALAR_SPANS)
    sums = scratch(scale, spans.count), scratch(scale, spans.count), scratch(scale, blocks, 4)
    spans.run_scalar(
        gates.draw_and_count, spans.count, *_gate_inputs(call), values, *sums, by_count
    )
    spans.run_scalar(
        gates.scale_rows, max(1, len(scale)), *sums, blocks, call.loop_weight, diagonal, scale,
        *totals, symmetric, by_count,
    )  # fmt: skip
    if call.norm != kernels.NO_NORM:
        spans.run_scalar(gates.scale_values, spans.count, call.indices, scale, values, symmetric)


def weigh_backward(call: kernels.WeighBackward, *grads: Tensor) -> None:
    forward, values, rows = call.forward, call.values, len(call.scale)
    spans, symmetric = _Spans(forward.indptr, rows, len(values)), forward.norm == kernels.SYMMETRIC
    ends = scratch(values, spans.count), scratch(values, spans.count)
    grad_logits = scratch(values, len(values))

    def sum_by_ends(terms: Tensor, factors: Tensor | None) -> None:
        spans.run_scalar(
            gates.sum_by_ends, spans.count, call.t_indptr, call.t_entry, terms, factors, *ends
        )

    if symmetric:
        sum_by_ends(values, call.grad_values)
    spans.run_scalar(
        gates.gate_gradients, spans.count, *_gate_inputs(forward), call.t_indptr, *ends,
        call.diagonal, call.scale, call.gate_counts, call.grad_values, call.grad_diagonal,
        call.grad_kl, grad_logits, *grads[2:], symmetric,
    )  # fmt: skip
    if forward.mode != kernels.UNGATED:
        sum_by_ends(grad_logits, None)
        spans.run_scalar(gates.total_ends, rows, call.t_indptr, *ends, *grads[:2])


def aggregate(call: kernels.Aggregate, out: Tensor, *dots: Tensor) -> None:
    entries = 0 if call.indices is None else len(call.indices)
    spans, tile = _Spans(call.indptr, len(out), entries), _tile(out.shape[1])
    in_parts = call.probe is not None and tile.across > 1
    parts = [scratch(x, tile.across, len(x)) for x in dots] if in_parts else dots
    spans.run_pieces_then_heads(
        products.aggregate_spans, tile, call.indices, call.entry, call.values, call.diagonal,
        call.h, call.residual, call.bias, call.seed, call.probe, call.gain, call.residual_gain,
        *_dropout(call.dropout), scratch(out, spans.pieces, tile.width), out, entries, *parts,
        call.relu, call.skip_zeros and call.probe is None,
    )  # fmt: skip
    if in_parts:
        for part, total in zip(parts, dots, strict=True):
            torch.sum(part, 0, out=total)


def epilogue_backward(call: kernels.EpilogueBackward, grad: Tensor, grad_bias: Tensor) -> None:
    rows, tile = len(call.grad_out), _tile(call.grad_out.shape[1])
    strips = Split.of(rows).pieces + 1
    strip_sums = scratch(grad, strips, tile.width) if call.with_bias else None
    _launch(
        products.mask_gradient, strips * tile.across, _WARPS,
        call.grad_out, call.out, call.seed, *_dropout(call.dropout), rows, strips,
        grad if grad.numel() else None, strip_sums,
        tile.width, tile.spans * tile.step, tile.columns,
    )  # fmt: skip
    if strip_sums is not None:
        torch.sum(strip_sums, 0, out=grad_bias)


def segment_reduce(call: kernels.SegmentReduce, out: Tensor) -> None:
    spans = _Spans(call.indptr, len(out), len(call.src), _READOUT_WARPS)
    tile = _tile(call.src.shape[1])
    partials = scratch(out, spans.pieces, 3, tile.width)
    spans.run_pieces_then_heads(segments.reduce_spans, tile, call.src, partials, out, *call.at)


def segment_reduce_backward(call: kernels.SegmentReduceBackward, grad_src: Tensor) -> None:
    spans = _Spans(call.indptr, len(call.grad_out), call.rows, _READOUT_WARPS)
    tile = _tile(grad_src.shape[1])

    def count_ties(block: int) -> Tensor | None:
        if block < 0:
            return None
        ties = scratch(grad_src, spans.count, tile.width)
        spans.run_pieces_then_heads(
            segments.count_ties, tile, call.src, call.out, ties, call.at.blocks, block
        )
        return ties

    spans.run(
        segments.spread_gradient, tile, 0, spans.count, call.grad_out, call.src, call.out,
        count_ties(call.at.max), count_ties(call.at.min), grad_src, *call.at,
    )  # fmt: skip
