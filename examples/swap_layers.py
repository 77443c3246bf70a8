"""Swap the layers of a PyG model: one import for speed, one class name for gates.

Needs torch-geometric. Run it with `python examples/swap_layers.py`.
"""

import torch
import torch_geometric.nn
from torch.nn.functional import cross_entropy

import tougda_fast.nn


class Model(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.first, self.second = conv(8, 32), conv(32, 2)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


# Two communities. The features say little, and the neighbours say the rest.
torch.manual_seed(0)
y = torch.arange(600) % 2
x = torch.randn(600, 8) + 0.5 * y[:, None]
edge_index = torch.randint(600, (2, 12_000))
edge_index = edge_index[:, (y[edge_index[0]] == y[edge_index[1]]) | (torch.rand(12_000) < 0.1)]
train = torch.arange(600) < 200

# The same arguments, weights and results.
theirs, ours = Model(torch_geometric.nn.GCNConv), Model(tougda_fast.nn.GCNConv)
ours.load_state_dict(theirs.state_dict())
torch.testing.assert_close(ours(x, edge_index), theirs(x, edge_index))
print("GCNConv gives PyG's output")

# Gated message passing, with its bottleneck added to the loss.
model = Model(tougda_fast.nn.GIBConv)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(60):
    with tougda_fast.nn.collect_bottleneck() as bottleneck:
        out = model(x, edge_index)
    loss = cross_entropy(out[train], y[train]) + 0.01 * bottleneck.loss
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

model.eval()
with torch.no_grad():
    correct = model(x, edge_index).argmax(1) == y
    kept = model.first.keep_probability(x, edge_index)
print(
    f"GIBConv keeps {kept.mean():.0%} of the edges; accuracy {correct[~train].float().mean():.2f}"
)
