"""One numeric coding of raw attributes, shared by all domains and saved with a model."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, Matrix, offsets
from tougda_fast.data.attributes import Attributes, Categories
from tougda_fast.data.limits import MAX_CATEGORIES, MAX_WORDS
from tougda_fast.data.serials import are_dates
from tougda_fast.data.text import (
    MISSING_MARKS,
    counted,
    listed,
    natural_key,
    parse_number,
    plain_word,
    without_zero_decimals,
)
from tougda_fast.data.words import MIN_ROWS, fit_vocabulary, is_free_text, word_counts
from tougda_fast.errors import InputError

_DENSE_ONE_HOT_WIDTH = 256


@dataclass(frozen=True)
class FeatureCoder:
    """Turns `Attributes` into a finite float32 matrix: numbers, one-hot categories, word counts.

    Columns are matched by name and put in natural sort order; unnamed numbers are matched by
    position. Nothing is scaled.
    """

    num_numeric: int
    names: list[str] | None
    fills: list[float] | None
    """The median of each numeric column, for missing values. None if no column had a name."""
    categories: dict[str, list[str]]
    notes: tuple[str, ...] = ()
    """What `fit` decided about columns, beyond what reading each domain showed."""
    words: dict[str, list[str]] = field(default_factory=dict)
    """The vocabulary of each column of free text."""

    @classmethod
    def fit(cls, domains: Sequence[Attributes], max_words: int = MAX_WORDS) -> FeatureCoder:
        """Choose the columns, the categories, the words and the values that fill gaps.

        Columns that cannot carry over to another domain are left out, and `notes` names them:
        row numbers, serial ids, time stamps, dates, and nearly unique text such as names.

        Args:
            domains: the attributes of the nodes, the edges or the graphs of each domain.
            max_words: the largest vocabulary of a column of free text.

        Raises:
            InputError: if the domains do not have the same columns.
        """
        domains = [a for a in domains if len(a)] or domains  # Without edges, any columns fit.
        categories, free_text, left_out, notes = _fit_categories(domains)
        for name in (*categories, *free_text):
            if not all(name in attributes for attributes in domains):
                raise _mismatch(f"column {name} is in one domain only")
        words, word_notes = _fit_words(domains, free_text, max_words)
        notes += word_notes
        settled = {*categories, *free_text, *left_out}
        if serial := [name for name in _serial_columns(domains) if name not in settled]:
            settled.update(serial)
            notes += (
                f"left out as row numbers, ids or time stamps: {listed(serial)} (to keep a "
                "column, pass `numeric=`)",
            )
        named = [
            {*a.names, *a.categorical} - settled for a in domains if a.names is not None
        ]  # Text that is left holds only marks of missing values.
        if not named:
            widths = [int(attributes.numeric.shape[1]) for attributes in domains]
            if len(set(widths)) > 1:
                raise _mismatch(f"the domains have {' and '.join(map(str, widths))} columns")
            return cls(widths[0], None, None, categories, notes, words)
        names = sorted(set.union(*named), key=natural_key)
        if lone := [name for name in names if not all(name in group for group in named)]:
            raise _mismatch(f"only one domain has {listed(lone)}")
        blocks = [_numbers(attributes, names, len(names)) for attributes in domains]
        blocks = [block.tocsc() if sp.issparse(block) else block for block in blocks]
        fills = [_median(blocks, column) for column in range(len(names))]
        return cls(len(names), names, fills, categories, notes, words)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads. Numbers that it knows by position have none."""
        return [*(self.names or []), *self.categories, *self.words]

    @property
    def width(self) -> int:
        """The number of columns that `transform` gives."""
        return self.num_numeric + sum(map(len, (*self.categories.values(), *self.words.values())))

    def transform(self, attributes: Attributes) -> Matrix:
        """float32 [rows, width]: CSR for sparse input, words or many categories, else dense."""
        if not len(attributes):
            return np.empty((0, self.width), np.float32)
        wanted = [*self.categories, *self.words] if attributes.names is None else self.columns
        if absent := [name for name in wanted if name not in attributes]:
            raise _mismatch(f"the model was fitted with {listed(absent)}, which this data lacks")
        numbers = _numbers(attributes, self.names, self.num_numeric)
        if attributes.names is not None and not sp.issparse(numbers) and np.isnan(numbers).any():
            if self.fills is None:
                raise InputError("values are missing, but the model was fitted on full matrices.")
            numbers = np.where(np.isnan(numbers), np.array(self.fills, np.float32), numbers)
        if not self.categories and not self.words:
            return numbers
        hot = [_one_hot(attributes, name, levels) for name, levels in self.categories.items()]
        counts = [word_counts(_cells(attributes, name), w) for name, w in self.words.items()]
        if sp.issparse(numbers) or counts or self.width - self.num_numeric > _DENSE_ONE_HOT_WIDTH:
            return sp.csr_array(sp.hstack([sp.csr_array(numbers), *hot, *counts], format="csr"))
        return np.hstack([numbers, *(block.toarray() for block in hot)])

    def to_json(self) -> dict[str, Any]:
        """Plain lists and numbers, from which `from_json` rebuilds this coder."""
        # Pairs keep their order even when a writer sorts keys.
        pairs = {key: [*map(list, getattr(self, key).items())] for key in ("categories", "words")}
        return {**asdict(self), **pairs, "notes": list(self.notes)}

    @classmethod
    def from_json(cls, obj: Any) -> FeatureCoder:
        """The coder that `to_json` described. Anything else is an `InputError`."""
        try:
            count = int(obj["num_numeric"])
            names, fills = obj["names"], obj["fills"]
            if names is not None or fills is not None:
                names, fills = list(map(str, names)), list(map(float, fills))
                if not (len(names) == len(fills) == count and np.isfinite(fills).all()):
                    raise ValueError("its columns and fill values disagree")
            categories, words = (
                {str(name): list(map(str, values)) for name, values in pairs}
                for pairs in (obj["categories"], obj.get("words", []))
            )
            return cls(count, names, fills, categories, tuple(obj["notes"]), words)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the saved feature coding is corrupt ({error!r}).") from None


