"""PyTorch Geometric's `Data`, `Batch` and lists of `Data`, read without importing the library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, Matrix, offsets, to_array, to_matrix
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import count_nodes, read_edge_index
from tougda_fast.data.formats.pyg_fields import extra_attributes
from tougda_fast.data.text import column_key
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

if TYPE_CHECKING:
    from torch_geometric.data import Data

_NAME = "PyG data"
_MOST_CODE_COLUMNS = 16  # Atoms have 9; integer word counts have hundreds.
_STRUCTURE = ("num_nodes", "ptr", "batch")


def read_data(data: Data, options: ReadOptions) -> Domain:
    """One graph whose nodes are classified, or the graphs of a `Batch`."""
    samples = len(data.ptr) - 1 if "ptr" in data else None
    fields = _fields(data, _field_names([data], samples, options), options)
    return _domain([data], [fields], fields | {"ptr": getattr(data, "ptr", None)}, options)


def read_data_list(graphs: Sequence[Data], options: ReadOptions) -> Domain:
    """A set of graphs, unless it is one graph with a label for each node, as in Planetoid."""
    parts, names = [], _field_names(graphs, 1, options)
    for i, graph in enumerate(graphs):
        try:
            parts.append(_fields(graph, names, options))
        except InputError as error:
            raise InputError(f"{_NAME}, graph {i}: {error}") from None
    labels = [part["y"] for part in parts]
    if len(parts) == 1 and labels[0] is not None and len(labels[0]) == parts[0]["num_nodes"] > 1:
        return _domain(graphs, parts, parts[0], options)
    ptr = offsets([part["num_nodes"] for part in parts])
    fields = {key: _joined(parts, key) for key in ("x", "edge_attr", "edge_weight")}
    ends = [part["edge_index"] + start for part, start in zip(parts, ptr, strict=False)]
    y = [_graph_label(label, i) for i, label in enumerate(labels)]
    fields |= {"edge_index": np.hstack(ends), "y": y, "ptr": ptr}
    return _domain(graphs, parts, fields, options)


def _field_names(
    graphs: Sequence[Data], samples: int | None, options: ReadOptions
) -> dict[str, list[str]]:
    """The fields that may hold "y" and "edge_weight", the likelier first.

    `from_networkx` keeps the names label and weight, for nodes, edges and graphs alike, so they
    count only if their length fits in every graph. A graph has `samples` labels, or one per node.
    """

    def length(value: Any) -> int:
        is_sequence = isinstance(value, list) or getattr(value, "ndim", 0) > 0
        return len(value) if is_sequence else 1

    names = {"y": ["y"], "edge_weight": ["edge_weight"]}
    if options.label_column != DEFAULT_OPTIONS.label_column:
        names["y"].insert(0, column_key(options.label_column))
    elif all(length(g["label"]) == (samples or g.num_nodes) for g in graphs if "label" in g):
        names["y"].append("label")
    if all(length(g["weight"]) == g.num_edges for g in graphs if "weight" in g):
        names["edge_weight"].append("weight")
    return names


def _fields(data: Data, names: dict[str, list[str]], options: ReadOptions) -> dict[str, Any]:
    """One graph's arguments of `Domain`, and under "used" the keys that they came from."""
    ignored, used = {*map(column_key, options.ignore)}, {*_STRUCTURE}
    keys = (key for key in data.keys() if data[key] is not None)  # noqa: SIM118
    present = {name: key for key in sorted(keys) if (name := column_key(key)) not in ignored}

    def get(*wanted: str) -> Any:
        key = next((present[name] for name in wanted if name in present), None)
        if key is None:
            return None
        used.add(key)
        return to_matrix(data[key], key)

    edges = get("edge_index")
    if edges is None:
        edges = sp.coo_array(get("adj_t")).T if "adj_t" in data else get("adj")
        edges = np.empty((2, 0)) if edges is None else edges
    ends, weight, stated = read_edge_index(edges)
    x = get("x", "pos")
    if "num_nodes" in data or x is not None:
        stated = data.num_nodes if "num_nodes" in data else x.shape[0]
    y = get(*names["y"])
    y = None if y is None else np.atleast_1d(to_array(y, "y"))
    if stated is None and y is not None and len(y) > 1:
        stated = data.num_nodes if "ptr" in data else len(y)
    own_weight = get(*names["edge_weight"])
    return {
        "edge_index": ends,
        "num_nodes": count_nodes(ends, stated),
        "x": x,
        "y": y,
        "edge_attr": get("edge_attr"),
        "edge_weight": weight if own_weight is None else own_weight,
        "used": used,
    }


def _domain(
    graphs: Sequence[Data],
    parts: list[dict[str, Any]],
    fields: dict[str, Any],
    options: ReadOptions,
) -> Domain:
    """`fields` are the arguments of `Domain`, joined from `parts`: those of each of `graphs`."""
    keys = sorted({key for graph in graphs for key in graph.keys()})  # noqa: SIM118
    used = {key for part in parts for key in part["used"]}
    sizes = {
        "node": [part["num_nodes"] for part in parts],
        "edge": [part["edge_index"].shape[1] for part in parts],
    }
    arguments = {"node": "x", "edge": "edge_attr"}
    lacking = [kind for kind, argument in arguments.items() if fields[argument] is None]
    others = [key for key in keys if key not in used]
    extra, notes = extra_attributes(graphs, others, sizes, lacking, options)
    given = {key: value for key, value in fields.items() if key != "used"}
    for kind, key in arguments.items():
        if kind in extra:
            given[key] = extra[kind]
        elif _are_codes(given[key]):
            given[key] = Attributes.from_codes(given[key])
            notes.append(f"{key} holds integers, read as categories; pass floats for numbers")
    columns = map(column_key, keys)
    return Domain(**given, name=_NAME, notes=notes, reading=options, columns=columns)


def _are_codes(values: object) -> bool:
    """PyG's convention: floats are measurements, and a few integer columns index embeddings."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "i":
        return False
    return values.ndim == 1 or (values.ndim == 2 and values.shape[1] <= _MOST_CODE_COLUMNS)


def _joined(parts: list[dict[str, Any]], key: str) -> Matrix | None:
    """One attribute of all graphs. A graph without edges need not have edge attributes."""
    if all(part[key] is None for part in parts):
        return None
    blocks: list[Matrix] = []
    for i, part in enumerate(parts):
        rows = part["num_nodes"] if key == "x" else part["edge_index"].shape[1]
        if not rows:
            continue
        shape = None if part[key] is None else part[key].shape
        wanted = (rows, *(blocks[0].shape if blocks else shape or ())[1:])
        if shape != wanted:
            raise InputError(
                f"{_NAME}, graph {i}: {key} has shape {shape}, not {wanted}. Every graph needs the "
                "same features."
            )
        blocks.append(part[key])
    if not blocks:
        return next(part[key] for part in parts if part[key] is not None)
    return sp.vstack(blocks) if any(map(sp.issparse, blocks)) else np.concatenate(blocks)


def _graph_label(y: Array | None, graph: int) -> object:
    if y is None or y.size == 1:
        return None if y is None else y.item()
    raise InputError(
        f"{_NAME}, graph {graph}: y has {y.size} values, but each graph of a list needs one class. "
        "To classify nodes, pass one Data."
    )
