"""Class labels: which samples have one, and whether they are classes at all."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tougda_fast.data.arrays import Array, is_instance, to_array
from tougda_fast.data.text import (
    MISSING_MARKS,
    as_integers,
    counted,
    fold,
    listed,
    parse_number,
    plain_word,
    without_zero_decimals,
)
from tougda_fast.errors import InputError, NotClassesError

_FEW_CLASSES, _MANY_CLASSES = 10, 20
_NO_LABEL = MISSING_MARKS | {"unknown", "unk", "missing", "undefined", "nil", "tbd", "n.a", "."}
_NO_LABEL |= {"--", "unlabelled", "unlabeled", "not labelled", "not labeled", "no label"}
_NO_LABEL_CODES = (-99, -100, -999, -9999)  # -100 is torch's


def read_labels(
    value: Any, count: int, labelled: Any = None, unlabelled: Sequence[str] | None = None
) -> tuple[Array, Array, list[str]]:
    """Find which samples have a label, and check that the labels are classes.

    None, NaN and empty text always mean unlabelled. Among numbered classes, so do the marks of
    missing values, `unknown`, and -1 unless the classes are -1 and 1. Among text classes those
    could be classes too, and are refused. Either of the last two arguments replaces these rules.

    Args:
        value: labels [count], or one-hot rows [count, classes].
        count: the number of samples.
        labelled: bool [count], which samples have labels.
        unlabelled: the labels that mean "no label", in any letter case.

    Returns:
        The labels [count]; bool [count], which of them are real; and notes for the user.
    """
    y = label_array(value)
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
    if labelled is None or unlabelled is not None:
        classes = np.unique(y[known])
        if (is_mark := _marks(classes, unlabelled)).any():
            marked = known & np.isin(y, classes[is_mark])
            known &= ~marked
            samples = counted(int(marked.sum()), "sample")
            notes.append(f"label {listed(classes[is_mark])} means unlabelled ({samples})")
            y = whole_numbers(y, known)
    _check_classes(y[known], count)
    return y, known, notes


def label_array(value: Any) -> Array:
    """Labels as an array, in which a NaN among text stays NaN. numpy would make it text too."""
    y = to_array(value, "y")
    return np.array(value, object) if y.dtype.kind == "U" and isinstance(value, list | tuple) else y


def whole_numbers(y: Array, known: Array) -> Array:
    """Text labels [samples] as int64, if that loses nothing from the `known` ones; else `y`."""
    if y.dtype.kind != "U" or any(label[:1].isalpha() for label in y[known][:1]):
        return y
    classes, places = np.unique(y[known], return_inverse=True)
    numbers = as_integers(np.array([*map(without_zero_decimals, classes.tolist())], object))
    if numbers is None:
        return y
    y = np.full(len(y), -1)
    y[known] = numbers[places]
    return y


def _marks(classes: Array, unlabelled: Sequence[str] | None) -> Array:
    """Which of these distinct labels mean "no label"."""
    texts = classes.astype(str).tolist()
    if unlabelled is not None:
        named = {*map(_meaning, unlabelled)}
        return np.array([_meaning(text) in named for text in texts], bool)
    meanings = [_meaning(plain_word(fold(text))) for text in texts]
    words = np.array([meaning in _NO_LABEL for meaning in meanings], bool)
    minus_one = np.array([meaning == -1 for meaning in meanings], bool)
    others = {meaning for meaning in meanings if meaning not in _NO_LABEL}
    negative = {meaning for meaning in others if isinstance(meaning, float) and meaning < -1}
    if len(negative) == 1 and negative <= {*_NO_LABEL_CODES} and len(others) > 2:
        words |= [meaning in negative for meaning in meanings]
        others -= negative
    if any(isinstance(meaning, str) for meaning in others):
        if len(doubtful := classes[words | minus_one].tolist()):
            raise InputError(
                f'the label {listed(map(repr, doubtful))} may be a class, or may mean "no label". '
                'Pass `unlabelled=` with the labels that mean "no label", or with none if all are '
                "classes."
            )
    elif others == {-1, 1} or any(isinstance(n, float) and n % 1 for n in others):
        return words
    return words | minus_one


def spelled_as(classes: Array, labels: Array) -> list[str]:
    """The labels as text. One that is a class in another letter case or type gets that class's."""
    names: list[str] = classes.astype(str).tolist()
    spellings: dict[object, list[str]] = {}
    for name in names:
        spellings.setdefault(_meaning(name), []).append(name)
    alike = ((text, spellings.get(_meaning(text), [])) for text in labels.astype(str).tolist())
    return [found[0] if len(found) == 1 else text for text, found in alike]


def _meaning(label: str) -> float | str:
    """The number that a label spells, or else its folded text."""
    number = parse_number(fold(label))
    return number if number is not None and np.isfinite(number) else fold(label)


def _is_blank(label: Any) -> bool:
    if label is None or is_instance(label, "pandas.api.typing", "NAType"):
        return True
    return bool(label != label or label == "")


def _without_blanks(y: Array) -> tuple[Array, Array]:
    """Labels as booleans, integers, floats or text, and where they are not blank."""
    known = np.ones(len(y), bool)
    if y.dtype.kind == "O":
        known = np.array([not _is_blank(label) for label in y], bool)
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


def _check_classes(labels: Array, samples: int) -> None:
    classes, sizes = np.unique(labels, return_counts=True)
    found = f"{len(classes):,} values in {len(labels):,} rows ({listed(classes, 3)})"
    varied = len(classes) > max(2, min(_MANY_CLASSES, len(labels) / 2))
    if varied and _are_fractions(classes):
        raise NotClassesError(
            f"the labels look continuous, with {found}. Only classes can be predicted: bin the "
            "values, or pass `label_column=` to choose another column."
        )
    # A few labels may each be the only one of their class. Names are, and most samples have one.
    plausible = _FEW_CLASSES if labels.dtype.kind == "U" else _MANY_CLASSES
    if len(classes) > plausible and (sizes == 1).sum() > samples / 2:
        raise NotClassesError(
            f"the labels look like names or unique values rather than classes, with {found}. Pass "
            "`label_column=` to choose another column, or `ignore=` to leave this one out."
        )


def _are_fractions(classes: Array) -> bool:
    numbers = [parse_number(fold(c).replace(",", ".")) for c in classes[:1000].tolist()]
    return None not in numbers and any(n % 1 > 0 for n in numbers if n is not None)