def _mismatch(cause: str) -> InputError:
    return InputError(
        f"the features do not match: {cause}. Every domain needs the same features; to leave a "
        "column out, pass `ignore=`."
    )


def _serial_columns(domains: Sequence[Attributes]) -> list[str]:
    """The numeric columns that only number the rows, or say when they were recorded."""
    if any(a.names is None and a.numeric.shape[1] for a in domains):
        return []  # Columns are then matched by position, so none can be left out.
    serial = {name for a in domains for name, sign in a.signs.items() if sign == "serial"}
    for name in domains[0].signs.keys() - serial:
        if len(domains) > 1 and all(name in a.signs for a in domains):
            columns = [_dense_column(a.numeric, a.positions[name]) for a in domains]
            ranges = sorted((np.nanmin(values), np.nanmax(values)) for values in columns)
            if all(earlier[1] <= later[0] for earlier, later in pairwise(ranges)):
                serial.add(name)
    return sorted(serial, key=natural_key)


def _fit_categories(
    domains: Sequence[Attributes],
) -> tuple[dict[str, list[str]], list[str], list[str], tuple[str, ...]]:
    """Sort the columns that are text in any domain.

    Returns:
        The levels of those that are categories, the names of those that are free text, the names
        of those that are left out, and notes.
    """
    categories, free_text, unique, dates, notes = {}, [], [], [], []
    for name in sorted({name for a in domains for name in a.categorical}, key=natural_key):
        text = [a.categorical[name] for a in domains if name in a.categorical]
        if any(column.as_words for column in text):
            free_text.append(name)
            continue
        numeric = [_as_categories(a, name) for a in domains if name in a.positions]
        if numeric and all(MISSING_MARKS.issuperset(column.levels) for column in text):
            continue
        counts = [column.counts() for column in text + numeric]
        distinct, rows = sum(int((c > 0).sum()) for c in counts), sum(int(c.sum()) for c in counts)
        if not any(column.declared for column in text):
            if are_dates(level for column in text for level in column.levels):
                dates.append(name)
                continue
            is_unique = distinct > max(10, rows / 2)
            everywhere = sum(bool({*c.levels} - MISSING_MARKS) for c in text) == len(domains)
            if (is_unique or distinct > MAX_CATEGORIES) and everywhere and is_free_text(name, text):
                free_text.append(name)
                continue
            if is_unique:
                unique.append(name)
                continue
        seen: Counter[str] = Counter()
        merged = _merged_spellings(text)
        spelling = _by_value(list(merged.values()) if numeric else [])
        for column, count in zip(text + numeric, counts, strict=True):
            for level, times in zip(column.levels, count.tolist(), strict=True):
                own = spelling.get(_value(level), level) if column in numeric else merged[level]
                seen[own] += times
        levels = sorted(+seen, key=lambda level: (-seen[level], level))
        if len(levels) > MAX_CATEGORIES:
            notes.append(f"{name}: kept the commonest {MAX_CATEGORIES:,} of {len(levels):,} values")
        if any(column.levels for column in numeric):
            notes.append(f"{name}: numbers in one domain and text in another, so categories in all")
        categories[name] = sorted(levels[:MAX_CATEGORIES], key=natural_key)
    if unique:
        notes.append(f"left out as nearly unique text: {listed(unique)}")
    if dates:
        notes.append(f"left out as dates: {listed(dates)} (to keep a column, pass `categorical=`)")
    return categories, free_text, unique + dates, tuple(notes)


