"""PyTorch Geometric's `Data`, `Batch` and lists of `Data`, read without importing the library."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, offsets, to_array, to_matrix
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import count_nodes, read_edge_index
from tougda_fast.errors import InputError

_NAME = "PyG data"
_MOST_CODE_COLUMNS = 16  # Atoms have 9; integer word counts have hundreds.


def read_data(data: Any) -> Domain:
    """One network, or the graphs of a `Batch`."""
    return _domain(_fields(data), ptr=getattr(data, "ptr", None))


def read_data_list(graphs: Sequence[Any]) -> Domain:
    parts = []
    for i, graph in enumerate(graphs):
        try:
            parts.append(_fields(graph))
        except InputError as error:
            raise InputError(f"{_NAME}, graph {i}: {error}") from None
    labels = [part["y"] for part in parts]
    if len(parts) == 1 and labels[0] is not None and len(labels[0]) == parts[0]["num_nodes"] > 1:
        return _domain(parts[0])  # A data set such as Planetoid: one network with node labels.
    ptr = offsets([part["num_nodes"] for part in parts])
    fields = {key: _joined(parts, key) for key in ("x", "edge_attr", "edge_weight")}
    ends = [part["edge_index"] + start for part, start in zip(parts, ptr, strict=False)]
    y = [_graph_label(label, i) for i, label in enumerate(labels)]
    return _domain({**fields, "edge_index": np.hstack(ends), "y": y}, ptr=ptr)


def _fields(data: Any) -> dict[str, Any]:
    def get(key: str) -> Any:
        return to_matrix(data[key], key) if key in data and data[key] is not None else None

    edges = get("edge_index")
    if edges is None:
        edges = sp.coo_array(get("adj_t")).T if "adj_t" in data else get("adj")
        edges = np.empty((2, 0)) if edges is None else edges
    ends, weight, stated = read_edge_index(edges)
    x = get("x") if "x" in data else get("pos")
    if "num_nodes" in data or x is not None:
        stated = data.num_nodes if "num_nodes" in data else x.shape[0]
    y = None if get("y") is None else np.atleast_1d(to_array(data["y"], "y"))
    if stated is None and y is not None and len(y) > 1:
        stated = data.num_nodes if "ptr" in data else len(y)
    return {
        "edge_index": ends,
        "num_nodes": count_nodes(ends, stated),
        "x": x,
        "y": y,
        "edge_attr": get("edge_attr"),
        "edge_weight": get("edge_weight") if "edge_weight" in data else weight,
    }


def _domain(fields: dict[str, Any], ptr: Any = None) -> Domain:
    notes = []
    for key in ("x", "edge_attr"):
        if _are_codes(fields[key]):
            fields[key] = Attributes.from_codes(fields[key])
            notes.append(f"{key} holds integers, read as categories; pass floats for numbers")
    return Domain(**fields, ptr=ptr, name=_NAME, notes=notes)


def _are_codes(values: Any) -> bool:
    """PyG's convention: floats are measurements, and a few integer columns index embeddings."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "i":
        return False
    return values.ndim == 1 or (values.ndim == 2 and values.shape[1] <= _MOST_CODE_COLUMNS)


def _joined(parts: list[dict[str, Any]], key: str) -> Any:
    """One attribute of all graphs. A graph without edges need not have edge attributes."""
    if all(part[key] is None for part in parts):
        return None
    blocks: list[Any] = []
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


def _graph_label(y: Array | None, graph: int) -> Any:
    if y is None or y.size == 1:
        return None if y is None else y.item()
    raise InputError(
        f"{_NAME}, graph {graph}: y has {y.size} values, but each graph of a list needs one class. "
        "To classify nodes, pass one Data."
    )
