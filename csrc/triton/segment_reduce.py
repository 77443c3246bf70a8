"""Sum, mean, max and min over runs of rows (Eq. 4). A segment is a row of the spans' CSR.

`out` and its gradient are read as `[segments * BLOCKS, WIDTH]`. SUM, MEAN, MAX and MIN give each
reduction's block, or -1.
"""

import triton
import triton.language as tl

from .rows import add_rows, load_rows, store_rows
from .spans import kernel, row_pieces, take_spans, take_step, take_tile


@triton.jit
def join_max(best, x, present):
    """The larger of `best` and the maximum along axis 1. NaN wins, which it does not in tl.max."""
    x = tl.where(present[:, :, None], x, -float("inf"))
    nan = x != x
    high = tl.max(tl.where(nan, 0.0, x), 1) + tl.sum(tl.where(nan, x, 0.0), 1)
    return tl.where((high > best) | (high != high), high, best)


@triton.jit
def is_tied(x, extremum):
    return (x == extremum[:, None, :]) | (x != x)


@kernel
def reduce_spans(
    indptr, rows, pieces, bits, first, last, src, partials, out, BLOCKS: tl.constexpr,
    SUM: tl.constexpr, MEAN: tl.constexpr, MAX: tl.constexpr, MIN: tl.constexpr,
    WIDTH: tl.constexpr, SPANS: tl.constexpr, STEP: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Runs on pieces, or on heads. `partials` is `[pieces, sum | max | -min, WIDTH]`."""
    start, _, columns = take_tile(first, WIDTH, SPANS, COLUMNS)
    ids, live, segment, begin, end = take_spans(indptr, rows, pieces, bits, start, last, SPANS)
    total = tl.full((SPANS, COLUMNS), 0.0, tl.float32)
    high = tl.where((begin < end)[:, None], -float("inf"), total)
    minus_low = high
    longest, done = tl.max(end - begin), 0
    while done < longest:
        row, present = take_step(begin, end, done, STEP)
        x = load_rows(src, row, present, columns, WIDTH)
        total += tl.sum(x, 1)
        if MAX >= 0:
            high = join_max(high, x, present)
        if MIN >= 0:
            minus_low = join_max(minus_low, -x, present)
        done += STEP

    if first < pieces:
        store_rows(partials, 3 * ids, begin < end, columns, total, WIDTH)
        store_rows(partials, 3 * ids + 1, begin < end, columns, high, WIDTH)
        store_rows(partials, 3 * ids + 2, begin < end, columns, minus_low, WIDTH)
    else:
        begin, end, first_piece, end_piece = row_pieces(indptr, segment, live, bits)
        longest, done = tl.max(end_piece - first_piece), 0
        while done < longest:
            piece, present = take_step(first_piece, end_piece, done, STEP)
            total += tl.sum(load_rows(partials, 3 * piece, present, columns, WIDTH), 1)
            if MAX >= 0:
                x = load_rows(partials, 3 * piece + 1, present, columns, WIDTH)
                high = join_max(high, x, present)
            if MIN >= 0:
                x = load_rows(partials, 3 * piece + 2, present, columns, WIDTH)
                minus_low = join_max(minus_low, x, present)
            done += STEP
        if SUM >= 0:
            store_rows(out, segment * BLOCKS + SUM, live, columns, total, WIDTH)
        if MEAN >= 0:
            size = tl.maximum(end - begin, 1).to(tl.float32)[:, None]
            store_rows(out, segment * BLOCKS + MEAN, live, columns, total / size, WIDTH)
        if MAX >= 0:
            store_rows(out, segment * BLOCKS + MAX, live, columns, high, WIDTH)
        if MIN >= 0:
            store_rows(out, segment * BLOCKS + MIN, live, columns, -minus_low, WIDTH)


@kernel
def count_ties(
    indptr, rows, pieces, bits, first, last, src, out, ties, BLOCKS: tl.constexpr,
    BLOCK: tl.constexpr,
    WIDTH: tl.constexpr, SPANS: tl.constexpr, STEP: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Runs on pieces, or on heads, whose counts take in their pieces. `ties` has a row a span."""
    start, _, columns = take_tile(first, WIDTH, SPANS, COLUMNS)
    ids, live, segment, begin, end = take_spans(indptr, rows, pieces, bits, start, last, SPANS)
    extremum = load_rows(out, segment * BLOCKS + BLOCK, live, columns, WIDTH)
    count = tl.full((SPANS, COLUMNS), 0.0, tl.float32)
    longest, done = tl.max(end - begin), 0
    while done < longest:
        row, present = take_step(begin, end, done, STEP)
        tied = is_tied(load_rows(src, row, present, columns, WIDTH), extremum)
        count += tl.sum((tied & present[:, :, None]).to(tl.float32), 1)
        done += STEP
    if first >= pieces:
        first_piece, end_piece = row_pieces(indptr, segment, live, bits)[2:]
        count = add_rows(count, ties, first_piece, end_piece, columns, WIDTH, STEP)
    store_rows(ties, ids, live, columns, count, WIDTH)


@triton.jit
def share_of_ties(grad_out, out, ties, block, head, live, columns, WIDTH: tl.constexpr):
    """An extremum, and the part of its gradient that goes to each row that ties for it."""
    count = tl.maximum(load_rows(ties, head, live, columns, WIDTH), 1.0)
    share = load_rows(grad_out, block, live, columns, WIDTH) / count
    return load_rows(out, block, live, columns, WIDTH), share[:, None, :]


@kernel
def spread_gradient(
    indptr, rows, pieces, bits, first, last, grad_out, src, out, max_ties, min_ties, grad_src,
    BLOCKS: tl.constexpr,
    SUM: tl.constexpr, MEAN: tl.constexpr, MAX: tl.constexpr, MIN: tl.constexpr,
    WIDTH: tl.constexpr, SPANS: tl.constexpr, STEP: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    start, _, columns = take_tile(first, WIDTH, SPANS, COLUMNS)
    _, live, segment, begin, end = take_spans(indptr, rows, pieces, bits, start, last, SPANS)
    at, head = segment * BLOCKS, pieces + segment
    common = tl.full((SPANS, COLUMNS), 0.0, tl.float32)
    if SUM >= 0:
        common += load_rows(grad_out, at + SUM, live, columns, WIDTH)
    if MEAN >= 0:
        low, high = row_pieces(indptr, segment, live, bits)[:2]
        size = tl.maximum(high - low, 1).to(tl.float32)[:, None]
        common += load_rows(grad_out, at + MEAN, live, columns, WIDTH) / size
    if MAX >= 0:
        top, to_top = share_of_ties(grad_out, out, max_ties, at + MAX, head, live, columns, WIDTH)
    if MIN >= 0:
        foot, to_foot = share_of_ties(grad_out, out, min_ties, at + MIN, head, live, columns, WIDTH)
    longest, done = tl.max(end - begin), 0
    while done < longest:
        row, present = take_step(begin, end, done, STEP)
        g = tl.broadcast_to(common[:, None, :], (SPANS, STEP, COLUMNS))
        if src is not None:
            x = load_rows(src, row, present, columns, WIDTH)
            if MAX >= 0:
                g += tl.where(is_tied(x, top), to_top, 0.0)
            if MIN >= 0:
                g += tl.where(is_tied(x, foot), to_foot, 0.0)
        store_rows(grad_src, row, present, columns, g, WIDTH)
        done += STEP
