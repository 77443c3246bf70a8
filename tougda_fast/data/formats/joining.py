"""Joining tables of nodes, edges and graphs by their ids."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from tougda_fast.data.arrays import Array, offsets
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.header import edge_end_names
from tougda_fast.data.formats.table import Table
from tougda_fast.data.text import (
    as_integers,
    column_key,
    did_you_mean,
    listed,
    plain_word,
    without_zero_decimals,
)
from tougda_fast.data.threads import on_threads, threads_for
from tougda_fast.errors import InputError


class Keys:
    """Distinct ids, and the positions of other tables' cells among them."""

    def __init__(self, ids: Array, table: str) -> None:
        self.ids, self.table = ids, table
        self.integers = ids if ids.dtype.kind == "i" else as_integers(ids)

    def locate(self, table: Table, column: str) -> Array:
        """int [rows]: the position among the ids of each cell of a column. All must be there."""
        cells = table.frame[column].to_numpy()
        if self.integers is not None and cells.dtype.kind == "i":
            found = _locate_integers(self.integers, cells)
        else:
            found = _index(self.ids).get_indexer(_index(cells))
        if (missed := found < 0).any():
            codes, levels = pd.factorize(cells[missed])
            known = {_plain(key): i for i, key in enumerate(self.ids.tolist())}
            found[missed] = np.array([*(known.get(_plain(c), -1) for c in levels), -1])[codes]
            table.refuse(found < 0, column, f"is not an id in {self.table}. Add it, or correct it.")
        return found


def _index(values: Array) -> pd.Index:
    return pd.Index(values, dtype=values.dtype if values.dtype.kind != "U" else object, copy=False)


def _plain(key: object) -> str:
    text = unicodedata.normalize("NFC", str(key)).strip()
    return without_zero_decimals(text) if text.endswith(".0") else text


def _locate_integers(ids: Array, cells: Array) -> Array:
    low, high = int(ids.min()), int(ids.max())
    if high - low > 8 * len(ids) or not len(cells) or cells.min() < low or cells.max() > high:
        found: Array = _index(ids).get_indexer(cells)
        return found
    position = np.full(high - low + 1, -1, np.int32)  # Several times faster than hashing.
    position[ids - low] = np.arange(len(ids))
    return position.take(cells - low if low else cells, mode="clip")


def node_keys(nodes: Table) -> Keys:
    """The ids of a table of nodes."""
    column = roles(nodes)[0]
    ids = nodes.keys(column)
    if "graph" in nodes:  # Ids may then repeat between graphs.
        return Keys(pd.unique(ids), nodes.name)
    keys = Keys(ids, nodes.name)
    nodes.refuse_repeats(ids if keys.integers is None else keys.integers, column)
    return keys


def read_edges(edges: Table, ends: list[Array], *taken: str, directed: bool) -> dict[str, Any]:
    """The edge arguments of `Domain`.

    Args:
        edges: the table of edges.
        ends: the positions of the senders and of the receivers, each int [rows].
        taken: the columns that are not attributes.
        directed: whether every edge is one-way. If not, Gephi's `Type` column may say which are.
    """
    weights = [
        column for column in edges.header.find_all(["weight"]) if column not in edges.ignored
    ]
    one_way = _one_way(edges)
    others = edges.header.find_all(["id", *["type"] * (one_way is not None)])
    attributes, notes = edges.attributes([*taken, *weights, *others], "edge")
    weight = edges.weights(weights[0]) if weights else None
    senders, receivers = ends
    if not directed and one_way is not None and one_way.any():
        notes.append(
            f"directed, as the column type says: {one_way.sum():,} of {len(edges):,} edges"
        )
        back = np.flatnonzero(~one_way & (senders != receivers))
        rows = np.append(np.arange(len(edges)), back)
        senders, receivers = np.append(senders, ends[1][back]), np.append(receivers, ends[0][back])
        weight, attributes = None if weight is None else weight[rows], attributes.take(rows)
        directed = True
    given, tidied = tidy_edges(senders, receivers, weight, attributes, directed=directed)
    return {**given, "notes": notes + tidied, "columns": list(edges.header.names)}


