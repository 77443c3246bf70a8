"""Cells that hold a vector of numbers, as a list, an array or text."""

import re
from typing import Any

import numpy as np

from tougda_fast.data.arrays import Array, to_array
from tougda_fast.data.text import MISSING_MARKS
from tougda_fast.errors import InputError

# What Python, numpy and torch print around the numbers.
_CALL = re.compile(r"(?:array|tensor)\((\[.*\])[^\]]*\)", re.DOTALL)
_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_BRACKETS = ("[]", "()", "{}")
_CODE = re.compile(r"(?<![\w.,+-])(0\d|\+)")  # as in a telephone number
_TRUTH = {"true": "1", "false": "0"}


def read_vector(cell: Any) -> Array | None:
    """The numbers in a cell, as float64 [length], or None if it holds anything else.

    A lone number has length 1 and a missing value length 0. Text may be `[1, 2]`, `1 2`, `1;2`, or
    an array as numpy or torch prints it.
    """
    try:
        if not isinstance(cell, str):
            values = to_array(cell, "a cell")
            return values.astype(np.float64).ravel() if values.dtype.kind in "biufO" else None
        if (text := cell.strip().lower()) in MISSING_MARKS:
            return np.empty(0)
        if _CODE.search(text):
            return None
        items = _items(text)
        return np.array(["nan" if i in MISSING_MARKS else _TRUTH.get(i, i) for i in items], float)
    except (TypeError, ValueError, InputError):
        return None


def is_vector(cell: Any) -> bool:
    """Whether a cell is written as a vector, even as one that was printed with `...` in it."""
    if not isinstance(cell, str):
        return hasattr(cell, "__len__") and read_vector(cell) is not None
    vector = read_vector(re.sub(r"\s\.\.\.,?\s", " ", cell))
    return vector is not None and (len(vector) > 1 or "[" in cell)


def _items(text: str) -> list[str]:
    text = _SCALAR.sub(r"\1", call[1] if (call := _CALL.fullmatch(text)) else text)
    if text[0] + text[-1] in _BRACKETS:  # They must match: `(0, 10]` is the name of a bin.
        text = text[1:-1].replace("[", " ").replace("]", " ").strip()
    for separator in ";|":
        if separator in text:
            return [item.strip().replace(",", ".") for item in text.split(separator)]
    if "," in text and not re.search(r"\d\s+[-\d]", text):
        return [item.strip() for item in text.split(",")]
    return text.replace(",", ".").split()
