"""Class labels: which samples have one, and whether they are classes at all."""

from typing import Any

import numpy as np

from tougda_fast.data.arrays import Array, to_array
from tougda_fast.data.text import counted, fold, listed, parse_number
from tougda_fast.errors import InputError

_MANY_CLASSES = 20


def read_labels(value: Any, count: int, labelled: Any = None) -> tuple[Array, Array, list[str]]:
    """Return one label for each of `count` samples, which of them are real, and notes.

    None, NaN and empty text mean unlabelled. Unless `labelled` says which samples have labels, so
    does -1, except where the classes are -1 and 1.
    """
    y = to_array(value, "y")
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and y.shape[0] == count:
        if not np.isin(y, (0, 1)).all() or (y.sum(axis=1) > 1).any():
            raise InputError(f"y has {y.shape[1]} columns and is not one-hot. Pass one of them.")
        y, labelled = y.argmax(axis=1), y.any(axis=1)
    if y.shape != (count,):
        raise InputError(
            f"y has shape {list(y.shape)}, but one label for each of {count:,} is needed."
        )
    y, known = _without_blanks(y)
    notes = []
    if labelled is not None:
        labelled = to_array(labelled, "labelled")
        if labelled.shape != y.shape or labelled.dtype != bool:
            raise InputError(f"labelled must be {count:,} booleans, one for each label.")
        known &= labelled
    elif y.dtype.kind == "i" and (y[known] == -1).any() and set(np.unique(y[known])) != {-1, 1}:
        notes.append(
            f"label -1 means unlabelled ({counted(int((y[known] == -1).sum()), 'sample')})"
        )
        known &= y != -1
    _check_classes(y[known])
    return y, known, notes


def spelled_as(classes: Array, labels: Array) -> list[str]:
    """The labels as text. One that is a class in another letter case or type gets that class's."""
    names: list[str] = classes.astype(str).tolist()
    spellings: dict[object, list[str]] = {}
    for name in names:
        spellings.setdefault(_meaning(name), []).append(name)
    alike = ((text, spellings.get(_meaning(text), [])) for text in labels.astype(str).tolist())
    return [found[0] if len(found) == 1 else text for text, found in alike]


def _meaning(label: str) -> object:
    number = parse_number(fold(label))
    return fold(label) if number is None or number != number else number


def _without_blanks(y: Array) -> tuple[Array, Array]:
    """Labels as booleans, integers, floats or text, and where they are not blank."""
    known = np.ones(len(y), bool)
    if y.dtype.kind == "O":
        known = np.array([not (v is None or v != v or v == "") for v in y], bool)
        present = np.array(y[known].tolist())
        if present.ndim != 1:
            raise InputError("y holds lists. Give each sample one class.")
        present = present.astype(str) if present.dtype.kind == "O" else present
        y = np.zeros(len(y), present.dtype)
        y[known] = present
    if y.dtype.kind == "f":
        known &= ~np.isnan(y)
        if np.isinf(y).any():
            raise InputError("a label is infinite. Labels must name classes.")
        if ((y == np.rint(y)) & (abs(y) < 2**53))[known].all():
            y = np.where(known, y, -1).astype(np.int64)
    elif y.dtype.kind in "iu":
        y = y.astype(np.int64)
    elif y.dtype.kind != "b":
        y = np.char.decode(y, "utf-8", "replace") if y.dtype.kind == "S" else y.astype(str)
        known &= y != ""
    return y, known


def _check_classes(labels: Array) -> None:
    classes = np.unique(labels)
    many, unique = len(classes) > _MANY_CLASSES, len(classes) > len(labels) / 2
    if (many and unique) or ((many or unique) and len(classes) > 2 and _are_fractions(classes)):
        raise InputError(
            f"the labels look continuous or unique, with {len(classes):,} values in "
            f"{len(labels):,} rows ({listed(classes, 3)}). Only classes can be predicted: bin the "
            "values, or choose another label column."
        )


def _are_fractions(classes: Array) -> bool:
    numbers = [parse_number(fold(c).replace(",", ".")) for c in classes[:1000].tolist()]
    return None not in numbers and any(n % 1 > 0 for n in numbers if n is not None)
