"""Tables of nodes, edges, graphs and molecules, from CSV or Parquet files."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.csv_files import CsvFile
from tougda_fast.data.formats.edge_lists import is_edge_list, read_edge_list
from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.header import GRAPH_IDS, NODE_IDS, edge_end_names, id_names
from tougda_fast.data.formats.joining import (
    Keys,
    end_columns,
    join_graph,
    join_set,
    node_keys,
    roles,
)
from tougda_fast.data.formats.parquet import is_parquet, read_parquet
from tougda_fast.data.formats.table import Table
from tougda_fast.data.text import did_you_mean, fold, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

_TOTALS = ("total", "totals", "grand total", "sum")
_GRAPH_COLUMNS = ("graph", "graph_id")


def read_tables(
    node_file: File, edge_file: File, graph_file: File | None, name: str, options: ReadOptions
) -> Domain:
    """One graph, or a set of graphs if the nodes and edges say which graph they belong to.

    Args:
        node_file: a row for each node, with its id, any label and its features.
        edge_file: a row for each edge, with the ids of its ends.
        graph_file: for a set, a row for each graph, with its id and any label.
        name: what messages call the domain.
        options: how the tables are read.
    """
    node_ids = id_names(options, NODE_IDS)
    nodes = _read_with_ids(node_file, node_ids, options)
    is_dgl = graph_file is not None or nodes.options.id_column == "node_id"
    nodes = nodes.renamed("graph_id", "graph") if is_dgl else nodes
    may_be_musae = node_ids == NODE_IDS and "new_id" in nodes  # whose edges do not name `id`
    if may_be_musae and not _has_the_ends(nodes, read_edge_table(edge_file, None, options)):
        nodes = _read_with_ids(node_file, ["new_id"], options)
    keys = node_keys(nodes)
    edges = read_edge_table(edge_file, keys, options)
    edges = edges.renamed("graph_id", "graph") if is_dgl else edges
    if graph_file is None and not ("graph" in nodes or "graph" in edges):
        return Domain(**join_graph(nodes, keys, edges), name=name)
    for table in (nodes, edges):
        if "graph" not in table:
            raise InputError(f"{table.name} has no column graph, which a set of graphs needs.")
    graph_ids = (options.id_column, *GRAPH_IDS)
    graphs = None if graph_file is None else _read_with_ids(graph_file, graph_ids, options)
    return Domain(**join_set(nodes, keys, edges, graphs), name=name)


def read_samples(
    file: File, required: str | Sequence[str], options: ReadOptions, advice: str
) -> Table:
    """A table of nodes, graphs or molecules, with one row or more.

    Args:
        file: a CSV or Parquet file.
        required: the name of a column that it must have, or several names of which it needs one.
        options: how it is read.
        advice: what to tell the user if the column is missing.
    """
    names = [required] if isinstance(required, str) else required
    if is_parquet(file):
        table = read_parquet(file, options)
        if not table.header.find(*names):
            raise InputError(
                f"{file} has no column {names[0]!r}, only {listed(table.frame.columns)}."
                f"{did_you_mean(names[0], table.header.names)} {advice}"
            )
    else:
        csv = CsvFile.find(file, [[name] for name in names], options, advice)
        table = csv.read([*names, *_GRAPH_COLUMNS, options.id_column, options.label_column])
        csv.refuse_repeated_header(table, table.header.find_all(names)[0])
    if not len(table):
        raise InputError(f"{file} has a header but no rows.")
    _refuse_totals(table)
    return table


def _read_with_ids(file: File, names: Sequence[str], options: ReadOptions) -> Table:
    """A table whose `id_column` is the first of these names that it has."""
    table = read_samples(file, names, options, "To name another column of ids, pass `id_column=`.")
    return replace(table, options=replace(options, id_column=table.header.find_all(names)[0]))


def read_edge_table(file: File, keys: Keys | None, options: ReadOptions) -> Table:
    """The edges in a Parquet file, CSV file or edge list. `keys` are the nodes' ids, if known."""
    if is_parquet(file):
        return read_parquet(file, options)
    if is_edge_list(file, options):
        return read_edge_list(file, options)
    advice = "Rename the columns of an edge's two ends, or pass `edge_columns=` with their names."
    csv = CsvFile.find(file, edge_end_names(options), options, advice)
    ends = csv.header.edge_ends(options) or ()
    if keys is not None and keys.integers is not None:
        # Whole numbers are read and looked up several times faster than text.
        edges = csv.read(_GRAPH_COLUMNS)
        if all(edges.frame[end].dtype.kind == "i" for end in ends):
            return edges
    return csv.read([*_GRAPH_COLUMNS, *ends])


def _has_the_ends(nodes: Table, edges: Table) -> bool:
    ids = {*map(str, nodes.keys(roles(nodes)[0]))}
    return all(ids.issuperset(map(str, edges.keys(end))) for end in end_columns(edges))


def _refuse_totals(table: Table) -> None:
    """Refuse a last row that is called Total and holds the sum of a column. Others are samples."""
    last = table.frame.iloc[-1].dropna()
    if not len(last) or fold(last.iloc[0]).rstrip(":") not in _TOTALS:
        return
    for column in last.index[1:]:
        values = None
        with suppress(InputError):  # A column's own faults matter only if it is used.
            values = table.numbers(column)
        if values is None or np.count_nonzero(np.nan_to_num(values[:-1])) < 2:
            continue
        if np.isclose(values[-1], np.nansum(values[:-1]), rtol=0.01):  # Sums may be rounded.
            raise InputError(
                f"{table.where(len(table) - 1)} looks like a row of totals: it holds the sum of "
                f"the column {column}. Remove it."
            )
