"""Raw values of nodes, edges or graphs, before the domains are coded together."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, Matrix, first, to_float32, to_matrix
from tougda_fast.data.blocks import by_rows, row_spans
from tougda_fast.data.limits import MAX_COLUMNS, check_size
from tougda_fast.data.serials import Sign
from tougda_fast.data.text import fold
from tougda_fast.errors import InputError


@dataclass(frozen=True, eq=False)
class Categories:
    """One categorical column: row i holds `levels[codes[i]]`, or nothing if the code is -1."""

    codes: Array
    levels: tuple[str, ...]
    declared: bool = True
    """False for text that was only taken for categories, and may prove to be names or dates."""
    as_words: bool = False
    """Whether the user says that it is free text."""

    @classmethod
    def of(cls, values: Array) -> Categories:
        """The categories of `values`, an array [rows] in which none is missing."""
        levels, codes = np.unique(values, return_inverse=True)
        return cls(codes, tuple(map(fold, levels.tolist())))

    def counts(self) -> Array:
        """How many rows hold each level: int [levels]."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]


@dataclass(frozen=True, eq=False)
class Attributes:
    """A block of numbers and any categorical columns, with one row for each node, edge or graph."""

    numeric: Matrix
    """float32 [rows, columns], dense or CSR. NaN marks a value missing from a table."""
    names: tuple[str, ...] | None = None
    """The names of the numeric columns, or None if they are known by position."""
    categorical: Mapping[str, Categories] = field(default_factory=dict)
    """The categorical columns, by name."""
    signs: Mapping[str, Sign] = field(default_factory=dict)
    """The numeric columns that looked like row numbers, ids or time stamps when they were read."""

    @classmethod
    def empty(cls, rows: int) -> Attributes:
        """So many rows, with no columns."""
        return cls(np.empty((rows, 0), np.float32))

    @classmethod
    def from_matrix(cls, value: Any, what: str) -> Attributes:
        """Finite numbers from a tensor, array or sparse matrix. `what` names it in errors."""
        matrix = to_matrix(value, what)
        if matrix.ndim == 1:
            matrix = matrix.reshape(-1, 1)
        if matrix.ndim != 2:
            raise InputError(f"{what} must have shape [rows, columns], not {list(matrix.shape)}.")
        check_size(matrix.shape[1], MAX_COLUMNS, f"columns of {what}")
        if sp.issparse(matrix):
            matrix = sp.csr_array(to_float32(matrix, what), copy=True)
            matrix.sum_duplicates()
            entry = first(~np.isfinite(matrix.data))
            row = None if entry is None else int(np.searchsorted(matrix.indptr, entry, "right")) - 1
        else:
            if matrix.dtype != np.float32:
                matrix = by_rows(lambda rows: to_float32(rows, what), matrix)
            finite = [np.isfinite(matrix[span]).all(axis=1) for span in row_spans(matrix)]
            row = first(~np.concatenate(finite))
        if row is not None:
            raise InputError(
                f"{what} is not finite in row {row}: it holds NaN, infinity or a value too large "
                "for float32. Replace it. Missing values are accepted in a DataFrame or CSV file."
            )
        return cls(matrix)

    @classmethod
    def from_codes(cls, codes: Array, numeric: Matrix | None = None) -> Attributes:
        """Categories named `code0`, `code1`, ... from the columns of `codes`."""
        columns = codes.T if codes.ndim == 2 else [codes]
        categorical = {f"code{i}": Categories.of(column) for i, column in enumerate(columns)}
        return cls(cls.empty(len(codes)).numeric if numeric is None else numeric, None, categorical)

    def __len__(self) -> int:
        return int(self.numeric.shape[0])

    def __contains__(self, name: str) -> bool:
        return name in self.categorical or name in self.positions

    @cached_property
    def positions(self) -> dict[str, int]:
        """The place of each named column in `numeric`."""
        return {name: i for i, name in enumerate(self.names or ())}

    @property
    def num_columns(self) -> int:
        """Numeric and categorical columns together."""
        return int(self.numeric.shape[1]) + len(self.categorical)

    def select(self, names: Collection[str]) -> Attributes:
        """Only the columns that have these names."""
        kept = {name: i for name, i in self.positions.items() if name in names}
        return Attributes(
            self.numeric[:, list(kept.values())],
            tuple(kept),
            {name: column for name, column in self.categorical.items() if name in names},
            {name: sign for name, sign in self.signs.items() if name in names},
        )

    def take(self, rows: Array) -> Attributes:
        """The rows at these positions, in this order."""
        if not self.num_columns:
            return Attributes.empty(len(rows))
        taken = {name: replace(c, codes=c.codes[rows]) for name, c in self.categorical.items()}
        return replace(self, numeric=self.numeric[rows], categorical=taken)
