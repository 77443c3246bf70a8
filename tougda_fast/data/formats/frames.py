"""DataFrames among the arguments of `Domain`, read as the CSV files of the same role are."""

from typing import Any

import numpy as np
import pandas as pd

from tougda_fast.data.arrays import is_frame, to_array
from tougda_fast.data.formats.header import NODE_IDS, id_names
from tougda_fast.data.formats.joining import Keys, end_columns, read_edges
from tougda_fast.data.formats.table import Table
from tougda_fast.data.text import column_key
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS


def unpack_frames(given: dict[str, Any]) -> dict[str, Any]:
    """The same arguments, with arrays and `Attributes` in place of DataFrames."""
    given = {**given, "notes": list(given["notes"]), "columns": list(given["columns"])}
    if is_frame(given["x"]):
        _unpack_nodes(given)
    if is_frame(given["edge_attr"]):
        table = _table(given, "edge_attr", "edge_attr")
        given["edge_attr"], notes = table.attributes([], "edge")
        given["notes"] += notes
    if is_frame(given["graph_attr"]):
        given["graph_attr"], notes = _table(given, "graph_attr", "graph_attr").graph_attributes()
        given["notes"] += notes
    if is_frame(given["edge_index"]):
        _unpack_edges(given)
    return given


def _table(given: dict[str, Any], argument: str, name: str) -> Table:
    table = Table.of(given[argument], name, given["reading"] or DEFAULT_OPTIONS)
    given["columns"] += table.header.names
    return table


def _unpack_nodes(given: dict[str, Any]) -> None:
    index = given["x"].index
    nodes = _table(given, "x", "x")
    # Other usual names count only where edges need ids, and nothing else gives them.
    needs_ids = is_frame(given["edge_index"]) and given["ids"] is None and index.name is None
    id_column = nodes.header.find(*id_names(nodes.options, NODE_IDS if needs_ids else ("id",)))
    taken = [*filter(None, [id_column]), *nodes.label_columns()]
    given["x"], notes = nodes.attributes(taken, "node")
    given["notes"] += notes
    if index.name is not None:
        given["columns"].append(column_key(index.name))
    if given["ptr"] is not None:
        return
    if given["ids"] is None and id_column is not None:
        given["ids"] = ids = nodes.keys(id_column)
        nodes.refuse_repeats(ids, id_column)
    elif given["ids"] is None:
        given["ids"] = index.to_numpy()
    if given["y"] is None:
        labels = nodes.labels()
        given.update(labels, notes=given["notes"] + labels["notes"], columns=given["columns"])


def _unpack_edges(given: dict[str, Any]) -> None:
    if given["edge_weight"] is not None or given["edge_attr"] is not None:
        raise InputError("put weights and attributes in columns of the DataFrame of edges.")
    edges = _table(given, "edge_index", "edges")
    columns = end_columns(edges)
    if given["ids"] is not None and given["ptr"] is None:
        ids = to_array(given["ids"], "ids")
        if ids.ndim != 1 or not len(ids) or not pd.Index(ids).is_unique:
            raise InputError("ids must hold one distinct value for each node.")
        ends = [Keys(ids, "the nodes").locate(edges, column) for column in columns]
    elif all(edges.frame[column].dtype.kind in "iu" for column in columns):
        ends = [edges.frame[column].to_numpy(np.int64) for column in columns]
        for column, end in zip(columns, ends, strict=True):
            edges.refuse((end < 0) | (end >= 2**31), column, "is not a position. Pass `ids=`.")
    else:
        raise InputError(
            "the edges name their nodes, so pass `ids=`, or `x=` as a DataFrame with ids."
        )
    links = read_edges(edges, ends, *columns, directed=edges.options.directed)
    given.update(links, notes=given["notes"] + links["notes"], columns=given["columns"])
