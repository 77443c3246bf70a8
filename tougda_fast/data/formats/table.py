"""A table from a file or a DataFrame: its columns as keys, labels, numbers or categories."""

import math
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tougda_fast.data.arrays import Array, first, to_array, to_float32
from tougda_fast.data.attributes import Attributes, Categories
from tougda_fast.data.formats.header import GRAPH_IDS, Header, column_keys
from tougda_fast.data.formats.vectors import is_vector, read_vector
from tougda_fast.data.labels import read_labels, whole_numbers
from tougda_fast.data.serials import serial_sign
from tougda_fast.data.text import MISSING_MARKS, counted, fold, listed, parse_number
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

_FEW_CODES = 10  # 1, 2, 3 and "4+" are categories; many numbers and one word are a mistake.
_SAMPLE = 100  # cells, from which a column of vectors is recognised


@dataclass(frozen=True)
class Table:
    """Rows of nodes, edges or graphs, with the options by which their columns are read."""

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
        """The table of a DataFrame, which messages call `name`."""
        renamed = frame.set_axis(column_keys(frame.columns, name), axis=1)
        return cls(renamed, name, options, lambda row: f"{name}, row {frame.index[row]}")

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    @cached_property
    def header(self) -> Header:
        """Finds columns by name."""
        return Header(self.frame.columns)

    @cached_property
    def ignored(self) -> set[str]:
        """The columns that the user, or a Neo4j header, says to leave out."""
        typed = (column for column, kind in self.header.types.items() if kind == "ignore")
        return {*self.header.find_all(self.options.ignore), *typed}

    @cached_property
    def declared(self) -> set[str]:
        """The columns that the user says are categories."""
        return {*self.header.find_all(self.options.categorical)}

    @cached_property
    def free_text(self) -> set[str]:
        """The columns that the user says are free text."""
        return {*self.header.find_all(self.options.text)}

    def renamed(self, old: str, new: str) -> "Table":
        """With the column `old` called `new`, unless there is one of that name already."""
        return self if new in self else replace(self, frame=self.frame.rename(columns={old: new}))

    def label_columns(self) -> list[str]:
        """The columns that may hold the class, the likelier first. None of them is a feature."""
        named = self.options.label_column
        return self.header.find_all([named, *[":label"] * (named == DEFAULT_OPTIONS.label_column)])

    def refuse(self, wrong: Array, column: str, problem: str) -> None:
        """Raise for the first wrong row, quoting its cell."""
        if (row := first(wrong)) is not None:
            cell = self.frame[column].iloc[row]
            shown = "(empty)" if pd.isna(cell) is True else repr(_shortened(str(cell)))
            raise InputError(f"{self.where(row)}: {column} {shown} {problem}")

    def keys(self, column: str) -> Array:
        """The cells as written, without padding. None may be empty."""
        cells: Array = self.frame[column].to_numpy()
        if cells.dtype == object and pd.api.types.infer_dtype(cells, skipna=False) == "string":
            return np.fromiter(map(str.strip, cells), object, len(cells))
        self.refuse(pd.isna(cells), column, "needs a value.")
        return cells

    def refuse_repeats(self, keys: Array, column: str) -> None:
        """Raise for the first of `keys`, which has one for each row, that occurred before."""
        if not (index := pd.Index(keys, dtype=keys.dtype)).is_unique:
            repeated = index.duplicated()
            earlier = self.where(int(index.isin(keys[repeated][:1]).argmax())).rsplit(", ", 1)[1]
            self.refuse(repeated, column, f"is repeated from {earlier}. Each must be unique.")

    def labels(self) -> dict[str, Any]:
        """The arguments of `Domain` that come from the label column, if there is one."""
        column = next((c for c in self.label_columns() if c not in self.ignored), None)
        given: dict[str, Any] = {"notes": [], "columns": list(self.header.names)}
        if column is None:
            return given
        cells = self.frame[column]
        if self.header.types.get(column) == "label" and cells.nunique(dropna=False) == 1:
            return given  # Neo4j's label for a kind of node, such as Person
        values = self._text_labels(column) if _is_text(cells) else to_array(cells, column)
        try:
            y, labelled, notes = read_labels(values, len(self), None, self.options.unlabelled)
        except InputError as error:
            raise type(error)(f"{self.name}, column {column}: {error}") from None
        y = whole_numbers(y, labelled)  # so that they equal the labels of an array
        if y.dtype.kind == "U" and len({*map(fold, names := {*y[labelled].tolist()})}) < len(names):
            notes.append("labels that differ only in letter case are different classes")
        return given | {"y": y, "labelled": labelled, "notes": notes}

    def weights(self, column: str) -> Array:
        """float32 [rows]: the weights of edges, which must be present and not negative."""
        weight = self.numbers(column, required=True)
        assert weight is not None
        self.refuse(np.isnan(weight), column, "is missing. Fill it in, or pass `ignore=`.")
        self.refuse(weight < 0, column, "is negative. Rename the column to make it an attribute.")
        return self._float32(weight, column)

    def graph_attributes(self, *taken: str) -> tuple[Attributes, list[str]]:
        """`attributes` for a table of graphs, without its ids, its labels and these names."""
        names = self.options.id_column, *GRAPH_IDS, self.options.label_column, "label", ":label"
        return self.attributes(self.header.find_all([*names, *taken]), "graph", optional=True)

    def attributes(
        self, taken: Sequence[str], kind: str, *, optional: bool = False
    ) -> tuple[Attributes, list[str]]:
        """Read the feature columns.

        Args:
            taken: the columns that have another role, such as ids.
            kind: "node", "edge" or "graph", for the notes.
            optional: leave out a column that cannot be read, unless `numeric=` asks for it.

        Returns:
            Every other column that is not ignored, and notes on how each was treated.
        """
        kept = {*self.header.find_all(self.options.numeric)}
        numeric, categorical, signs = dict[str, Array](), {}, {}
        notes: dict[str, list[str]] = {"as numbers": [], "as text": [], "left out": []}
        faults = []
        for column in self.frame.columns.difference(list(taken), sort=False):
            name = self.header.feature_name(column)
            if column in self.ignored or column.startswith("unnamed:_"):
                notes["left out"] += [name] * bool(self.frame[column].notna().any())
                continue
            try:
                values = self._feature(column, is_numeric=column in kept)
                if not isinstance(values, Categories):
                    numeric |= dict(self._elements(name, self._float32(values, column), numeric))
            except InputError as error:
                if not optional or column in kept:
                    raise
                faults.append(f"{kind} column {name} is left out: {error}")
                continue
            if isinstance(values, Categories):
                categorical[name] = values
                notes["as text"].append(f"{name} ({counted(len(values.levels), 'value')})")
            elif values.ndim == 2:
                notes["as numbers"].append(f"{name} (vectors of {values.shape[1]:,})")
            else:
                notes["as numbers"].append(name + _missing(np.isnan(values)))
                if column not in kept and (sign := serial_sign(name, values)):
                    signs[name] = sign
        lines = [f"{kind} columns {how}: {listed(c, 12)}" for how, c in notes.items() if c]
        lines += faults
        if not numeric and not categorical:
            return Attributes.empty(len(self)), lines
        block = np.column_stack([*numeric.values(), Attributes.empty(len(self)).numeric])
        return Attributes(block, tuple(numeric), categorical, signs), lines

    def categories(self, column: str, *, declared: bool = False) -> Categories:
        """A column's cells as folded text. `declared` is as in `Categories`."""
        codes, cells = self._factorized(column)
        whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in cells)
        merged, levels = pd.factorize(np.array([fold(cell) or None for cell in whole], object))
        return Categories(np.append(merged, -1)[codes], tuple(levels), declared)

    def numbers(self, column: str, *, required: bool = False) -> Array | None:
        """float64 [rows], NaN where a value is missing. Text is None, or an error if `required`."""
        cells = self.frame[column]
        if _is_text(cells):
            return self._parse(column, required)
        values: Array = cells.to_numpy(np.float64, na_value=np.nan)
        return values

    @property
    def _marks(self) -> str:
        """The decimal marks that a number may have."""
        return ".," if self.options.decimal == "auto" else self.mark

    def _factorized(self, column: str) -> tuple[Array, list[Any]]:
        try:
            codes, cells = pd.factorize(self.frame[column])
        except (TypeError, NotImplementedError):
            raise InputError(
                f"{self.name}: column {column} holds lists. Give each value its own column, or "
                "pass `ignore=`."
            ) from None
        return codes, cells.tolist()

    def _text_labels(self, column: str) -> Array:
        codes, cells = self._factorized(column)
        texts = [unicodedata.normalize("NFC", str(cell)).strip() for cell in cells]
        numbers = np.array([*(parse_number(fold(text)) for text in texts), math.nan])
        if None not in numbers and np.isfinite(numbers := numbers.astype(float)).any():
            self.refuse(np.isinf(numbers)[codes], column, "is infinite. Labels must name classes.")
        labels: Array = np.array([*texts, ""])[codes]
        return labels

    def _feature(self, column: str, *, is_numeric: bool) -> Array | Categories:
        """Categories, numbers [rows] or vectors [rows, length]."""
        if column in self.free_text:
            return replace(self.categories(column), as_words=True)
        dtype = self.frame[column].dtype
        if column in self.declared or (isinstance(dtype, pd.CategoricalDtype) and not is_numeric):
            return self.categories(column, declared=True)
        if self.header.types.get(column) == "string" and not is_numeric:
            return self.categories(column)
        if self._holds_vectors(column):
            return self._vectors(column)
        numbers = self.numbers(column, required=is_numeric)
        return self.categories(column) if numbers is None else numbers

    def _holds_vectors(self, column: str) -> bool:
        if not _is_text(cells := self.frame[column]):
            return False
        present = cells.dropna()
        spaced = present.iloc[:: 1 + len(present) // _SAMPLE].tolist()
        sample = [c for c in spaced if not isinstance(c, str) or fold(c) not in MISSING_MARKS]
        if 2 * sum(map(is_vector, sample)) <= len(sample):
            return False
        # `1,5` and `1 234` are single numbers, if the whole column can be read in that way.
        return not any(
            all(isinstance(c, str) and parse_number(fold(c), mark) is not None for c in sample)
            for mark in self._marks
        )

    def _vectors(self, column: str) -> Array:
        cells = self.frame[column]
        vectors = [
            np.empty(0) if missing else read_vector(cell)
            for cell, missing in zip(cells.tolist(), cells.isna().tolist(), strict=True)
        ]
        lengths = np.array([-1 if vector is None else len(vector) for vector in vectors])
        advice = "Correct it, or pass `ignore=` or `categorical=`."
        self.refuse(lengths < 0, column, f"is not a whole vector of numbers. {advice}")
        usual = int(np.bincount(lengths[lengths > 0], minlength=1).argmax())
        problem = f"does not have {counted(usual, 'number')}, as other vectors there do. {advice}"
        self.refuse((lengths > 0) & (lengths != usual), column, problem)
        block = np.full((len(self), usual), np.nan)
        for row in np.flatnonzero(lengths):
            block[row] = vectors[row]
        return block

    def _elements(
        self, name: str, numbers: Array, earlier: dict[str, Array]
    ) -> Iterator[tuple[str, Array]]:
        """A column for each element: `name0`, `name1` and so on, or `name` for the only one."""
        vectors = numbers[:, None] if numbers.ndim == 1 else numbers
        for i, values in enumerate(vectors.T):
            element = name if vectors.shape[1] == 1 else f"{name}{i}"
            if element != name and (element in earlier or element in self.header.names):
                raise InputError(
                    f"{self.name}: the vectors in {name} need the name {element}, which is taken. "
                    "Rename a column."
                )
            yield element, values

    def _float32(self, values: Array, column: str) -> Array:
        numbers: Array = to_float32(values, column)
        infinite = np.asarray(np.isinf(numbers).any(axis=tuple(range(1, numbers.ndim))))
        self.refuse(infinite, column, "is infinite or too large. Replace or empty it.")
        return numbers

    def _parse(self, column: str, required: bool) -> Array | None:
        """Numbers that pandas did not recognise: another decimal mark, grouping, NA, or true."""
        text = self.categories(column)
        readings = [[parse_number(level, mark) for level in text.levels] for mark in self._marks]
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
            ways = "`ignore=`" if required else "`ignore=` or `categorical=`"
            self.refuse(words, column, f"is not a number. Correct it, or pass {ways}.")
        for other in readings:
            if other is not best and None not in other:
                differs = abs(np.array([*other, math.nan], np.float64) - values) > 0
                problem = "can be read in two ways. Pass `decimal=` with point or comma."
                self.refuse(differs[text.codes], column, problem)
        parsed: Array = values[text.codes]
        return parsed


def _is_text(cells: pd.Series) -> bool:
    return cells.dtype.kind not in "biuf"


def _missing(gaps: Array) -> str:
    return f" ({gaps.sum():,} missing)" if gaps.any() else ""


def _shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[:most]}..."
