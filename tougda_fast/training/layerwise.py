"""The gated encoder in evaluation, on a graph too large for one pass. Nothing is sampled.

Each layer finishes before the next begins: its dense products by blocks of nodes, its gates by
blocks of receivers, and its propagation by blocks of columns. All of it runs on the host.
"""

import copy
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.backends.choice import on_host
from tougda_fast.data import blocks
from tougda_fast.data.arrays import Array, Matrix
from tougda_fast.graph import MAX_NODES, Graph
from tougda_fast.loaders.batching import Features, Prepared
from tougda_fast.loaders.sampling import NeighbourSampler
from tougda_fast.nn import GIBConv, GIBEncoder
from tougda_fast.preprocessing.transforms import as_operand, graph_of


def can_take_apart(encoder: object) -> bool:
    """Any other encoder, a subclass too, may do more than its layers do."""
    return type(encoder) is GIBEncoder


def encode(encoder: GIBEncoder, domain: Prepared) -> Array:
    """`[nodes, out_channels]`, as `encoder.forward` gives it."""
    return _layers(encoder, domain)[0]


def keep_probability(encoder: GIBEncoder, domain: Prepared) -> Tensor:
    """`[layers, edges]` in the domain's order, as `encoder.keep_probability` gives it."""
    alphas = torch.stack(_layers(encoder, domain)[1])
    with on_host():
        order: Any = graph_of(domain)._csr.origin
    return torch.empty_like(alphas).index_copy_(1, order, alphas)


@torch.no_grad()
def _layers(encoder: GIBEncoder, domain: Prepared) -> tuple[Array, list[Tensor]]:
    encoder = copy.deepcopy(encoder).cpu().eval().requires_grad_(False)
    with on_host():
        network, x, alphas = NeighbourSampler(domain), domain.x, []
        if encoder.weight is not None:
            x = _by_nodes(encoder.embed, x)
        for conv in encoder.convs:
            h = _times(x, conv.weight)
            root = None if conv.root is None else _times(x, conv.root)
            alpha, weight = _gates(conv, h, network)
            adjacency = ops.normalized_adjacency(network.graph, weight, norm=conv.norm)
            bias = None if conv.bias is None else conv.bias.numpy()
            x = blocks.by_columns(partial(_propagate, conv, adjacency), h, root, bias)
            alphas.append(alpha)
    return x, alphas


def _by_nodes(function: Callable[[Features], Tensor], x: Matrix) -> Array:
    return blocks.by_rows(lambda rows: function(as_operand(rows)).numpy(), x)


def _times(x: Matrix, weight: Tensor) -> Array:
    return _by_nodes(lambda rows: rows @ weight, x)


def _propagate(
    conv: GIBConv, adjacency: ops.Adjacency, h: Tensor, root: Tensor | None, bias: Tensor | None
) -> Tensor:
    return ops.diffuse(
        h, adjacency, conv.steps, conv.teleport, residual=root, bias=bias, relu=conv.relu
    )


def _gates(conv: GIBConv, h: Array, network: NeighbourSampler) -> tuple[Tensor, Tensor | None]:
    """Each entry's alpha, and the weight with which an ungated layer would act as this one does."""
    indptr, senders, _ = network.graph._csr
    if not conv.gated:
        return torch.ones(()).expand(len(senders)), network.edge_weight
    alpha = torch.empty(len(senders))
    weight = alpha if network.edge_weight is None else network.edge_weight.clone()
    # A receiver costs a row of h for itself, and one for each of its entries.
    cost = indptr + torch.arange(len(indptr))
    marks = torch.tensor([span.start for span in blocks.spans(int(cost[-1]), h.shape[1])])
    cuts = sorted({*torch.searchsorted(cost, marks).tolist(), len(h)})
    for first, end in pairwise(cuts):
        near = network.around(torch.arange(first, end), MAX_NODES, 1, 0)
        entries = slice(int(indptr[first]), int(indptr[end]))
        graph = Graph._unchecked(near.csr, len(near.nodes))
        attr = None if network.edge_attr is None else network.edge_attr[entries]
        alpha[entries] = conv.alphas(torch.from_numpy(h).index_select(0, near.nodes), graph, attr)
        if weight is not alpha:
            loops = torch.eq(*graph.edge_index)  # which the layer replaces by its own
            weight[entries].mul_(alpha[entries]).masked_fill_(loops, 1)
    return alpha, weight
