"""A graph that links each node to those its random walks meet more often than chance would."""

import numpy as np
import scipy.sparse as sp
import torch

from tougda_fast import ops
from tougda_fast.graph import Graph

WALKS, LONGEST = 40, 10


def visits(graph: Graph) -> sp.csr_array:
    """How often the walks from each row's node reach each column's. Their lengths are uniform.

    The draw is fixed, so a graph gets the same counts in training and in every prediction.
    """
    csr = graph.csr
    indptr, neighbours = csr.indptr.numpy(force=True), csr.indices.numpy(force=True)
    degree, random = np.diff(indptr), np.random.default_rng(0)
    start = here = np.tile(np.arange(graph.num_nodes, dtype=np.int32), WALKS)
    length, seen = random.integers(1, LONGEST + 1, len(start)), []
    for step in range(LONGEST):
        going = np.flatnonzero((length > step) & (degree[here] > 0))
        start, here, length = start[going], here[going], length[going]
        here = neighbours[indptr[here] + (random.random(len(here)) * degree[here]).astype(np.int64)]
        seen.append((start, here))
    cells = tuple(np.concatenate(seen, axis=1))
    return sp.csr_array((np.ones(len(cells[0])), cells), (graph.num_nodes, graph.num_nodes))


def ppmi(counts: sp.csr_array, shift: float) -> sp.coo_array:
    """max(0, log(p(j | i) / (p(j) * shift))), where every row that has counts weighs the same."""
    cells, totals = counts.tocoo(), counts.sum(axis=1)
    p = cells.data / totals[cells.row]
    usual = np.bincount(cells.col, p) / max(1, int(np.count_nonzero(totals)))
    values = np.log(p / (usual[cells.col] * shift))
    kept = values > 0
    return sp.coo_array((values[kept], (cells.row[kept], cells.col[kept])), counts.shape)


def ppmi_adjacency(graph: Graph) -> ops.Adjacency:
    """Normalised as a GCN's matrix is, and kept for as long as the graph lives."""

    def build() -> ops.Adjacency:
        matrix = ppmi(visits(graph), LONGEST)
        edges = torch.from_numpy(np.stack([matrix.col, matrix.row])).to(graph.device)
        weights = torch.from_numpy(matrix.data).float().to(graph.device)
        linked = Graph.from_edge_index(edges, graph.num_nodes)
        return ops.normalized_adjacency(linked, weights).constant()

    return graph.cached("ppmi", build)
