"""What the edges alone say about a node."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tougda_fast.data.arrays import Array, Matrix
from tougda_fast.graph import Graph
from tougda_fast.ops import propagate


def degrees(edge_index: Tensor, num_nodes: int) -> Array:
    """int `[nodes]`: how many edges each node receives."""
    return np.bincount(edge_index[1].numpy(), minlength=num_nodes)


def centralities(edge_index: Tensor, num_nodes: int) -> Array:
    """`[nodes, 6]`: walks of 1 to 3 steps, neighbours' mean degree, and two random-walk sums."""
    graph = Graph.from_edge_index(edge_index, num_nodes)

    def gather(values: Tensor) -> Tensor:
        return propagate(values, graph, norm="none", self_loops=False)

    degree = gather(torch.ones(num_nodes, 1, dtype=torch.float64))
    inverse = 1 / degree.clamp(min=1)
    walks, inflow = gather(degree), gather(inverse)
    columns = degree, walks, gather(walks), walks * inverse, inflow, gather(inflow * inverse)
    return torch.cat(columns, dim=1).float().numpy()


def row_colours(matrix: Matrix) -> Array:
    """A uint64 for each row, equal where rows are equal."""
    rows = sp.csr_array(matrix, dtype=np.float32, copy=True)
    rows.eliminate_zeros()
    cells = _mix(rows.indices.astype(np.uint64) << np.uint64(32) | rows.data.view(np.uint32))
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
    return _mix(np.diff(totals[rows.indptr]))


def subtree_colours(
    x: Matrix, edge_attr: Matrix, edge_index: Tensor, depth: int
) -> Iterator[Array]:
    """Weisfeiler-Lehman refinement: a hash of each node's surroundings, 0 to `depth` edges out."""
    senders, receivers = edge_index.numpy()
    colour, edge_colour = row_colours(x), row_colours(edge_attr)
    yield colour
    for _ in range(depth):
        # A wrapping sum of mixed values hashes a multiset without sorting it.
        received = _mix(colour)
        np.add.at(received, receivers, _mix(colour[senders] * np.uint64(3) + edge_colour))
        colour = _mix(received)
        yield colour


def _mix(bits: Array) -> Array:
    """SplitMix64's output function. Saved models hold these hashes, so it must never change."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
