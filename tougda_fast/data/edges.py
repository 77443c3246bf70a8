"""One canonical form for the edges of a graph, whatever file they came from."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, first, to_array, to_float32, to_indices, to_matrix
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.limits import MAX_NODES, check_size
from tougda_fast.data.text import counted
from tougda_fast.data.threads import on_threads, threads_for
from tougda_fast.errors import InputError

_BLOCK = 2**16  # edges at a time, so that temporaries stay in the processor's cache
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
    """The weights of `count` edges, as float32 `[count]`. Each must be finite and not negative."""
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
    carry = weight is not None or attributes is not None
    keys, rows, bits = _sorted_keys(senders, receivers, directed, carry)
    skipped = loops * (1 if directed else 2)
    keys, rows, total = keys[skipped:], rows[skipped:], len(keys) - skipped
    fresh = np.ones(total, bool)
    np.not_equal(keys[1:], keys[:-1], out=fresh[1:])
    again = np.flatnonzero(~fresh)
    if len(again):
        count, kind = (len(again), "") if directed else (len(again) // 2, "or reverse ")
        notes.append(f"merged {counted(count, f'repeated {kind}edge')}")
    if attributes is not None:
        attributes = attributes.take(rows[fresh])
    ends = np.empty((2, total - len(again)), np.uint64)
    first_weight = np.empty(0) if weight is None else np.empty(ends.shape[1], weight.dtype)

    def unpack(part: slice) -> None:
        repeats_before = again.searchsorted([part.start, part.stop])
        place = slice(part.start - repeats_before[0], part.stop - repeats_before[1])
        block = keys[part][fresh[part]]
        np.right_shift(block, bits, out=ends[0, place])
        np.bitwise_and(block, (1 << bits) - 1, out=ends[1, place])
        if weight is not None:
            first_weight[place] = weight.take(rows[part][fresh[part]])

    on_threads(unpack, _blocks(total), threads_for(total))
    if weight is not None:
        repeated, weight = weight[rows[again]], first_weight
        into = again - np.arange(1, len(again) + 1)  # the merged edge of each repeat
        if (differences := repeated.astype(np.float64) - weight[into]).any():
            merged, group, repeats = np.unique(into, return_inverse=True, return_counts=True)
            weight[merged] += np.bincount(group, differences) / (repeats + 1)
            notes.append("merged edges that differ in weight have the mean weight")
    edge_index = ends.view(np.int64)
    return {"edge_index": edge_index, "edge_weight": weight, "edge_attr": attributes}, notes


def _blocks(count: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK)]


def _sorted_keys(
    senders: Array, receivers: Array, directed: bool, carry: bool
) -> tuple[Array, Array, int]:
    """`sender << bits | receiver`, or 0 for a self loop, sorted; their rows if `carry`; `bits`."""
    bits = int(max(senders.max(initial=0), receivers.max(initial=0))).bit_length()
    # Sorting values is several times faster than argsort, so rows ride in the low bits if they fit.
    spare = len(senders).bit_length() if carry else 0
    spare = spare if 2 * bits + spare <= _KEY_BITS else 0
    directions = np.empty((1 if directed else 2, len(senders)), np.uint64)
    keys, threads = directions.reshape(-1), threads_for(directions.size)
    rows = np.empty(len(keys) * carry, np.int32 if len(senders) < 2**31 else np.int64)

    def pack(part: slice) -> None:
        pair = senders[part].astype(np.uint64), receivers[part].astype(np.uint64)
        loops = np.flatnonzero(pair[0] == pair[1])
        for block, (high, low) in zip(directions[:, part], (pair, pair[::-1]), strict=False):
            np.left_shift(high, bits, out=block)
            block |= low
            if spare:
                block <<= spare
                block |= np.arange(part.start, part.stop, dtype=np.uint64)
            block[loops] = 0

    def sort(part: slice) -> None:
        keys[part].sort()
        if spare:
            np.bitwise_and(keys[part], (1 << spare) - 1, out=rows[part], casting="unsafe")
            keys[part] >>= spare

    on_threads(pack, _blocks(len(senders)), threads)
    if carry and not spare:
        given = np.tile(np.arange(len(senders), dtype=rows.dtype), len(directions))
        rows = given[np.lexsort((given, keys))]
    on_threads(sort, _partition(keys, 0, len(keys), threads), threads)
    return keys, rows, bits


def _partition(keys: Array, start: int, stop: int, parts: int) -> list[slice]:
    """Arrange this run of keys in even parts, none with a key above the next part's."""
    if parts == 1:
        return [slice(start, stop)]
    half = parts // 2
    middle = start + (stop - start) * half // parts
    keys[start:stop].partition(middle - start)  # numpy vectorises one cut at a time, not several
    return _partition(keys, start, middle, half) + _partition(keys, middle, stop, parts - half)
