"""Eq. 3's matrix on a sample of a graph, with the degrees of the whole graph estimated.

A node that drew k of its n entries weighs each n / k times as much, so its degree and its sum of
messages are unbiased. A frontier node drew none. It stands in for its own neighbours: its self loop
takes on their weight, times the fraction that its gates are expected to keep.
"""

import torch
from torch import Tensor

from tougda_fast.graph import SampledGraph
from tougda_fast.ops.edge_dot import edge_dot
from tougda_fast.ops.segments import Segments, segment_reduce

_SURE = 1e-6  # how near to 0 or 1 a fraction of kept edges is taken to be


def _row_sums(graph: SampledGraph, values: Tensor) -> Tensor:
    return segment_reduce(values, Segments._unchecked(graph._csr.indptr, graph.num_edges), "sum")


def expected_keep(
    graph: SampledGraph, kept: Tensor, edge_weight: Tensor | None, score_dst: Tensor
) -> Tensor:
    """For each node, the fraction of its entries' weight that its gates would keep.

    This is the fraction kept in its domain's part of the sample, with the logit moved by as much as
    the node's own score is above the usual one. `kept` is each entry's gate times its weight.
    """
    gated = graph.cached(expected_keep, lambda: torch.ne(*graph.edge_index)).to(kept.dtype)
    weights = gated if edge_weight is None else gated * edge_weight
    per_node = _row_sums(graph, kept), _row_sums(graph, weights), score_dst
    fractions = []
    for part in (slice(graph.boundary), slice(graph.boundary, None)):
        passed, offered, score = (values[part] for values in per_node)
        total = offered.sum().clamp(min=1e-30)
        shift = score - offered @ score / total
        fractions.append(((passed.sum() / total).logit(_SURE) + shift).sigmoid())
    return torch.cat(fractions)


def corrected(
    graph: SampledGraph,
    raw: tuple[Tensor, Tensor],
    unseen: Tensor,
    norm: str,
    counted: tuple[Tensor, Tensor] | None,
) -> tuple[Tensor, Tensor]:
    """The normalised values and diagonal.

    Args:
        graph: the sample.
        raw: the values and diagonal, gated and weighted but not normalised.
        unseen: for each node, the weight that its self loop stands in for.
        norm: "sym", "mean" or "none".
        counted: for "mean", what `raw` would be with neither gates nor weights.
    """
    values, diagonal = raw[0] * graph._expansion, raw[1] + unseen
    if norm == "none":
        return values, diagonal
    if counted is None:
        degree, power = _row_sums(graph, values) + diagonal, -0.5
    else:
        entries = _row_sums(graph, counted[0] * graph._expansion)
        degree, power = entries + (counted[1] != 0) + graph._unseen_entries, -1.0
    connected = degree > 0
    receiving = degree.where(connected, 1).pow(power) * connected
    sending = receiving if norm == "sym" else torch.ones_like(receiving)
    both = edge_dot(receiving.unsqueeze(1), sending.unsqueeze(1), graph)
    return values * both, diagonal * receiving * sending
