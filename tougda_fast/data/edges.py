"""One canonical form for the edges of a graph, whatever file they came from."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, first, to_array, to_float32, to_indices, to_matrix
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.limits import MAX_NODES, check_size
from tougda_fast.data.text import counted
from tougda_fast.errors import InputError

_BLOCK = 2**15  # edges at a time, so that temporaries stay in the processor's cache
_KEY_BITS = 64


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
    attributes = attributes if attributes is not None and attributes.num_columns else None
    weight = None if weight is None or (weight == 1).all() else weight
    loops = int(np.count_nonzero(senders == receivers))
    notes = [f"left out {counted(loops, 'self loop')}"] if loops else []
    # One buffer holds the sorted keys in its second half, and then the result in their place.
    total = (len(senders) - loops) * (1 if directed else 2)
    buffer = np.empty(2 * total, np.uint64)
    keys, carry = buffer[total:], weight is not None or attributes is not None
    rows, bits = _sort_into(keys, senders, receivers, directed, carry)
    fresh = np.ones(total, bool)
    np.not_equal(keys[1:], keys[:-1], out=fresh[1:])
    again = np.flatnonzero(~fresh)
    if len(again):
        count, kind = (len(again), "") if directed else (len(again) // 2, "or reverse ")
        notes.append(f"merged {counted(count, f'repeated {kind}edge')}")
    if attributes is not None:
        attributes = attributes.take(rows[fresh])
    if weight is not None:
        weight = weight[rows]
        repeated, weight = weight[again], weight[fresh]
        into = again - np.arange(1, len(again) + 1)  # the merged edge of each repeat
        if (differences := repeated.astype(np.float64) - weight[into]).any():
            merged, group, repeats = np.unique(into, return_inverse=True, return_counts=True)
            weight[merged] += np.bincount(group, differences) / (repeats + 1)
            notes.append("merged edges that differ in weight have the mean weight")

    ends, done = buffer[: 2 * (total - len(again))].reshape(2, -1), 0
    for part in _blocks(total):
        block = keys[part][fresh[part]]
        np.right_shift(block, bits, out=ends[0, done : done + len(block)])
        np.bitwise_and(block, (1 << bits) - 1, out=ends[1, done : done + len(block)])
        done += len(block)
    edge_index = ends.view(np.int64)
    edge_index = edge_index.copy() if len(again) > total / 4 else edge_index  # frees the buffer
    return {"edge_index": edge_index, "edge_weight": weight, "edge_attr": attributes}, notes


def _blocks(count: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK)]


def _sort_into(
    keys: Array, senders: Array, receivers: Array, directed: bool, carry: bool
) -> tuple[Array, int]:
    """Fill `keys` with sorted `sender << bits | receiver`; return their rows if `carry`; `bits`."""
    bits = int(max(senders.max(initial=0), receivers.max(initial=0))).bit_length()
    # Sorting values is several times faster than argsort, so rows ride in the low bits if they fit.
    spare = len(senders).bit_length() if carry else 0
    spare = spare if 2 * bits + spare <= _KEY_BITS else 0
    rows, done = np.empty(len(keys) * carry, np.int32 if len(senders) < 2**31 else np.int64), 0
    for part in _blocks(len(senders)):
        pair = [senders[part].astype(np.uint64), receivers[part].astype(np.uint64)]
        row = np.arange(part.start, part.stop, dtype=np.uint64)
        if not (proper := pair[0] != pair[1]).all():
            pair, row = [side[proper] for side in pair], row[proper]
        for high, low in [pair] if directed else [pair, pair[::-1]]:
            block, place = high << bits | low, slice(done, done + len(row))
            keys[place] = block << spare | row if spare else block
            if carry and not spare:
                rows[place] = row
            done = place.stop
    if carry and not spare:
        rows = rows[np.lexsort((rows, keys))]
    keys.sort()
    if spare:
        np.bitwise_and(keys, (1 << spare) - 1, out=rows, casting="unsafe")
        keys >>= spare
    return rows, bits
