"""Edge lists and label lists: plain rows under any comments, as SNAP publishes them."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from tougda_fast.data.formats.csv_files import CsvFile
from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.header import Header, edge_end_names
from tougda_fast.data.formats.parsing import parsing
from tougda_fast.data.formats.table import Table
from tougda_fast.data.text import column_key
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

_HEAD = 200  # lines, within which the comments end
_MOST_CELLS = 4  # in a row of a file that shows no other sign of being an edge list
_COMMENT = ("#", "%")
# How a comment starts if it names the columns, as SNAP's `FromNodeId ToNodeId` does.
_COLUMN_COMMENT = re.compile(r"from|source|src|node_?(id)?_?1", re.IGNORECASE)
_PADDED_NUMBER = re.compile(r"0(?<![\d.]0)\d")  # such as the id 007, which must stay text
_SMILES = re.compile(r"(Cl|Br|[BCNOPSFIbcnops]|\[[^]]+\]|[-=#$:/\\().%\d])+")
_EPOCH_1973 = 1e8  # Seconds. An unnamed column above this holds times, not weights.


class Rows:
    """A text file of cells that commas, tabs or spaces separate, as its first lines show it.

    Attributes:
        comments: the lines above the rows, without their `#` or `%`.
        is_spaced: whether spaces separate the cells.
        head: the cells of the rows among its first lines.
        top: the first two of those.
    """

    def __init__(self, file: File) -> None:
        self.file = file
        with file.open_text() as stream:
            # networkx ends a row with a dictionary, which counts as one cell.
            lines = [re.sub(r"\{.*\}", "{}", line.strip()) for line in islice(stream, _HEAD)]
        rows = [i for i, line in enumerate(lines) if line and not line.startswith(_COMMENT)]
        self._skip = rows[0] if rows else len(lines)
        self.comments = [line[1:] for line in lines[: self._skip] if line]
        first = lines[self._skip] if rows else ""
        self._separator = next((mark for mark in ",;\t" if mark in first), r"\s+")
        self.is_spaced = self._separator == r"\s+"
        self.head = [[c.strip('" ') for c in re.split(self._separator, lines[i])] for i in rows]
        self.top = self.head[:2]

    def read(self, skip_header: bool) -> pd.DataFrame:
        """Every row below any header, as text, with columns numbered from 0."""
        return self._parse(skip_header, object).apply(lambda cells: cells.str.strip('" '))

    def read_numbers(self, skip_header: bool) -> pd.DataFrame | None:
        """As `read`, but many times faster. None unless each row is two integers, then numbers."""
        if not _are_whole(self.top[-1][:2]) or self._has_padded_numbers():
            return None
        frame = self._parse(skip_header, None)
        kinds = "".join(dtype.kind for dtype in frame.dtypes)
        return frame if re.fullmatch("ii[if]*", kinds) else None

    def _has_padded_numbers(self) -> bool:
        with self.file.open_text() as stream:
            for _ in range(self._skip):
                stream.readline()
            blocks = iter(lambda: stream.read(2**20) + stream.readline(), "")
            return any(map(_PADDED_NUMBER.search, blocks))

    def _parse(self, skip_header: bool, dtype: type | None) -> pd.DataFrame:
        with parsing(self.file, "Every row needs the same cells"), self.file.open_text() as stream:
            for _ in range(self._skip + skip_header):
                stream.readline()
            return pd.read_csv(
                stream,
                sep=self._separator,
                header=None,
                comment="#" if _are_whole(self.top[-1][:2]) else None,  # text ids may hold one
                dtype=dtype,
                low_memory=dtype is not None,  # or else each block of rows gets its own types
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                quoting=csv.QUOTE_NONE,  # a stray quote must not swallow rows
            )

    def table(self, frame: pd.DataFrame, options: ReadOptions) -> Table:
        """The table of `frame`, which holds this file's rows under their final names."""
        table = Table.of(frame, str(self.file), options)
        return replace(table, where=lambda row: f"{self.file}, row {row + 1}")


def _are_whole(cells: list[str]) -> bool:
    return all(re.fullmatch(r"-?\d+", cell) for cell in cells)


def _are_molecules(rows: list[list[str]], column: int) -> bool:
    """Whether most cells of a column are SMILES, by their letters and their closed rings."""

    def is_smiles(cell: str) -> bool:
        rings = re.findall(r"\d", re.sub(r"\[.*?\]", "", cell))
        is_closed = all(rings.count(ring) % 2 == 0 for ring in rings)
        return bool(_SMILES.fullmatch(cell) and re.search("[A-Za-z].*[A-Za-z]", cell)) and is_closed

    return 2 * sum(is_smiles(row[column]) for row in rows if len(row) > column) > len(rows)


