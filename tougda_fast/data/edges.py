"""One canonical form for the edges of a graph, whatever file they came from."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, first, to_array, to_float32, to_indices, to_matrix
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.limits import MAX_NODES, check_size
from tougda_fast.data.text import counted
from tougda_fast.errors import InputError


def read_edge_index(value: Any) -> tuple[Array, Array | None, int | None]:
    """Return int64 [2, E], and the weights and node count if `value` is a sparse adjacency."""
    if isinstance(value, tuple) and len(value) == 2:
        value = [to_array(side, "edge_index") for side in value]
    matrix = to_matrix(value, "edge_index")
    if sp.issparse(matrix):
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"an adjacency matrix must be square, not {list(matrix.shape)}.")
        entries = sp.coo_array(matrix)
        stored = entries.data != 0
        ends = np.stack([entries.row[stored], entries.col[stored]]).astype(np.int64)
        weight = entries.data[stored]
        return ends, None if (weight == 1).all() else weight, int(matrix.shape[0])
    ends = to_indices(matrix, "edge_index") if matrix.size else np.empty((2, 0), np.int64)
    if ends.ndim != 2 or len(ends) != 2:
        raise InputError(
            f"edge_index must have shape [2, edges], not {list(ends.shape)}. Transpose a list of "
            "pairs, and pass an adjacency matrix as a scipy sparse matrix."
        )
    return ends, None, None


def count_nodes(ends: Array, stated: int | None) -> int:
    """The number of nodes, checked against the edges, or taken from them if none is stated."""
    highest = int(ends.max(initial=-1))
    count = highest + 1 if stated is None else stated
    check_size(count, MAX_NODES, "nodes")
    if stated is None and count > max(1_000_000, 10 * ends.size):
        raise InputError(
            f"edge_index names node {highest:,} but has {counted(ends.shape[1], 'edge')}. It must "
            "hold positions from 0, not ids: renumber the nodes, or give num_nodes."
        )
    if count < 1:
        raise InputError("there are no nodes.")
    if highest >= count or ends.min(initial=0) < 0:
        edge = first(((ends < 0) | (ends >= count)).any(axis=0))
        raise InputError(
            f"edge {edge} of edge_index is {ends[:, edge].tolist()}, out of range: the "
            f"{count:,} nodes are numbered 0 to {count - 1}."
        )
    return count


def read_weights(value: Any, count: int) -> Array:
    weight: Array = to_float32(to_array(value, "edge_weight"), "edge_weight")
    if weight.shape not in ((count,), (count, 1)):
        raise InputError(f"edge_weight has shape {list(weight.shape)} for {count:,} edges.")
    weight = weight.reshape(count)
    if (edge := first(~(np.isfinite(weight) & (weight >= 0)))) is not None:
        raise InputError(
            f"edge {edge} has weight {weight[edge]}. Weights must be finite and not negative: "
            "pass signed values as edge attributes."
        )
    return weight


def tidy_edges(
    senders: Array,
    receivers: Array,
    weight: Array | None = None,
    attributes: Attributes | None = None,
    *,
    directed: bool = False,
) -> tuple[dict[str, Any], list[str]]:
    """Drop self loops, merge repeats, add reverse edges, and sort by (sender, receiver).

    A merged edge gets the mean of its weights and the attributes of its first row. The ends must
    be valid positions. Returns the edge arguments of `Domain`, and notes.
    """
    total = len(senders)
    proper = senders != receivers
    loops = total - int(proper.sum())
    keys = _pack(senders, receivers)
    if not directed:
        np.minimum(keys, _pack(receivers, senders), out=keys)
    keys = keys[proper] if loops else keys
    attributes = attributes if attributes is not None and attributes.num_columns else None
    weight = None if weight is None or (weight == 1).all() else weight
    carry = weight is not None or attributes is not None

    rows = _sort(keys, np.flatnonzero(proper) if carry else None)
    fresh = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=fresh[1:])
    repeats = len(keys) - int(fresh.sum())
    notes = [f"left out {counted(loops, 'self loop')}"] if loops else []
    if repeats:
        kind = "repeated" if directed else "repeated or reverse"
        notes.append(f"merged {counted(repeats, f'{kind} edge')}")
        keys, starts = keys[fresh], np.flatnonzero(fresh)
        if weight is not None:
            sums = np.add.reduceat(weight[rows], starts, dtype=np.float64)
            means = (sums / np.diff(starts, append=len(fresh))).astype(np.float32)
            if (means != weight[rows[starts]]).any():
                notes.append("merged edges that differ in weight have the mean weight")
            weight = weight.copy()
            weight[rows[starts]] = means
        rows = rows[starts] if carry else rows
    if not directed:
        keys = np.concatenate([keys, _pack(keys & 0xFFFFFFFF, keys >> 32)])
        rows = _sort(keys, np.tile(rows, 2) if carry else None)

    ends = np.empty((2, len(keys)), np.int64)
    np.right_shift(keys, 32, out=ends[0])
    np.bitwise_and(keys, 0xFFFFFFFF, out=ends[1])
    return {
        "edge_index": ends,
        "edge_weight": None if weight is None else weight[rows],
        "edge_attr": None if attributes is None else attributes.take(rows),
    }, notes


def _pack(high: Array, low: Array) -> Array:
    keys: Array = np.left_shift(high, 32, dtype=np.int64)
    keys |= low
    return keys


def _sort(keys: Array, rows: Array | None) -> Array:
    """Sort `keys` in place, and return `rows` in their new order, ties as they came."""
    if rows is None:
        keys.sort()
        return np.empty(0, np.int64)
    order = np.argsort(keys, kind="stable")
    keys[:] = keys[order]
    return rows[order]
