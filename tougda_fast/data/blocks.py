"""Work on a matrix a block at a time, so that neither it nor the result has to be in memory.

A result goes to a temporary, memory-mapped file if its input is mapped, or if it would take much of
the memory that is left. Blocks depend on shapes alone, so no value depends on where it is kept.
"""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tougda_fast import memory
from tougda_fast.data.arrays import Array, Matrix, offsets
from tougda_fast.errors import InputError

BLOCK = 1 << 22  # values
_COLUMNS = 32  # at a million nodes, propagating 16 at a time took 45% longer, and 64 no less
_SHARE_OF_MEMORY = 1 / 12  # feature preparation holds several results at once


def is_mapped(matrix: Matrix) -> bool:
    """Whether the matrix's values lie in a memory-mapped file."""
    owner = matrix.data if sp.issparse(matrix) else matrix
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap)


def spans(count: int, width: float) -> list[slice]:
    """Runs of rows that hold about a block of values, if a row holds `width`. Never none."""
    step = max(1, int(BLOCK / max(width, 1)))
    return [slice(start, min(start + step, count)) for start in range(0, max(count, 1), step)]


def row_spans(x: Matrix) -> list[slice]:
    """Slices that cut the rows of `x` into blocks small enough to work on in memory."""
    width = x.nnz / max(x.shape[0], 1) if sp.issparse(x) else x.shape[1]
    return spans(x.shape[0], max(width, 128))  # what is made of narrow rows may be wider


def rows_of(x: Matrix, span: slice) -> Matrix:
    """In a form that torch can read."""
    if sp.issparse(x):
        return x if span == slice(0, x.shape[0]) else x[span]
    return np.require(x[span], requirements=["C", "W", "A"])


def row_blocks(x: Matrix) -> Iterator[Matrix]:
    """The rows of `x`, one of `row_spans` at a time."""
    return (rows_of(x, span) for span in row_spans(x))


def by_rows(function: Callable[..., Matrix], x: Matrix, *others: Matrix) -> Matrix:
    """`function(x, *others)` in float32, for a function that treats each row on its own."""
    where = row_spans(x)
    parts = (function(*(rows_of(m, span) for m in (x, *others))) for span in where)
    first = next(parts)
    if len(where) == 1 and not is_mapped(x):
        return first
    if sp.issparse(first):
        rest = chain([first], parts)
        return _mapped_stack(rest, x.shape[0]) if is_mapped(x) else sp.vstack([*rest], "csr")
    out = _empty(x, first.shape[1])
    for span, part in zip(where, chain([first], parts), strict=True):
        out[span] = part
    return out


def by_columns(function: Callable[..., Tensor], x: Array, *others: Array | None) -> Array:
    """The same for one that treats each column on its own, on tensors, and keeps the shape of `x`.

    Propagation is such a function. It reads rows in no order, which a file could not serve.
    """
    step = x.shape[1] if x.size <= 4 * BLOCK else _COLUMNS

    def part(start: int) -> Tensor:
        given = (m if m is None else m[..., start : start + step] for m in (x, *others))
        return function(*(m if m is None else torch.from_numpy(m).contiguous() for m in given))

    if step >= x.shape[1] and not is_mapped(x):
        return part(0).numpy()
    out = _empty(x, x.shape[1])
    for start in range(0, x.shape[1], step):
        torch.from_numpy(out)[:, start : start + step] = part(start)
    return out


def in_row_order(x: Matrix) -> Matrix:
    """`x` if its rows can be read where they are, or else a copy. A mapping may be read-only."""
    if sp.issparse(x) or (
        x.flags.c_contiguous and x.flags.aligned and (x.flags.writeable or is_mapped(x))
    ):
        return x
    return by_rows(lambda rows: rows, x)


def column_moments(x: Matrix) -> tuple[Array, Array]:
    """The mean and the variance of each column, in float64."""
    sums, squares = np.zeros((2, x.shape[1]))
    for block in row_blocks(x):
        if sp.issparse(block):
            sums += np.bincount(block.indices, block.data, len(sums))
            squares += np.bincount(block.indices, np.square(block.data, dtype=float), len(sums))
        else:
            sums += block.sum(axis=0, dtype=float)
            squares += np.einsum("ij,ij->j", block, block, dtype=float)
    mean = sums / x.shape[0]
    return mean, (squares / x.shape[0] - mean**2).clip(min=0)


def deviations(x: Matrix) -> tuple[Array, float]:
    """The standard deviation of each column, and that of all the values together."""
    mean, variance = column_moments(x)
    return np.sqrt(variance).astype(np.float32), float(np.sqrt(variance.mean() + mean.var()))


def group_means(x: Array, groups: Array) -> Array:
    """The mean row of each group. Groups are numbered from 0, and -1 is none."""
    rows = np.flatnonzero(groups >= 0)
    sizes = np.bincount(groups[rows])
    members = sp.csc_array(
        (np.ones(len(rows), np.float32), (groups[rows], rows)), (len(sizes), len(x))
    )
    sums = sum((members[:, span] @ x[span]).astype(float) for span in row_spans(x))
    return (sums / sizes[:, None]).astype(np.float32)


def update_digest(digest: Any, values: Any) -> None:
    """Hash the bytes of an array or tensor, in row-major order."""
    array = np.atleast_1d(np.asarray(values))
    for span in spans(len(array), array.size / max(len(array), 1)):
        digest.update(array[span].tobytes())


def _empty(like: Matrix, columns: int) -> Array:
    shape = like.shape[0], columns
    size = 4 * shape[0] * columns
    large = size > 4 * BLOCK and size > _SHARE_OF_MEMORY * memory.available()
    if not (large or is_mapped(like)):
        return np.empty(shape, np.float32)
    with _temporary_file() as file:
        file.truncate(size)
        if size and hasattr(os, "posix_fallocate"):  # or a full disk would be a crash, later
            os.posix_fallocate(file.fileno(), 0, size)
        return _mapped(file, np.float32).reshape(shape)


def _mapped_stack(parts: Iterator[Matrix], rows: int) -> Matrix:
    sizes = []
    with _temporary_file() as values, _temporary_file() as columns:
        for part in parts:
            values.write(part.data.astype(np.float32).tobytes())
            columns.write(part.indices.astype(np.int64).tobytes())
            sizes.append(np.diff(part.indptr))
        arrays = _mapped(values, np.float32), _mapped(columns, np.int64)
    return sp.csr_array((*arrays, offsets(np.concatenate(sizes))), (rows, part.shape[1]))


def _mapped(file: IO[bytes], dtype: type) -> Array:
    """The mapping outlives the file's handle, and the file goes when the mapping does."""
    size = file.seek(0, os.SEEK_END)
    file.flush()
    return np.frombuffer(mmap.mmap(file.fileno(), size) if size else bytearray(), dtype)


@contextmanager
def _temporary_file() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise InputError(
            f"Features that are kept out of memory cannot be written to {tempfile.gettempdir()} "
            f"({error.strerror}). Set TMPDIR to a folder on a disk with more room."
        ) from None