def has_header(file: File, choices: Sequence[Sequence[str]], options: ReadOptions) -> bool:
    """Whether a text file is a CSV table whose header has all the names of one of `choices`."""
    with suppress(InputError):
        return bool(CsvFile.find(file, choices, options, ""))
    return False


def is_edge_list(file: File, options: ReadOptions) -> bool:
    """Whether a text file is a list of edges, and not a CSV table with a header."""
    if has_header(file, edge_end_names(options), options):
        return False
    rows = Rows(replace(file, encoding=options.encoding))
    if not rows.top or len(first := rows.top[0]) < 2 or "smiles" in map(column_key, first):
        return False
    suffix = Path(file.name).suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt"):
        return True
    is_narrow = len(first) <= _MOST_CELLS
    if _are_whole(first[:2]):
        return is_narrow or bool(rows.comments)
    if _are_molecules(rows.head, 0) and not _are_molecules(rows.head, 1):  # SMILES, then a name
        return False
    # A row of text may be a header with unknown names, which must not become an edge.
    is_plain = rows.is_spaced and is_narrow and len(first) == len(rows.top[-1])
    return is_plain or (bool(rows.comments) and suffix == ".txt")


def read_edge_list(file: File, options: ReadOptions) -> Table:
    """An edge list as a table. The first two cells of a row are its ends, unless a header differs.

    A header, or else the last comment, names the other columns. An unnamed third one is the
    weight, unless it holds signs or times.
    """
    rows = Rows(replace(file, encoding=options.encoding))
    if not rows.top or len(first := rows.top[0]) < 2:
        raise InputError(f"{file} holds no edges. Each row needs the ids of an edge's two ends.")
    ends = edge_end_names(options)[0]
    if len(first) > 2 and first[2].startswith("{"):
        return rows.table(_read_networkx_rows(rows.file, *ends), options)
    is_header = _names_ends(first, options) or (
        not _are_whole(first[:2]) and _are_whole(rows.top[-1][:2])
    )
    if (frame := rows.read_numbers(is_header)) is None:
        frame = rows.read(is_header)
    names = first if is_header else re.findall(r"[^\s,;]+", "".join(rows.comments[-1:]))
    if len(names) != frame.shape[1] or not (is_header or _COLUMN_COMMENT.match(names[0])):
        names = [*ends, *(f"unnamed:_{i}" for i in range(2, frame.shape[1]))]
        if (
            len(names) > 2
            and pd.to_numeric(frame[2], errors="coerce").between(0, _EPOCH_1973).all()
        ):
            names[2] = "weight"
    elif not _names_ends(names, options):
        names = [*ends, *names[2:]]
    return rows.table(frame.set_axis(names, axis=1), options)


def _names_ends(words: list[str], options: ReadOptions) -> bool:
    return Header(map(column_key, words)).edge_ends(options) is not None


def _read_networkx_rows(file: File, source: str, target: str) -> pd.DataFrame:
    """Rows such as `0 1 {'weight': 2}`, which `networkx.write_edgelist` writes."""
    import networkx as nx

    with parsing(file, "Write it again with networkx.write_edgelist"):
        graph = nx.parse_edgelist(file.text().splitlines(), create_using=nx.MultiDiGraph)
    edges = nx.to_pandas_edgelist(graph, source, target)
    return edges.fillna({"weight": 1})


def read_label_list(file: File, options: ReadOptions) -> Table:
    """Rows of a node's id and its label, or of labels alone, as a table with the label last."""
    rows = Rows(replace(file, encoding=options.encoding))
    if not rows.top or len(first := rows.top[0]) > 2:
        raise InputError(
            f"{file} must hold a label, or an id and a label, in each row. A table with more "
            "columns is read if it is called nodes.csv."
        )
    usual = {"label", "labels", "class", "y", column_key(options.label_column)}
    numbered = len(first) == 2 and not _are_whole(first[:1]) and _are_whole(rows.top[-1][:1])
    frame = rows.read(skip_header=numbered or column_key(first[-1]) in usual)
    names = [options.id_column, options.label_column][-frame.shape[1] :]
    return rows.table(frame.set_axis(names, axis=1), options)
