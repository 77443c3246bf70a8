"""The sparse product with its fused epilogue, and the way back through that epilogue."""

import triton.language as tl

from .edge_math import drop_out
from .rows import add_rows, load_rows, store_rows
from .spans import kernel, row_pieces, take_spans, take_step, take_tile


@kernel
def aggregate_spans(
    indptr, rows, pieces, bits, first, last, indices, entry, values, diagonal, h, residual, bias,
    seed, probe, gain, residual_gain, threshold, dropout_gain, partials, out, entries, dots,
    diagonal_dots, RELU: tl.constexpr, SKIP_ZEROS: tl.constexpr,
    WIDTH: tl.constexpr, SPANS: tl.constexpr, STEP: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Runs on pieces, or on heads. The dot products have a row for each tile of columns."""
    start, tile, columns = take_tile(first, WIDTH, SPANS, COLUMNS)
    if indptr is None:
        row = start + tl.arange(0, SPANS)
        live = row < last
        total = tl.full((SPANS, COLUMNS), 0.0, tl.float32)
    else:
        ids, live, row, begin, end = take_spans(indptr, rows, pieces, bits, start, last, SPANS)
        if probe is not None:
            own_probe = load_rows(probe, row, live, columns, WIDTH) * gain
        terms = tl.full((SPANS, STEP, COLUMNS), 0.0, tl.float32)
        longest, done = tl.max(end - begin), 0
        while done < longest:
            place, present = take_step(begin, end, done, STEP)
            sender = tl.load(indices + place, mask=present, other=0).to(tl.int64)
            if entry is not None:
                place = tl.load(entry + place, mask=present, other=0)
            if values is not None:
                value = tl.load(values + place, mask=present, other=0.0)
                if SKIP_ZEROS:
                    present &= value != 0.0
            x = load_rows(h, sender, present, columns, WIDTH)
            if probe is not None:
                dot = tl.sum(x * own_probe[:, None, :], 2)
                tl.store(dots + tile * entries + place, dot, mask=present)
            if values is not None:
                x *= value[:, :, None]
            terms += x
            done += STEP
        total = tl.sum(terms, 1)
        if first < pieces:
            store_rows(partials, ids, begin < end, columns, total, WIDTH)
        else:
            _, _, first_piece, end_piece = row_pieces(indptr, row, live, bits)
            total = add_rows(total, partials, first_piece, end_piece, columns, WIDTH, STEP)

    if first >= pieces:
        if diagonal is not None:
            own = load_rows(h, row, live, columns, WIDTH)
            total += own * tl.load(diagonal + row, mask=live, other=0.0)[:, None]
            if probe is not None:
                tl.store(diagonal_dots + tile * rows + row, tl.sum(own * own_probe, 1), mask=live)
        total *= gain
        if residual is not None:
            total += load_rows(residual, row, live, columns, WIDTH) * residual_gain
        if bias is not None:
            total += tl.load(bias + columns, mask=columns < WIDTH, other=0.0)[None, :]
        if RELU:
            total = tl.where(total < 0.0, 0.0, total)
        if seed is not None:
            total = drop_out(total, seed, row, tile, threshold, dropout_gain, WIDTH)
        store_rows(out, row, live, columns, total, WIDTH)


@kernel
def mask_gradient(
    grad_out, out, seed, threshold, dropout_gain, rows, blocks, grad, strip_sums,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """A program takes a tile of columns of one strip, which is every `blocks`-th block of rows."""
    strip, tile, columns = take_tile(0, WIDTH, 1, COLUMNS)
    terms = tl.full((ROWS, COLUMNS), 0.0, tl.float32)
    block = strip
    while block * ROWS < rows:
        row = block * ROWS + tl.arange(0, ROWS)
        live = row < rows
        g = load_rows(grad_out, row, live, columns, WIDTH)
        if out is not None:  # after ReLU, a positive output already shows that dropout kept it
            g = tl.where(load_rows(out, row, live, columns, WIDTH) <= 0.0, 0.0, g * dropout_gain)
        elif seed is not None:
            g = drop_out(g, seed, row, tile, threshold, dropout_gain, WIDTH)
        if grad is not None:
            store_rows(grad, row, live, columns, g, WIDTH)
        terms += g
        block += blocks
    if strip_sums is not None:
        tl.store(strip_sums + strip * WIDTH + columns, tl.sum(terms, 0), mask=columns < WIDTH)
