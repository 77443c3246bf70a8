"""A table from a file or a DataFrame: its columns as keys, labels, numbers or categories."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tougda_fast.data.arrays import Array, first, to_array, to_float32
from tougda_fast.data.attributes import Attributes, Categories
from tougda_fast.data.labels import read_labels
from tougda_fast.data.text import MISSING_MARKS, column_key, counted, fold, listed, parse_number
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

_FEW_CODES = 10  # 1, 2, 3 and "4+" are categories; many numbers and one word are a mistake.


def column_keys(names: Iterable[Any], where: str) -> list[str]:
    """Comparable column names. One without a name becomes `unnamed:_N`, as it does in pandas."""
    keys = [column_key(name) or f"unnamed:_{i}" for i, name in enumerate(names)]
    if (i := first(pd.Index(keys).duplicated())) is not None:
        raise InputError(f"{where} has two columns named {keys[i]}. Rename one.")
    return keys


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    """Columns are named by `column_keys`, and an empty cell is NaN."""
    name: str
    options: ReadOptions
    where: Callable[[int], str]
    """The place of a row, for messages."""
    mark: str = "."
    """The decimal mark that the file most likely uses."""

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str, options: ReadOptions) -> "Table":
        renamed = frame.set_axis(column_keys(frame.columns, name), axis=1)
        return cls(renamed, name, options, lambda row: f"{name}, row {frame.index[row]}")

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    def refuse(self, wrong: Array, column: str, problem: str) -> None:
        """Raise for the first wrong row, quoting its cell."""
        if (row := first(wrong)) is not None:
            cell = self.frame[column].iloc[row]
            shown = "(empty)" if pd.isna(cell) is True else repr(str(cell))
            raise InputError(f"{self.where(row)}: {column} {shown} {problem}")

    def keys(self, column: str) -> Array:
        """The cells as written, without padding. None may be empty."""
        cells: Array = self.frame[column].to_numpy()
        if cells.dtype == object and pd.api.types.infer_dtype(cells, skipna=False) == "string":
            return np.fromiter(map(str.strip, cells), object, len(cells))
        self.refuse(pd.isna(cells), column, "needs a value.")
        return cells

    def refuse_repeats(self, keys: Array, column: str) -> None:
        if not (index := pd.Index(keys, dtype=keys.dtype)).is_unique:
            repeated = index.duplicated()
            earlier = self.where(int(index.isin(keys[repeated][:1]).argmax())).rsplit(", ", 1)[1]
            self.refuse(repeated, column, f"is repeated from {earlier}. Each must be unique.")

    def labels(self) -> dict[str, Any]:
        """The arguments of `Domain` that come from the label column, if there is one."""
        column = column_key(self.options.label_column)
        if column not in self:
            return {"notes": []}
        cells, notes = self.frame[column], []
        if not _is_text(cells):
            values, known = to_array(cells, column), None
        else:
            codes, levels = pd.factorize(cells)
            texts = [unicodedata.normalize("NFC", str(level)).strip() for level in levels]
            endless = np.array([*(fold(t).lstrip("+-") == "inf" for t in texts), False])
            self.refuse(endless[codes], column, "is infinite. Labels must name classes.")
            known = np.array([*map(bool, texts), False])[codes]
            values = _label_values(texts)[codes]
            if len({fold(text) for text in texts}) < len(set(texts)):
                notes.append("labels that differ only in letter case are different classes")
            if marks := [text for text in texts if text and fold(text) in MISSING_MARKS]:
                notes.append(f"label {listed(marks)} is a class; only an empty cell is unlabelled")
        try:
            y, labelled, more = read_labels(values, len(self), known)
        except InputError as error:
            raise InputError(f"{self.name}, column {column}: {error}") from None
        return {"y": y, "labelled": labelled, "notes": notes + more}

    def weights(self) -> Array:
        weight = self._numbers("weight", required=True)
        assert weight is not None
        self.refuse(np.isnan(weight), "weight", "is missing. Fill it in, or pass --ignore weight.")
        self.refuse(weight < 0, "weight", "is negative. Rename the column to make it an attribute.")
        return weight

    def attributes(self, taken: Sequence[str], kind: str) -> tuple[Attributes, list[str]]:
        """Every column that is not `taken` or ignored, and notes on how each was treated."""
        ignored = {*map(column_key, self.options.ignore)}
        declared = {*map(column_key, self.options.categorical)}
        numeric, categorical, left_out = {}, {}, []
        for column in self.frame.columns.difference(list(taken), sort=False):
            cells = self.frame[column]
            if column in ignored or column.startswith("unnamed:_"):
                left_out += [column] * bool(cells.notna().any())
            elif column in declared or isinstance(cells.dtype, pd.CategoricalDtype):
                categorical[column] = self._categories(column, declared=True)
            elif (numbers := self._numbers(column)) is not None:
                numeric[column] = numbers
            else:
                categorical[column] = self._categories(column, declared=False)
        treatments = {
            "as numbers": [name + _missing(np.isnan(v)) for name, v in numeric.items()],
            "as text": [f"{n} ({counted(len(c.levels), 'value')})" for n, c in categorical.items()],
            "left out": left_out,
        }
        notes = [f"{kind} columns {how}: {listed(c, 12)}" for how, c in treatments.items() if c]
        if not numeric and not categorical:
            return Attributes.empty(len(self)), notes
        block = np.column_stack([*numeric.values(), Attributes.empty(len(self)).numeric])
        return Attributes(block, tuple(numeric), categorical), notes

    def _categories(self, column: str, *, declared: bool) -> Categories:
        try:
            codes, cells = pd.factorize(self.frame[column])
        except TypeError:
            raise InputError(
                f"{self.name}: column {column} holds lists. Give each value its own column."
            ) from None
        whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in cells.tolist())
        merged, levels = pd.factorize(np.array([fold(cell) or None for cell in whole], object))
        return Categories(np.append(merged, -1)[codes], tuple(levels), declared)

    def _numbers(self, column: str, *, required: bool = False) -> Array | None:
        """float32 with NaN where a value is missing, or None if the column is text."""
        cells = self.frame[column]
        if _is_text(cells):
            values = self._parse(column, required)
        else:
            values = cells.to_numpy(np.float64, na_value=np.nan)
        if values is None:
            return None
        numbers: Array = to_float32(values, column)
        self.refuse(np.isinf(numbers), column, "is infinite or too large. Replace or empty it.")
        return numbers

    def _parse(self, column: str, required: bool) -> Array | None:
        """Numbers that pandas did not recognise: another decimal mark, grouping, NA, or true."""
        text = self._categories(column, declared=False)
        marks = ".," if self.options.decimal == "auto" else self.mark
        readings = [[parse_number(level, mark) for level in text.levels] for mark in marks]
        best = min(readings, key=lambda reading: reading.count(None))
        values = np.array([*best, math.nan], np.float64)
        words = np.array([*(number is None for number in best), False])[text.codes]
        found = values[~np.isnan(values)]
        if not required and not len(found):
            return None
        if words.any():
            are_codes = len(found) <= _FEW_CODES and (np.rint(found) == found).all()
            mostly_words = words.sum() >= (~np.isnan(values))[text.codes].sum()
            if not required and (are_codes or mostly_words):
                return None
            flags = f"--ignore {column}" + ("" if required else f" or --categorical {column}")
            self.refuse(words, column, f"is not a number. Correct it, or pass {flags}.")
        for other in readings:
            if other is not best and None not in other:
                differs = abs(np.array([*other, math.nan], np.float64) - values) > 0
                problem = "can be read in two ways. Pass --decimal point or --decimal comma."
                self.refuse(differs[text.codes], column, problem)
        parsed: Array = values[text.codes]
        return parsed


def _is_text(cells: pd.Series) -> bool:
    return cells.dtype.kind not in "biuf"


def _missing(gaps: Array) -> str:
    return f" ({gaps.sum():,} missing)" if gaps.any() else ""


def _label_values(texts: list[str]) -> Array:
    """Whole numbers if nothing is lost by it, so that they equal the labels of an array."""
    bare = [text.removesuffix(".0") or "0" for text in texts]
    numbers = as_integers(np.array([*bare, "0"], object))
    return np.array([*texts, ""]) if numbers is None else numbers


def as_integers(texts: Array) -> Array | None:
    """int64, if that is exactly what the texts spell: not for `007`, `+7` or `7.0`."""
    try:
        joined = "".join(texts.tolist())
        numbers = texts.astype(np.int64)
    except (ValueError, TypeError, OverflowError):
        return None
    # Any other spelling that `int` accepts is longer than the plain one.
    digits = np.searchsorted(10 ** np.arange(1, 19), abs(numbers), "right") + 1 + (numbers < 0)
    return numbers if joined.isascii() and len(joined) == digits.sum() else None