def _fit_words(
    domains: Sequence[Attributes], names: Sequence[str], most: int
) -> tuple[dict[str, list[str]], tuple[str, ...]]:
    """The vocabulary of each of these columns that has one, and notes."""
    words, notes = {}, []
    for name in names:
        if found := fit_vocabulary([_cells(attributes, name) for attributes in domains]):
            words[name] = sorted(found[:most])
            kept = f"the commonest {most:,} of " * (len(found) > most)
            notes.append(f"{name}: free text, so counts of {kept}{counted(len(found), 'word')}")
        else:
            notes.append(f"{name}: left out, since no word is in {MIN_ROWS} rows or more")
    return words, tuple(notes)


def _cells(attributes: Attributes, name: str) -> Categories:
    """A column as text, even if it was read as numbers, as an empty one is."""
    return attributes.categorical.get(name) or _as_categories(attributes, name)


def _plain(level: str) -> str:
    return without_zero_decimals(plain_word(level))


def _merged_spellings(columns: Sequence[Categories]) -> dict[str, str]:
    """The category of each level. `10.0` is `10`; `3.10` is `3.1`, unless one domain has both."""
    merged = {level: _plain(level) for column in columns for level in column.levels}
    distinguished = {
        number
        for column in columns
        for number, spellings in Counter(map(merged.__getitem__, column.levels)).items()
        if spellings > 1 and "." in number and _value(number) is not None
    }
    return {level: level if number in distinguished else number for level, number in merged.items()}


def _dense_column(matrix: Matrix, column: int) -> Array:
    values: Array = (
        matrix[:, [column]].toarray()[:, 0] if sp.issparse(matrix) else matrix[:, column]
    )
    return values


def _median(blocks: list[Matrix], column: int) -> float:
    values = np.concatenate([_dense_column(block, column) for block in blocks])
    values = values[~np.isnan(values)].astype(np.float64)
    return float(np.median(values)) if len(values) else 0.0


def _numbers(attributes: Attributes, names: list[str] | None, width: int) -> Matrix:
    """The numeric block in the coder's order, with NaN where a value is missing."""
    if not width and (attributes.names is not None or not attributes.numeric.shape[1]):
        return Attributes.empty(len(attributes)).numeric
    block, own = attributes.numeric, attributes.names
    if (own is None or names is None) and block.shape[1] != width:
        raise _mismatch(f"{counted(block.shape[1], 'numeric column')} where {width:,} are needed")
    if own is None:
        return block
    names = names or sorted(own, key=natural_key)
    if text := [name for name in names if name in attributes.categorical]:
        parsed = [_as_numbers(attributes.categorical[name], name) for name in text]
        block = np.column_stack([block.toarray() if sp.issparse(block) else block, *parsed])
    position = {name: i for i, name in enumerate([*own, *text])}
    ordered = block[:, [position[name] for name in names]]
    return ordered if sp.issparse(ordered) else np.ascontiguousarray(ordered)


def _value(level: str) -> float | None:
    """The float32 that a level spells, so that `007` in one domain can meet 7 in another."""
    number = parse_number(level)
    return float(np.float32(number)) if number is not None and abs(number) < 3e38 else None


def _by_value(levels: Sequence[str]) -> dict[float | None, str]:
    return {value: level for level in levels if (value := _value(level)) is not None}


def _as_numbers(column: Categories, name: str) -> Array:
    values = [math.nan if level in MISSING_MARKS else _value(level) for level in column.levels]
    if None in values:
        word = column.levels[values.index(None)]
        raise _mismatch(f"the model was fitted with numbers in {name}, but here it holds {word!r}")
    return np.array([*values, math.nan], np.float32)[column.codes]


def _as_categories(attributes: Attributes, name: str) -> Categories:
    """A numeric column as categories."""
    values = _dense_column(attributes.numeric, attributes.positions[name])
    levels = np.unique(values[~np.isnan(values)])
    codes = np.where(np.isnan(values), -1, np.searchsorted(levels, values))
    return Categories(codes, tuple(np.format_float_positional(v, trim="-") for v in levels))


def _one_hot(attributes: Attributes, name: str, levels: list[str]) -> Matrix:
    """CSR [rows, levels]. A missing or unseen value gives a row of zeros."""
    if name in attributes.categorical:
        column = attributes.categorical[name]
        own: Sequence[str] = column.levels
    else:
        column, spelling = _as_categories(attributes, name), _by_value(levels)
        own = [spelling.get(_value(level), level) for level in column.levels]
    position = {level: i for i, level in enumerate(levels)}
    alike = {_plain(level): i for level, i in position.items()}
    found = (position.get(level, alike.get(_plain(level), -1)) for level in own)
    codes = np.array([*found, -1])[column.codes]
    known = codes >= 0
    entries = (np.ones(known.sum(), np.float32), codes[known], offsets(known))
    return sp.csr_array(entries, shape=(len(codes), len(levels)))
