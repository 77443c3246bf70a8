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
    """Teach the first layer's gates to tell an edge from a random pair of nodes.

        mean of -log sigmoid(logit(j -> i) - logit(l -> k))

    j -> i is a random edge, and k and l are random nodes. Both pairs have that edge's attributes.
    With i in place of k, the receiver's score would cancel, and so never be trained.

    Args:
        encoder: a gated encoder. Only its first layer's gates get a gradient.
        x: `[nodes, in_channels]`.
        graph: the edges.
        edge_attr: `[edges, edge_dim]` if the encoder has an `edge_dim`, and otherwise None.
        samples: the number of edges to draw.

    Returns:
        A scalar, which is 0 for a graph without edges.
    """
    if not graph.num_edges:
        return x.new_zeros(())
    drawn = torch.randint(graph.num_edges, (samples,), device=x.device)
    receivers = torch.searchsorted(graph._csr.indptr, drawn, right=True) - 1
    strangers = torch.randint(len(x), (2 * samples,), device=x.device)
    ends = torch.cat([receivers, strangers, graph._csr.indices[drawn]])
    if edge_attr is not None:
        origin = graph._csr.origin
        edge_attr = edge_attr[drawn if origin is None else origin[drawn]].repeat(2, 1)
    conv = encoder.convs[0]
    with torch.no_grad():  # left to move, the features would follow communities and not classes
        h = encoder.embed(x.index_select(0, ends)) @ conv.weight
    real, random_pair = conv.gate_logits(h, _pairs(samples, x.device), edge_attr).view(2, samples)
    return softplus(random_pair - real).mean()


@functools.cache
def _pairs(count: int, device: torch.device) -> Graph:
    """Nodes come in four blocks. The last sends to the first, and the third to the second."""
    first, second, third, last = torch.arange(4 * count, device=device).view(4, count)
    return Graph.from_edge_index((torch.cat([last, third]), torch.cat([first, second])), 4 * count)
