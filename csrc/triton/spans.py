"""Divides a CSR among programs. `Split` in `tougda_fast.backends.gpu` describes the scheme.

Spans are numbered pieces first, then one head a row. A program takes SPANS of them side by side,
STEP entries of each at a time.
"""

import triton
import triton.language as tl

# Left to itself, Triton would compile again whenever one of these became 1 or a multiple of 16.
kernel = triton.jit(
    do_not_specialize=["rows", "pieces", "bits", "first", "last", "entries", "boundary", "blocks"]
)


@triton.jit
def row_pieces(indptr, row, live, bits):
    """A row's entries as a range, then its pieces as a range: an empty one, for most rows."""
    begin = tl.load(indptr + row, mask=live, other=0)
    end = tl.load(indptr + row + 1, mask=live, other=0)
    return begin, end, ((begin - 1) >> bits) + 2, ((end - 1) >> bits) + 1


@triton.jit
def take_spans(indptr, rows, pieces, bits, start, last, SPANS: tl.constexpr):
    """The spans from `start`: their numbers, which of them exist, their rows and their entries."""
    ids = start + tl.arange(0, SPANS)
    live, is_piece = ids < last, ids < pieces
    row = tl.where(is_piece, 0, ids - pieces)
    if start < pieces:  # a piece's row is the last that starts at or before it
        size = rows
        while size > 1:
            ahead = row + size // 2
            reached = tl.load(indptr + ahead, mask=is_piece, other=0) <= ids << bits
            row = tl.where(is_piece & reached, ahead, row)
            size -= size // 2
    begin, end, first_piece, _ = row_pieces(indptr, row, live, bits)
    end = tl.minimum(end, tl.where(is_piece, ids + 1, first_piece) << bits)
    begin = tl.where(is_piece, tl.where(ids < first_piece, end, ids << bits), begin)
    return ids, live, row, begin, end


@triton.jit
def take_tile(first, WIDTH: tl.constexpr, SPANS: tl.constexpr, COLUMNS: tl.constexpr):
    """This program's first span, its tile's number and its columns. The grid is one-dimensional."""
    program = tl.program_id(0).to(tl.int64)
    TILES: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS
    tile = program % TILES
    return first + program // TILES * SPANS, tile, tile * COLUMNS + tl.arange(0, COLUMNS)


@triton.jit
def take_step(begin, end, done, STEP: tl.constexpr):
    """The next entries of each span, `[SPANS, STEP]`, and which of them exist."""
    at = begin[:, None] + done + tl.arange(0, STEP)[None, :]
    return at, at < end[:, None]