def _one_way(edges: Table) -> Array | None:
    """Which rows Gephi's column `Type` calls directed, or None if there is no such column."""
    if "type" not in edges or "type" in edges.ignored | edges.declared:
        return None
    column = edges.categories("type")
    kinds = np.array([*map(plain_word, column.levels), ""])
    if not np.isin(kinds, ("directed", "undirected")).any():
        return None
    is_other = ~np.isin(kinds, ("directed", "undirected", "mutual", ""))
    problem = "is neither Directed nor Undirected. Correct it, or pass `categorical=`."
    edges.refuse(is_other[column.codes], "type", problem)
    one_way: Array = (kinds == "directed")[column.codes]
    return one_way


def end_columns(edges: Table) -> tuple[str, str]:
    """The columns that hold each edge's sender and receiver."""
    if ends := edges.header.edge_ends(edges.options):
        return ends
    wanted = edge_end_names(edges.options)[0]
    hints = (did_you_mean(n, edges.header.names) for n in wanted if not edges.header.find(n))
    raise InputError(
        f"{edges.name} needs columns {' and '.join(wanted)}, but has {listed(edges.frame.columns)}."
        f"{''.join(hints)} Rename the two ends' columns, or pass `edge_columns=` with their names."
    )


def join_graph(nodes: Table, keys: Keys, edges: Table) -> dict[str, Any]:
    """The arguments of `Domain` for one graph, whose nodes are classified."""
    x, notes = nodes.attributes([*roles(nodes), *nodes.label_columns()], "node")
    columns = end_columns(edges)
    ends = on_threads(lambda column: keys.locate(edges, column), columns, threads_for(len(edges)))
    links = read_edges(edges, ends, *columns, directed=edges.options.directed)
    labels = nodes.labels()
    notes += links["notes"] + labels["notes"]
    names = links["columns"] + labels["columns"]
    return {**links, **labels, "x": x, "ids": keys.ids, "notes": notes, "columns": names}


def join_set(nodes: Table, keys: Keys, edges: Table, graphs: Table | None) -> dict[str, Any]:
    """The arguments of `Domain` for a set of graphs, in the order of `graphs`, or of `nodes`."""
    id_column, label_column = roles(nodes)
    x, notes = nodes.attributes([id_column, label_column, "graph"], "node")
    if label_column in nodes:
        notes.append(f"node column {label_column} is left out: classes come from graphs.csv")
    graph_attr = None
    if graphs is None:
        labels, names = {"notes": list[str]()}, Keys(pd.unique(nodes.keys("graph")), nodes.name)
    else:
        labels, names = graphs.labels(), Keys(graphs.keys(roles(graphs)[0]), graphs.name)
        graphs.refuse_repeats(names.ids, roles(graphs)[0])
        graph_attr, graph_notes = graphs.graph_attributes()
        notes += graph_notes
    graph = names.locate(nodes, "graph")
    sizes = np.bincount(graph, minlength=len(names.ids))
    if graphs is not None:
        graphs.refuse(sizes == 0, roles(graphs)[0], f"has no nodes in {nodes.name}.")

    def paired(table: Table, column: str, owner: Array) -> Array:
        return owner.astype(np.int64) * len(keys.ids) + keys.locate(table, column)

    members = paired(nodes, id_column, graph)
    nodes.refuse_repeats(members, id_column)
    order = np.argsort(graph, kind="stable")
    lookup, owner, ends = _index(members[order]), names.locate(edges, "graph"), []
    for column in end_columns(edges):
        ends.append(lookup.get_indexer(paired(edges, column, owner)))
        edges.refuse(ends[-1] < 0, column, "is not a node of this row's graph.")
    links = read_edges(edges, ends, *end_columns(edges), "graph", directed=edges.options.directed)
    notes += links["notes"] + labels["notes"]
    given = {"x": x.take(order), "ptr": offsets(sizes), "ids": names.ids, "notes": notes}
    columns = [
        name for table in (nodes, edges, graphs) if table is not None for name in table.header.names
    ]
    return {**links, **labels, **given, "graph_attr": graph_attr, "columns": columns}


def roles(table: Table) -> list[str]:
    """The id and label columns, which are never features."""
    named = table.options.id_column, table.options.label_column
    return [table.header.find(name) or column_key(name) for name in named]
