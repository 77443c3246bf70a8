"""The TUDataset layout: `NAME_A.txt`, `NAME_graph_indicator.txt` and their companions."""

import re

import numpy as np

from tougda_fast.data.arrays import Array, first, offsets
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.folder import File, Folder
from tougda_fast.data.formats.numbers import (
    check_range,
    check_rows,
    locate,
    read_numbers,
    read_rows,
)
from tougda_fast.data.text import counted, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

# NCI109's atom codes in NCI1's numbering, from aligning the molecules that occur in both.
_NCI109_ATOMS = {code: code for code in (1, 2, 3, 17, 18, 21, 22)}
_NCI109_ATOMS |= {code: code - 1 for code in range(5, 15)}
_NCI109_ATOMS |= {4: 14, 20: 19, 27: 24, 28: 26, 29: 27, 32: 30, 33: 28}
_UNRESOLVED_ATOMS = 1000
_SUSPECT_RUN = 10

Legend = dict[tuple[str, int], dict[int, str]]


def read_tu(folder: Folder, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    """The set of graphs in `folder`, under this `name`. Each graph's id is its number, from 1."""
    indicator = folder.require("*_graph_indicator.txt")
    graph = _read_indicator(indicator)
    classes = folder.find("*_graph_labels.txt")
    codes = read_numbers(classes, columns=1)[:, 0] if classes else None
    sizes = _graph_sizes(indicator, graph, classes, codes)
    legend = _read_legend(folder.find("*_label_readme.txt"))
    notes = []
    if len(empty := np.flatnonzero(sizes == 0) + 1):
        notes.append(f"left out {counted(len(empty), 'graph')} with no nodes: {listed(empty, 10)}")

    adjacency = folder.require("*_A.txt")
    ends = read_numbers(adjacency, columns=2)
    check_range(adjacency, ends, 1, len(graph), f"nodes of {indicator.name}")
    senders, receivers = (ends - 1).T
    if (row := first(graph[senders] != graph[receivers])) is not None:
        raise InputError(
            f"{locate(adjacency, row)}: the edge {ends[row].tolist()} joins two graphs, according "
            f"to {indicator.name}. One of the two files is damaged."
        )
    if not options.directed:
        _check_reverses(adjacency, senders, receivers, len(graph))
    _check_last_graphs(adjacency, graph[senders], graph)
    if indicator.name.lower().startswith("nci109_"):
        atoms = {code: _NCI109_ATOMS.get(code, _UNRESOLVED_ATOMS + code) for code in range(100)}
        legend["node", 0] = {code: str(atom) for code, atom in atoms.items()}
        notes.append("atoms are renumbered as in NCI1")

    x = _read_attributes(folder, "node", len(graph), f"nodes in {indicator.name}", legend)
    bonds = _read_attributes(folder, "edge", len(ends), f"edges in {adjacency.name}", legend)
    edges, merged = tidy_edges(senders, receivers, None, bonds, directed=options.directed)
    y = None if codes is None else _decode(codes, legend.get(("class", 0)))
    return Domain(
        **edges,
        x=x,
        y=y,
        labelled=np.ones(len(sizes), bool),
        ptr=offsets(sizes),
        ids=np.arange(1, len(sizes) + 1),
        name=name,
        reading=options,
        notes=merged + notes,
    )


def _read_indicator(file: File) -> Array:
    """The graph of each node, from 0. Nodes are counted here, since many have no edge."""
    graph = read_numbers(file, columns=1)[:, 0] - 1
    if not len(graph):
        raise InputError(f"{file} is empty.")
    steps = np.diff(graph, prepend=-1)
    if (row := first((steps < 0) | (graph < 0))) is not None:
        raise InputError(
            f"{locate(file, row)}: graph {graph[row] + 1} is out of order. Graphs are numbered "
            "from 1, and each graph's nodes are listed together."
        )
    return graph


def _graph_sizes(indicator: File, graph: Array, classes: File | None, codes: Array | None) -> Array:
    """The nodes of each graph. A number that the indicator skips is a graph with none."""
    count = int(graph[-1]) + 1
    if classes and codes is not None:
        count = max(count, len(codes))
        check_rows(classes, len(codes), count, f"graphs in {indicator.name}")
    if count > 2 * (present := len(np.unique(graph))):
        raise InputError(
            f"{indicator} gives nodes to only {present:,} of {count:,} graphs. A file is "
            "truncated, or belongs to another data set."
        )
    return np.bincount(graph, minlength=count)


def _check_reverses(file: File, senders: Array, receivers: Array, num_nodes: int) -> None:
    """Catch a file cut between two lines: its edges are paired until the last graph it reaches."""
    lone = ~np.isin(senders * num_nodes + receivers, receivers * num_nodes + senders)
    if (row := first(lone)) is not None and row > len(lone) / 2:
        raise InputError(
            f"{locate(file, row)}: this edge has no reverse, unlike all before it. The file is "
            "truncated; if the graphs are directed, pass `directed=True`."
        )


def _check_last_graphs(file: File, owner: Array, graph: Array) -> None:
    """Catch a file cut between two graphs: they all have edges, until a long run has none."""
    reached = int(owner.max(initial=-1)) + 1
    edgeless = len(np.unique(graph[graph >= reached]))
    if (
        edgeless >= _SUSPECT_RUN
        and reached
        and len(np.unique(owner)) == len(np.unique(graph[graph < reached]))
    ):
        raise InputError(f"{file} has no edge for the last {edgeless:,} graphs. It is truncated.")


def _read_legend(file: File | None) -> Legend:
    """The names behind integer codes, by kind (node, edge or class) and column."""
    legend: Legend = {}
    kind, column = "", 0
    for line in file.text().splitlines() if file else ():
        if match := re.match(r"(Node|Edge|Class) labels were converted", line):
            kind, column = match[1].lower(), 0
        elif match := re.match(r"Component (\d+)", line):
            column = int(match[1])
        elif match := re.match(r"\s+(-?\d+)\s+(\S.*)", line):
            legend.setdefault((kind, column), {})[int(match[1])] = match[2].strip()
    return legend


def _decode(codes: Array, names: dict[int, str] | None) -> Array:
    if not names:
        return codes
    levels, position = np.unique(codes, return_inverse=True)
    return np.array([names.get(level, str(level)) for level in levels.tolist()])[position]


def _read_attributes(
    folder: Folder, kind: str, count: int, what: str, legend: Legend
) -> Attributes:
    values = folder.find(f"*_{kind}_attributes.txt")
    numeric = read_rows(values, np.float32, count, what) if values else None
    if not (labels := folder.find(f"*_{kind}_labels.txt")):
        return Attributes.empty(count) if numeric is None else Attributes(numeric)
    try:
        codes = read_rows(labels, np.int64, count, what)
    except InputError:
        _refuse_temporal(labels)
        raise
    named = [_decode(column, legend.get((kind, i))) for i, column in enumerate(codes.T)]
    return Attributes.from_codes(np.stack(named, axis=1), numeric)


def _refuse_temporal(labels: File) -> None:
    """A temporal set gives each node pairs of a time and a label, one pair for each change."""
    commas = {line.count(",") for line in labels.text().splitlines() if line.strip()}
    if len(commas) > 1 and all(count % 2 for count in commas):
        raise InputError(
            f"{labels} holds temporal labels: rows of (time, label) pairs, of different lengths. "
            "Graphs that change over time are not supported. Keep one label in each row."
        )
