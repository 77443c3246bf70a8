"""CSV files as people save them."""

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, tee
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.header import Header, column_keys
from tougda_fast.data.formats.table import Table
from tougda_fast.data.limits import MAX_COLUMNS, check_size
from tougda_fast.data.text import column_key, counted, did_you_mean
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines


class _Scan(NamedTuple):
    has_spaces: bool
    has_quotes: bool


class _Row(NamedTuple):
    line: int
    cells: list[str]
    text: list[str]
    """The lines that it covers: several, if a quoted cell holds a line break."""


@dataclass(frozen=True)
class CsvFile:
    """A file whose header has been found."""

    file: File
    options: ReadOptions
    separator: str
    header_line: int
    columns: list[str]
    written: list[str]

    @classmethod
    def find(
        cls, file: File, choices: Sequence[Sequence[str]], options: ReadOptions, advice: str
    ) -> "CsvFile":
        """Find the header, which shows the separator too.

        Args:
            file: the file.
            choices: groups of names. The header is the first row with all the names of one group.
            options: how the file is read.
            advice: what to tell the user if no row has them.
        """
        file = replace(file, encoding=options.encoding)
        with file.open_text() as stream:
            lines = list(islice(stream, _HEADER_WITHIN))
        if not (top := "".join(lines).strip()):
            raise InputError(f"{file} is empty.")

        wanted = [{*map(column_key, names)} for names in choices]

        def is_header(row: list[str]) -> bool:
            names = Header(map(column_key, row)).names.keys()
            return any(names >= keys for keys in wanted)

        found = []
        for separator in _SEPARATORS:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            try:
                row = next(filter(is_header, rows))
            except (StopIteration, csv.Error):
                continue
            found.append((rows.line_num, separator, row))
            lines = lines[: rows.line_num]  # Another separator wins only with an earlier header.
        if not found:
            start = top.splitlines()[0]
            names = {*map(column_key, re.split(f"[{_SEPARATORS}]", start.replace('"', "")))}
            hints = (did_you_mean(n, names) for n in choices[0] if column_key(n) not in names)
            raise InputError(
                f"{file} has no header row with {' and '.join(map(repr, choices[0]))}, separated "
                f"by commas, semicolons or tabs. It starts {start[:60]!r}.{''.join(hints)} {advice}"
            )
        line, separator, row = min(found, key=lambda header: header[0])
        check_size(len(row), MAX_COLUMNS, f"columns of {file}")
        return cls(file, options, separator, line, column_keys(row, f"{file}, line {line},"), row)

    @cached_property
    def header(self) -> Header:
        """Finds columns by name."""
        return Header(self.columns)

    def read(self, text: Sequence[str]) -> Table:
        """The rows that are not blank, with the columns named in `text` exactly as written."""
        usual = "," if self.separator == ";" else "."
        mark = {"auto": usual, "point": ".", "comma": ","}[self.options.decimal]
        typed = [
            column for column, kind in self.header.types.items() if kind in ("string", "label")
        ]
        text = self.header.find_all([*text, *self.options.categorical, *self.options.text, *typed])
        frame = self._parse(text, "." if mark == self.separator else mark)
        if self._scan.has_quotes and self._count_lines() > len(frame):
            self._refuse_stray_quotes()
        if self._scan.has_quotes and self._may_have_merged_cells(frame):
            self._refuse_merged_cells()
        if (gaps := frame.iloc[:, 0].isna()).any():
            frame = frame.drop(index=frame.index[gaps][frame[gaps].isna().all(axis=1)])
        if frame.shape[1] > 2 and frame[frame.iloc[:, -1].isna()].count(axis=1).eq(1).any():
            self._refuse_ragged()
        return Table(frame, str(self.file), self.options, self._where, mark)

    def refuse_repeated_header(self, table: Table, column: str) -> None:
        """Refuse a row of `table` that is the header again. `column` was read as text."""
        title = self.written[self.columns.index(column)]
        for row in np.flatnonzero(table.frame[column].to_numpy() == title).tolist():
            if table.frame.iloc[row].fillna("").tolist() == self.written:
                raise InputError(f"{table.where(row)}: the header is repeated. Remove this row.")

    @contextmanager
    def _body(self) -> Iterator[IO[str]]:
        with self.file.open_text() as stream:
            for _ in range(self.header_line):
                stream.readline()
            yield stream

    @cached_property
    def _scan(self) -> _Scan:
        """What the file holds. Spaces and quotes each need slower work, which most files skip."""
        spaces = quotes = False
        with self._body() as stream:
            for block in iter(lambda: stream.read(2**16), ""):
                spaces, quotes = spaces or " " in block, quotes or '"' in block
        return _Scan(spaces, quotes)

    def _count_lines(self) -> int:
        with self._body() as stream:
            return sum(1 for _ in stream)

    def _parse(self, text: list[str], mark: str) -> pd.DataFrame:
        # pandas reads on several threads only when it is given a path.
        plain = self.header_line == 1 and self.file.member is None and not self.file.gzipped
        plain &= self.file.encoding == "utf-8"
        with self._body() as stream, warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            try:
                frame = pd.read_csv(
                    self.file.path.absolute() if plain else stream,
                    header=0 if plain else None,
                    sep=self.separator,
                    names=self.columns,
                    index_col=False,
                    dtype=dict.fromkeys(text, object),
                    keep_default_na=False,
                    na_values=[""],
                    skipinitialspace=not plain or self._scan.has_spaces,
                    decimal=mark,
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
                self._refuse_stray_quotes()
                self._refuse_ragged(strict=True)
                raise InputError(f"{self.file} is not valid CSV: {error}") from None
        # pandas infers types a block of rows at a time, so it may have rewritten part of a column.
        mixed = [
            column
            for column in frame.columns.difference(text)
            if frame[column].dtype == object and pd.api.types.infer_dtype(frame[column]) != "string"
        ]
        return self._parse(text + mixed, mark) if mixed else frame

    def _rows(self, strict: bool = False) -> Iterator[_Row]:
        """The rows that are not blank. Slow, so used only to look for a fault or to place it."""
        with self._body() as stream:
            ahead, lines = tee(stream)
            rows = csv.reader(ahead, delimiter=self.separator, skipinitialspace=True, strict=strict)
            done, limit = 0, csv.field_size_limit(2**31 - 1)  # pandas has no such limit
            try:
                for cells in rows:
                    text = list(islice(lines, rows.line_num - done))
                    if "".join(cells).strip(" \t"):
                        yield _Row(self.header_line + 1 + done, cells, text)
                    done = rows.line_num
            except csv.Error as error:
                line = self.header_line + 1 + done
                raise InputError(f"{self.file}, line {line}: a quote is open ({error}).") from None
            finally:
                csv.field_size_limit(limit)

    def _where(self, row: int) -> str:
        found = next(islice(self._rows(), row, None), None)
        return f"{self.file}, line {found.line if found else 'unknown'}"

    def _refuse_stray_quotes(self) -> None:
        """Refuse a cell of several lines that is really the rows between two stray quotes."""
        for line, _, text in self._rows():
            if len(text) > 1 and (self._are_rows(text) or not self._is_well_quoted(text)):
                raise InputError(
                    f"{self.file}, line {line}: a quote opens here and runs to line "
                    f"{line + len(text) - 1}, so the rows between would be lost. Remove it, or put "
                    'quotes around its cell and write each quote inside as "". If it is '
                    "one cell already, store the table as Parquet."
                )

    def _may_have_merged_cells(self, frame: pd.DataFrame) -> bool:
        """Whether a row with no last cell has a separator inside a cell."""
        short = frame[frame.iloc[:, -1].isna()].select_dtypes(exclude=["number", "bool"])
        return any(self.separator in str(cell) for cell in short.to_numpy().flat)

    def _refuse_merged_cells(self) -> None:
        """Refuse a short row that would be whole if its quotes were plain text."""
        for line, cells, text in self._rows():
            if len(cells) < len(self.columns) == "".join(text).count(self.separator) + 1:
                raise InputError(
                    f"{self.file}, line {line}: quotes join some cells, which leaves {len(cells)} "
                    f"where the header has {len(self.columns)}. Remove them if they are stray, or "
                    "else end the row with its empty cells."
                )

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether, with quotes taken as plain text, most later lines look like rows."""
        top, *rest = (line.split(self.separator) for line in lines if line.strip())

        def is_row(cells: list[str]) -> bool:
            if _is_whole(top[0]):  # Rows that start with a number may end early.
                return len(cells) > 1 and _is_whole(cells[0])
            has_quoted_cells = "".join(cells).count('"') > 1
            is_full = len(cells) == len(self.columns) or has_quoted_cells
            return is_full and min(len(top), len(cells)) >= len(self.columns)

        if "[" in lines[0] and all(cells[0].startswith(" ") for cells in rest):
            return False  # a long vector, as numpy prints it
        return 2 * sum(map(is_row, rest)) > len(rest)

    def _is_well_quoted(self, lines: list[str]) -> bool:
        """Whether each closing quote ends its cell, apart from padding."""
        unpadded = (line.replace(" ", "") for line in lines)
        try:
            return bool(list(csv.reader(unpadded, delimiter=self.separator, strict=True)))
        except csv.Error:
            return False

    def _refuse_ragged(self, strict: bool = False) -> None:
        """Refuse a row with too many cells, or a lone cell, which is a footnote or a cut line."""
        for line, row, _ in self._rows(strict):
            if len(row) > len(self.columns) or len(row) == 1 < len(self.columns):
                raise InputError(
                    f"{self.file}, line {line}: {counted(len(row), 'cell')}, where the header has "
                    f"{len(self.columns)}. Remove any notes, close every quote, and put quotes "
                    f"around values that hold {self.separator!r}."
                )


def _is_whole(cell: str) -> bool:
    return cell.strip('" ').isdecimal()
