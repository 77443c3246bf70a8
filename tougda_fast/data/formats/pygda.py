"""The `_docs.txt`, `_edgelist.txt` and `_labels.txt` files of pygda's citation graphs."""

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, Matrix, offsets
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.folder import File, Folder
from tougda_fast.data.formats.numbers import check_range, read_numbers, read_rows
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions


def read_pygda(folder: Folder, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    """The graph in `folder`, under this `name`. Node i has row i of the features and labels."""
    docs, edgelist = folder.require("*_docs.txt"), folder.require("*_edgelist.txt")
    x = _read_docs(docs)
    count, nodes = x.shape[0], f"nodes in {docs.name}"
    ends = read_numbers(edgelist, columns=2)
    check_range(edgelist, ends, 0, count - 1, nodes)
    edges, notes = tidy_edges(ends[:, 0], ends[:, 1], directed=options.directed)
    labels = folder.find("*_labels.txt")
    y = read_rows(labels, np.float64, count, nodes, 1) if labels else None
    return Domain(**edges, x=x, y=y, name=name, notes=notes, reading=options)


def _read_docs(file: File) -> Matrix:
    """Dense text as CSR, a line at a time, so that the dense matrix never exists."""
    columns: list[Array] = []
    values: list[Array] = []
    width, zeros = 0, b""
    with file.open() as stream:
        for number, raw in enumerate(stream, 1):
            if not (line := raw.removeprefix(b"\xef\xbb\xbf").strip()):
                continue
            if not width:
                width = line.count(b",") + 1
                zeros = b", ".join([b"0.0"] * width)
            if line.replace(b"1", b"0") == zeros and _only_units(line):
                # Every cell is five bytes, `0.0, ` or `1.0, `: no number needs parsing.
                row = np.frombuffer(line, np.uint8)[::5] == ord("1")
            else:
                row = _parse_row(line, width, f"{file}, line {number}")
            columns.append(np.flatnonzero(row))
            values.append(row[columns[-1]])
    if not width:
        raise InputError(f"{file} is empty.")
    data = np.concatenate(values, dtype=np.float32)
    entries = (data, np.concatenate(columns), offsets([len(row) for row in columns]))
    return sp.csr_array(entries, shape=(len(columns), width))


def _only_units(line: bytes) -> bool:
    return b"1" not in line[2::5]


def _parse_row(line: bytes, width: int, where: str) -> Array:
    try:
        row = np.array(line.split(b","), np.float64)
    except ValueError as error:
        raise InputError(f"{where}: {str(error)[:100]}.") from None
    if len(row) != width or not (abs(row) < 3e38).all():
        raise InputError(f"{where}: expected {width:,} finite numbers, as on the first line.")
    return row
