"""Turns each form in which a layer may be given its edges into a `Graph`."""

from typing import Any

from torch import Tensor

from ..graph import Graph


def as_graph(
    edge_index: Any, num_src: int, num_dst: int, edge_weight: Tensor | None = None
) -> tuple[Graph, Tensor | None]:
    """The graph, and its weights."""
    if isinstance(edge_index, Graph):
        return edge_index, edge_weight
    return Graph.from_edge_index(edge_index, (num_src, num_dst)), edge_weight
