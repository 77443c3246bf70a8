"""CSV files as people save them, and the folder of `nodes.csv`, `edges.csv` and `graphs.csv`."""

import csv
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd

from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.joining import END_COLUMNS, join_network, join_set, node_keys
from tougda_fast.data.formats.table import Table, column_keys
from tougda_fast.data.limits import MAX_COLUMNS, check_size
from tougda_fast.data.text import column_key, counted, fold
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines
_TOTALS = ("total", "totals", "grand total")


@contextmanager
def _text(file: File, skip: int = 0) -> Iterator[IO[str]]:
    with file.open() as raw, io.TextIOWrapper(raw, "utf-8-sig", newline="") as stream:
        for _ in range(skip):
            stream.readline()
        yield stream


def _has_spaces(file: File) -> bool:
    """Told to skip spaces, pandas takes 40% longer, even over a file that has none."""
    with file.open() as raw:
        return any(b" " in block for block in iter(lambda: raw.read(2**16), b""))


@dataclass(frozen=True)
class CsvFile:
    """A file whose header has been found."""

    file: File
    separator: str
    header_line: int
    columns: list[str]
    written: list[str]

    @classmethod
    def find(cls, file: File, *choices: Sequence[str], advice: str = "") -> "CsvFile":
        """The header is the first row with all the names of one choice; it shows the separator."""
        with _text(file) as stream:
            lines = list(islice(stream, _HEADER_WITHIN))
        if not (top := "".join(lines).strip()):
            raise InputError(f"{file} is empty.")
        found = []
        for separator in _SEPARATORS:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            try:
                row = next(r for r in rows if any({*c} <= {*map(column_key, r)} for c in choices))
            except (StopIteration, csv.Error):
                continue
            found.append((rows.line_num, separator, row))
        if not found:
            raise InputError(
                f"{file} has no header row with {' and '.join(map(repr, choices[0]))}, separated "
                f"by commas, semicolons or tabs. It starts {top.splitlines()[0][:60]!r}. {advice}"
            )
        line, separator, row = min(found, key=lambda header: header[0])
        check_size(len(row), MAX_COLUMNS, f"columns of {file}")
        return cls(file, separator, line, column_keys(row, f"{file}, line {line},"), row)

    def read(self, options: ReadOptions, text: Sequence[str]) -> Table:
        """The rows that are not blank, with the columns in `text` exactly as written."""
        usual = "," if self.separator == ";" else "."
        mark = {"auto": usual, "point": ".", "comma": ","}[options.decimal]
        text = [*text, *map(column_key, options.categorical)]
        frame = self._parse(text, "." if mark == self.separator else mark)
        if (gaps := frame.iloc[:, 0].isna()).any():
            frame = frame.drop(index=frame.index[gaps][frame[gaps].isna().all(axis=1)])
        if frame.shape[1] > 2 and frame[frame.iloc[:, -1].isna()].count(axis=1).eq(1).any():
            self._refuse_ragged()
        return Table(frame, str(self.file), options, self._where, mark)

    def _parse(self, text: list[str], mark: str) -> pd.DataFrame:
        # pandas reads on several threads only when it is given a path.
        plain = self.header_line == 1 and self.file.member is None and not self.file.gzipped
        with _text(self.file, self.header_line) as stream, warnings.catch_warnings():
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
                    skipinitialspace=not plain or _has_spaces(self.file),
                    decimal=mark,
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
                self._refuse_ragged(strict=True)
                raise InputError(f"{self.file} is not valid CSV: {error}") from None
        # pandas infers types a block of rows at a time, so it may have rewritten part of a column.
        mixed = [
            column
            for column in frame.columns.difference(text)
            if frame[column].dtype == object and pd.api.types.infer_dtype(frame[column]) != "string"
        ]
        return self._parse(text + mixed, mark) if mixed else frame

    def _rows(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and cells. Slow, so used only to place a fault."""
        with _text(self.file, self.header_line) as stream:
            rows = csv.reader(
                stream, delimiter=self.separator, skipinitialspace=True, strict=strict
            )
            line = self.header_line + 1
            try:
                for row in rows:
                    if "".join(row).strip(" \t"):
                        yield line, row
                    line = self.header_line + 1 + rows.line_num
            except csv.Error as error:
                raise InputError(f"{self.file}, line {line}: a quote is open ({error}).") from None

    def _where(self, row: int) -> str:
        line, _ = next(islice(self._rows(), row, None), ("unknown", []))
        return f"{self.file}, line {line}"

    def _refuse_ragged(self, strict: bool = False) -> None:
        """Refuse a row with too many cells, or a lone cell, which is a footnote or a cut line."""
        for line, row in self._rows(strict):
            if len(row) > len(self.columns) or len(row) == 1 < len(self.columns):
                raise InputError(
                    f"{self.file}, line {line}: {counted(len(row), 'cell')}, where the header has "
                    f"{len(self.columns)}. Remove any notes, close every quote, and put quotes "
                    f"around values that hold {self.separator!r}."
                )


def read_csv_graph(
    node_file: File, edge_file: File, graph_file: File | None, name: str, options: ReadOptions
) -> Domain:
    nodes = _read_with_ids(node_file, options)
    keys = node_keys(nodes)
    header = CsvFile.find(edge_file, *END_COLUMNS)
    ends = next(pair for pair in END_COLUMNS if {*pair} <= {*header.columns})
    # Whole numbers are read and looked up several times faster than text.
    edges = header.read(options, ["graph", *(ends if keys.integers is None else ())])
    if keys.integers is not None and any(edges.frame[end].dtype.kind != "i" for end in ends):
        edges = header.read(options, ["graph", *ends])
    if graph_file is None and not ("graph" in nodes or "graph" in edges):
        return Domain(**join_network(nodes, keys, edges), name=name)
    for table in (nodes, edges):
        if "graph" not in table:
            raise InputError(f"{table.name} has no column graph, which a set of graphs needs.")
    graphs = None if graph_file is None else _read_with_ids(graph_file, options)
    return Domain(**join_set(nodes, keys, edges, graphs), name=name)


def _read_with_ids(file: File, options: ReadOptions) -> Table:
    advice = "--id-column names another column of ids."
    return read_samples(file, column_key(options.id_column), options, advice)


def read_samples(file: File, required: str, options: ReadOptions, advice: str) -> Table:
    """A table of nodes, graphs or molecules, which has the column `required` and some rows."""
    text = [required, "graph", column_key(options.id_column), column_key(options.label_column)]
    header = CsvFile.find(file, [required], advice=advice)
    table = header.read(options, text)
    if not len(table):
        raise InputError(f"{file} has a header but no rows.")
    title = header.written[header.columns.index(required)]
    for row in np.flatnonzero(table.frame[required].to_numpy() == title).tolist():
        if table.frame.iloc[row].fillna("").tolist() == header.written:
            raise InputError(f"{table.where(row)}: the header is repeated. Remove this row.")
    last = table.frame.iloc[-1].dropna()
    if len(last) and fold(last.iloc[0]) in _TOTALS and column_key(options.label_column) not in last:
        raise InputError(f"{table.where(len(table) - 1)} looks like a row of totals. Remove it.")
    return table
