"""One small model that holds every layer."""

import torch

from tests.graphs import random_edges
from tougda_fast import nn


class EveryLayer(torch.nn.Module):
    def __init__(self, mode="hard", dropout=0.2):
        super().__init__()
        self.gcn, self.sage, self.sg = nn.GCNConv(4, 4), nn.SAGEConv(4, 4), nn.SGConv(4, 4, 2)
        self.appnp, self.gcn2 = nn.APPNP(2, 0.2), nn.GCN2Conv(4, 0.1, 0.5, 1)
        self.gin = nn.GINConv(torch.nn.Linear(4, 4), train_eps=True)
        self.gib = nn.GIBConv(
            4, 4, mode=mode, steps=2, teleport=0.1, pair_dim=2, relu=True, dropout=dropout
        )
        self.readout = nn.Readout(["mean", "max"])

    def forward(self, x, weight, edge_index, batch, size=3):
        h = self.gcn(x, edge_index, weight)
        for layer in (self.sage, self.sg, self.appnp, self.gin):
            h = layer(h, edge_index)
        h, kl = self.gib(self.gcn2(h, x, edge_index), edge_index, weight, return_kl=True)
        return self.readout(h, batch, size=size) + kl


def example(nodes=12, edges=50):
    """The floating inputs of `EveryLayer`, and the others."""
    generator = torch.Generator().manual_seed(nodes)
    floating = torch.randn(nodes, 4, generator=generator), torch.rand(edges, generator=generator)
    return floating, (random_edges(nodes, edges), torch.arange(nodes) % 3)
