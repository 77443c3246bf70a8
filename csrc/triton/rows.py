"""Reads and writes tiles of a `[rows, WIDTH]` matrix. The constant width allows wide loads."""

import triton
import triton.language as tl

from .spans import take_step


@triton.jit
def load_rows(matrix, row, live, columns, WIDTH: tl.constexpr):
    """The chosen columns of each row as float32, along a new last axis; 0 where not `live`."""
    mask = tl.expand_dims(live, -1) & (columns < WIDTH)
    at = tl.expand_dims(row, -1) * WIDTH + columns
    return tl.load(matrix + at, mask=mask, other=0.0).to(tl.float32)


@triton.jit
def store_rows(matrix, row, live, columns, x, WIDTH: tl.constexpr):
    mask = tl.expand_dims(live, -1) & (columns < WIDTH)
    tl.store(matrix + (tl.expand_dims(row, -1) * WIDTH + columns), x, mask=mask)


@triton.jit
def add_rows(total, matrix, begin, end, columns, WIDTH: tl.constexpr, STEP: tl.constexpr):
    """`total` plus the sum of each range of rows."""
    longest, done = tl.max(end - begin), 0
    while done < longest:
        row, live = take_step(begin, end, done, STEP)
        total += tl.sum(load_rows(matrix, row, live, columns, WIDTH), 1)
        done += STEP
    return total
