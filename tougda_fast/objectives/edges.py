"""Stage 1's contrast for the gates: the InfoNCE of Eq. 2, with an edge as the positive pair."""

import functools

import torch
from torch import Tensor
from torch.nn.functional import softplus

from tougda_fast.graph import Graph
from tougda_fast.nn.encoder import GIBEncoder


def edge_contrast(
    encoder: GIBEncoder, x: Tensor, graph: Graph, edge_attr: Tensor | None, samples: int = 512
) -> Tensor:
    """The mean of -log sigmoid(logit(j -> i) - logit(k -> i)), by the first layer's gates.

    j -> i is a random edge, and k a random node. Both pairs have that edge's attributes.
    """
    if not graph.num_edges:
        return x.new_zeros(())
    drawn = torch.randint(graph.num_edges, (samples,), device=x.device)
    receivers = torch.searchsorted(graph.csr.indptr, drawn, right=True) - 1
    strangers = torch.randint_like(receivers, len(x))
    ends = torch.cat([receivers, graph.csr.indices[drawn], strangers])
    if edge_attr is not None:
        origin = graph.csr.origin
        edge_attr = edge_attr[drawn if origin is None else origin[drawn]].repeat(2, 1)
    conv = encoder.convs[0]
    with torch.no_grad():  # left to move, the features would follow communities and not classes
        h = encoder.embed(x.index_select(0, ends)) @ conv.weight
    real, made_up = conv.gate_logits(h, _pairs(samples, x.device), edge_attr).view(2, samples)
    return softplus(made_up - real).mean()


@functools.cache
def _pairs(count: int, device: torch.device) -> Graph:
    """Node i receives from node `count` + i, and then from node 2 `count` + i."""
    nodes = torch.arange(3 * count, device=device)
    return Graph.from_edge_index((nodes[count:], nodes[:count].repeat(2)), 3 * count)
