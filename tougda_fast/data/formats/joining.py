"""Joining tables of nodes, edges and graphs by their ids."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from tougda_fast.data.arrays import Array, offsets
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.table import Table, as_integers
from tougda_fast.data.text import column_key, listed
from tougda_fast.data.threads import on_threads, threads_for
from tougda_fast.errors import InputError

END_COLUMNS = (("source", "target"), ("from", "to"), ("src", "dst"))


class Keys:
    """Distinct ids, and the positions of other tables' cells among them."""

    def __init__(self, ids: Array, table: str) -> None:
        self.ids, self.table = ids, table
        self.integers = ids if ids.dtype.kind == "i" else as_integers(ids)

    def locate(self, table: Table, column: str) -> Array:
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
    return unicodedata.normalize("NFC", str(key)).strip()


def _locate_integers(ids: Array, cells: Array) -> Array:
    low, high = int(ids.min()), int(ids.max())
    if high - low > 8 * len(ids) or not len(cells) or cells.min() < low or cells.max() > high:
        found: Array = _index(ids).get_indexer(cells)
        return found
    position = np.full(high - low + 1, -1, np.int32)  # Several times faster than hashing.
    position[ids - low] = np.arange(len(ids))
    return position.take(cells - low if low else cells, mode="clip")


def node_keys(nodes: Table) -> Keys:
    column = column_key(nodes.options.id_column)
    ids = nodes.keys(column)
    if "graph" in nodes:  # Ids may then repeat between graphs.
        return Keys(pd.unique(ids), nodes.name)
    keys = Keys(ids, nodes.name)
    nodes.refuse_repeats(ids if keys.integers is None else keys.integers, column)
    return keys


def read_edges(edges: Table, ends: list[Array], *taken: str, directed: bool) -> dict[str, Any]:
    """The edge arguments of `Domain`, given the positions of each row's two ends."""
    weighted = "weight" in edges and "weight" not in map(column_key, edges.options.ignore)
    attributes, treated = edges.attributes([*taken, "id", *["weight"] * weighted], "edge")
    weight = edges.weights() if weighted else None
    given, notes = tidy_edges(ends[0], ends[1], weight, attributes, directed=directed)
    return {**given, "notes": treated + notes}


def end_columns(edges: Table) -> tuple[str, str]:
    for pair in END_COLUMNS:
        if all(column in edges for column in pair):
            return pair
    raise InputError(f"{edges.name} needs columns source and target: {listed(edges.frame.columns)}")


def join_network(nodes: Table, keys: Keys, edges: Table) -> dict[str, Any]:
    """The arguments of `Domain` for one network."""
    x, notes = nodes.attributes(roles(nodes), "node")
    columns = end_columns(edges)
    ends = on_threads(lambda column: keys.locate(edges, column), columns, threads_for(len(edges)))
    links = read_edges(edges, ends, *columns, directed=edges.options.directed)
    labels = nodes.labels()
    notes += links["notes"] + labels["notes"]
    return {**links, **labels, "x": x, "ids": keys.ids, "notes": notes}


def join_set(nodes: Table, keys: Keys, edges: Table, graphs: Table | None) -> dict[str, Any]:
    """The arguments of `Domain` for a set of graphs, in the order of `graphs`, or of `nodes`."""
    id_column, label_column = roles(nodes)
    x, notes = nodes.attributes([id_column, label_column, "graph"], "node")
    if label_column in nodes:
        notes.append(f"node column {label_column} is left out: classes come from graphs.csv")
    if graphs is None:
        labels, names = {"notes": list[str]()}, Keys(pd.unique(nodes.keys("graph")), nodes.name)
    else:
        labels, names = graphs.labels(), Keys(graphs.keys(id_column), graphs.name)
        graphs.refuse_repeats(names.ids, id_column)
        if len(unused := graphs.frame.columns.difference([id_column, label_column])):
            notes.append(f"graph columns left out: {listed(unused)}")
    graph = names.locate(nodes, "graph")
    sizes = np.bincount(graph, minlength=len(names.ids))
    if graphs is not None:
        graphs.refuse(sizes == 0, id_column, f"has no nodes in {nodes.name}.")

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
    return {**links, **labels, **given}


def roles(table: Table) -> list[str]:
    """The id and label columns, which are never features."""
    return [column_key(table.options.id_column), column_key(table.options.label_column)]
