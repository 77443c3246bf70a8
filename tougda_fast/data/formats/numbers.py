"""Text files of numbers without a header, as the TU, OGB and pygda layouts use."""

import io
import warnings

import numpy as np

from tougda_fast.data.arrays import Array, first
from tougda_fast.data.formats.folder import File
from tougda_fast.errors import InputError


def read_numbers(
    file: File, dtype: type[np.generic] = np.int64, *, columns: int | None = None, skip: int = 0
) -> Array:
    """Finite numbers [rows, columns], separated by commas or else by spaces."""
    text = file.text()
    separator = "," if "," in text[:10_000] else None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # An empty file is for callers to judge.
            lines = io.StringIO(text.rstrip(), newline=None)
            values = np.loadtxt(lines, dtype, None, separator, skiprows=skip, ndmin=2)
    except ValueError as error:
        raise _bad_line(file, separator, dtype, columns, skip, str(error)) from None
    if not values.size:
        return np.empty((0, columns or 1), dtype)
    if values.shape[1] != (columns or values.shape[1]) or not np.isfinite(values).all():
        raise _bad_line(file, separator, dtype, columns, skip, "a value is too large")
    return values


def read_rows(
    file: File, dtype: type[np.generic], count: int, what: str, columns: int | None = None
) -> Array:
    """`read_numbers` for a file that must have a row for each of `count` things."""
    values = read_numbers(file, dtype, columns=columns)
    check_rows(file, len(values), count, what)
    return values


def check_rows(file: File, rows: int, count: int, what: str) -> None:
    """Refuse a file whose number of `rows` is not the `count` of `what` it describes."""
    if rows != count:
        raise InputError(
            f"{file} has {rows:,} rows, but there are {count:,} {what}. A file is truncated, or "
            "belongs to another data set."
        )


def check_range(file: File, values: Array, low: int, high: int | Array, what: str) -> None:
    """Refuse the first row of `values` that holds a number outside `low` to `high`."""
    limits = np.broadcast_to(high, len(values))
    if (row := first(((values < low) | (values > limits[:, None])).any(axis=1))) is not None:
        raise InputError(
            f"{locate(file, row)}: {values[row].tolist()} is out of range, since the {what} are "
            f"numbered {low} to {limits[row]}. A file is truncated, or belongs to another data set."
        )


def locate(file: File, row: int) -> str:
    """The file and line of a row, allowing for blank lines."""
    numbers = [n for n, line in enumerate(file.text().splitlines(), 1) if line.strip()]
    return f"{file}, line {numbers[row]}"


def _bad_line(
    file: File,
    separator: str | None,
    dtype: type[np.generic],
    columns: int | None,
    skip: int,
    cause: str,
) -> InputError:
    parse, kind = (int, "whole") if np.issubdtype(dtype, np.integer) else (float, "finite")
    for number, line in enumerate(file.text().splitlines()[skip:], skip + 1):
        if not line.strip():
            continue
        cells = line.split(separator)
        columns = columns or len(cells)
        try:
            good = len(cells) == columns and all(abs(parse(cell)) < 3e38 for cell in cells)
        except ValueError:
            good = False
        if not good:
            return InputError(
                f"{file}, line {number}: expected {columns} {kind} number{'s' * (columns > 1)}, "
                f"found {line[:60]!r}. The file is truncated or damaged."
            )
    return InputError(f"{file} cannot be read: {cause}")
