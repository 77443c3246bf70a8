"""A graph that has only a file of edges, and perhaps one of labels."""

import numpy as np
import pandas as pd

from tougda_fast.data.arrays import Array
from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.edge_lists import has_header, is_edge_list, read_label_list
from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.header import edge_end_names
from tougda_fast.data.formats.joining import end_columns, join_graph, node_keys, roles
from tougda_fast.data.formats.parquet import is_parquet, read_parquet
from tougda_fast.data.formats.table import Table
from tougda_fast.data.formats.table_files import read_edge_table, read_samples
from tougda_fast.data.text import as_integers, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions


def holds_edges(file: File, options: ReadOptions) -> bool:
    """Whether a table or text file has an edge in each row, and not a molecule."""
    if is_parquet(file):
        table = read_parquet(file, options)
        return "smiles" not in table and table.header.edge_ends(options) is not None
    if has_header(file, [["smiles"]], options):
        return False
    return has_header(file, edge_end_names(options), options) or is_edge_list(file, options)


def read_featureless(
    edge_file: File, label_file: File | None, name: str, options: ReadOptions
) -> Domain:
    """One graph without node features.

    Args:
        edge_file: an edge list, or a table of edges.
        label_file: rows of an id and a label; or of labels alone, for the nodes 0, 1, 2 and so on.
        name: what messages call the domain.
        options: how the files are read.

    Returns:
        The graph on every node that either file names. Ids that are whole numbers are in order.
    """
    edges = read_edge_table(edge_file, None, options)
    if label_file is None:
        nodes = Table.of(pd.DataFrame({options.id_column: []}, dtype=object), name, options)
    else:
        nodes = _read_labels(label_file, options)
    id_column = roles(nodes)[0]
    if id_column in nodes:
        given = nodes.keys(id_column).astype(str).astype(object)
        nodes.refuse_repeats(given, id_column)
        ids = _distinct(given, *(edges.keys(end) for end in end_columns(edges)))
        frame = nodes.frame.drop(columns=id_column).set_axis(given).reindex(ids)
    else:
        ids, frame = np.arange(len(nodes)), nodes.frame
    if not len(ids):
        raise InputError(f"{edge_file} holds no edges.")
    numbers = as_integers(ids) if ids.dtype == object else None
    frame = frame.assign(**{id_column: ids if numbers is None else numbers})
    nodes = Table.of(frame.reset_index(drop=True), nodes.name, options)
    return Domain(**join_graph(nodes, node_keys(nodes), edges), name=name)


def _read_labels(file: File, options: ReadOptions) -> Table:
    if not (is_parquet(file) or has_header(file, [[options.id_column]], options)):
        return read_label_list(file, options)
    table = read_samples(file, options.id_column, options, "Pass `id_column=`.")
    id_column, label_column = roles(table)
    others = [column for column in table.frame if not column.startswith("unnamed:_")]
    others.remove(id_column)
    if len(others) != 1:  # Further columns may spell out the label, so they cannot be features.
        raise InputError(
            f"{file} must hold a column of ids and one of labels, but has {listed(table.frame)}. "
            "Call it nodes.csv if the other columns are features."
        )
    return table.renamed(others[0], label_column)


def _distinct(*columns: Array) -> Array:
    ids: Array = pd.unique(
        np.concatenate([pd.unique(c).astype(str).astype(object) for c in columns])
    )
    numbers = as_integers(ids)
    return ids if numbers is None else ids[np.argsort(numbers)]
