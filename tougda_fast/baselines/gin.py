"""GIN (Xu et al., 2019): sums of neighbours through perceptrons, read out at every depth."""

import math
from functools import partial

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.baselines.networks import Classifier, Stack, convolution
from tougda_fast.baselines.plans import SOURCE_ONLY, source_only
from tougda_fast.graph import Graph
from tougda_fast.loaders.batching import Batch, Features
from tougda_fast.training.method import Method
from tougda_fast.training.network import Encoded, Shape
from tougda_fast.training.settings import Settings


class Normalised(torch.nn.BatchNorm1d):
    """Batch normalisation, then ReLU. Unlike torch's, it takes a batch of one node."""

    def forward(self, x: Tensor) -> Tensor:
        own = not self.track_running_stats or (self.training and len(x) > 1)
        statistics = self.running_mean, self.running_var
        x = torch.batch_norm(x, self.weight, self.bias, *statistics, own, 0.1, self.eps, False)
        return ops.activate(x, relu=True)


class IsomorphismLayer(torch.nn.Module):
    """out_i = MLP(x_i + sum of x_j). The first linear map goes before the sum: x may be sparse.

    Args:
        depth: the number of linear maps in the MLP.
        running: keep running statistics. If not, each input is normalised by its own.
    """

    def __init__(self, in_channels: int, width: int, depth: int = 2, running: bool = True) -> None:
        super().__init__()
        self.out_channels = width
        self.sum = convolution(in_channels, width, bias=False, norm="none")
        self.rest = torch.nn.Sequential(Normalised(width, track_running_stats=running))
        for _ in range(depth - 1):
            self.rest.append(torch.nn.Linear(width, width, bias=False))
            self.rest.append(Normalised(width, track_running_stats=running))

    def forward(self, x: Features, graph: Graph, edge_weight: Tensor | None) -> Tensor:
        return self.rest(self.sum(x, graph, edge_weight))


class IsomorphismNetwork(Classifier):
    def __init__(self, shape: Shape, s: Settings) -> None:
        widths = [shape.features, *[s.width] * (s.layers - 1)]
        layers = [IsomorphismLayer(width, s.width) for width in widths]
        super().__init__(Stack(layers, keep_all=True), shape, s)
        self.dropout = s.dropout

    def embed(self, encoded: Tensor, batch: Batch | Encoded) -> Tensor:
        return ops.activate(encoded, dropout=self.dropout * self.training)


def halving(progress: float) -> float:
    """The authors halve the rate every 50 of 350 epochs."""
    return 0.5 ** math.floor(7 * progress)


GIN = Method(
    "gin",
    partial(source_only, lr_schedule=halving),
    SOURCE_ONLY | {"layers": 4, "width": 64, "weight_decay": 0.0, "readout": "sum"},
    IsomorphismNetwork,
    samples=True,
    own_encoder=True,
)
