"""networkx graphs, read through the tables that their attributes make."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tougda_fast.data.arrays import offsets, to_array
from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.joining import read_edges, roles
from tougda_fast.data.formats.table import Table
from tougda_fast.data.text import column_key
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

if TYPE_CHECKING:
    import networkx as nx

# In `graph.graph`: PyG's label, and what networkx itself keeps there.
_NOT_GRAPH_FEATURES = ("y", "name", "node_default", "edge_default")


def read_networkx(
    graphs: Sequence[nx.Graph], is_set: bool, options: ReadOptions, name: str = "networkx graph"
) -> Domain:
    """Read networkx graphs. Their attributes are columns, and directed graphs stay directed.

    Args:
        graphs: one graph, or several if `is_set`.
        is_set: whether graphs are classified, and not nodes. The class is the attribute `label`
            or `y`, of each graph or of each node.
        options: how the attributes are read.
        name: what messages call the domain.
    """
    directed = (any if options.directed else all)(graph.is_directed() for graph in graphs)
    if directed:  # The order of an undirected edge's ends means nothing, so it goes both ways.
        graphs = [graph.to_directed(as_view=True) for graph in graphs]
    ptr = offsets([len(graph) for graph in graphs])
    if not np.diff(ptr).all():
        raise InputError(f"{name}{f' {np.diff(ptr).argmin()}' * is_set} has no nodes.")
    ends, edge_rows = [], []
    for graph, start in zip(graphs, ptr.tolist(), strict=False):
        position = {node: start + i for i, node in enumerate(graph)}
        for sender, receiver, values in graph.edges(data=True):
            ends.append((position[sender], position[receiver]))
            is_weighted = "weight" in map(column_key, values)
            edge_rows.append(values if is_weighted else {"weight": 1, **values})  # as in networkx
    edges = _table(edge_rows, f"{name}, edges", options)
    links = read_edges(edges, list(np.array(ends, np.int64).reshape(-1, 2).T), directed=directed)
    if options.directed and not directed:
        links["notes"].append("the graph is undirected, so `directed=True` changes nothing")

    node_rows = [values for graph in graphs for values in graph.nodes.values()]
    if is_set:
        nodes = _table(node_rows, f"{name}, nodes", options)
        samples = _table(_classes(g.graph for g in graphs), f"{name}, graphs", options)
        taken, ids = ["id"], None  # A node's label, such as an atom's element, is a feature here.
    else:
        nodes = samples = _table(_classes(node_rows), f"{name}, nodes", options)
        taken, ids = roles(nodes), np.fromiter(graphs[0], object, len(graphs[0]))
    x, notes = nodes.attributes(taken, "node")
    labels = samples.labels()
    given = {**links, **labels, "notes": notes + links["notes"] + labels["notes"]}
    given["columns"] = [*links["columns"], *labels["columns"], *nodes.header.names]
    if is_set:
        given["graph_attr"], notes = samples.graph_attributes(*_NOT_GRAPH_FEATURES)
        given["notes"] += notes
    return Domain(**given, x=x, ptr=ptr if is_set else None, ids=ids, name=name)


def _classes(rows: Iterable[Mapping[Any, Any]]) -> list[Mapping[Any, Any]]:
    """`y` is PyG's name for the class."""
    return [
        {"label" if key == "y" and _y_is_class(row) else key: value for key, value in row.items()}
        for row in rows
    ]


def _y_is_class(row: Mapping[Any, Any]) -> bool:
    return "label" not in row and not isinstance(row["y"], float)  # A float is a coordinate.


def _table(rows: Sequence[Mapping[Any, Any]], name: str, options: ReadOptions) -> Table:
    """One column for each attribute. An array of one value is that value."""

    def cell(key: Any, value: Any) -> Any:
        if not isinstance(value, list | tuple) and not hasattr(value, "shape"):
            return value
        items = to_array(value, f"{name}: {key}").ravel().tolist()
        return items[0] if len(items) == 1 else items

    flat = [{key: cell(key, value) for key, value in row.items()} for row in rows]
    return Table.of(pd.DataFrame(flat, index=range(len(flat))), name, options)
