"""GCNII (Chen et al., 2020): a deep GCN with an initial residual and identity mapping."""

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.baselines.networks import Classifier, convolution
from tougda_fast.baselines.plans import SOURCE_ONLY
from tougda_fast.graph import Graph
from tougda_fast.loaders.batching import Features
from tougda_fast.nn import GCN2Conv
from tougda_fast.training.loop import Phase, Plan, Update
from tougda_fast.training.method import Method
from tougda_fast.training.network import Shape
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.settings import Settings
from tougda_fast.training.task import Task

ALPHA, LAMBDA = 0.1, 0.5
CONVOLUTION_DECAY = 0.01  # `weight_decay` is for the first and last layers


class DeepEncoder(torch.nn.Module):
    def __init__(self, features: int, s: Settings) -> None:
        super().__init__()
        self.out_channels, self.dropout = s.width, s.dropout
        self.first = convolution(features, s.width, steps=0, relu=True)
        self.convs = torch.nn.ModuleList(
            GCN2Conv(s.width, ALPHA, LAMBDA, layer) for layer in range(1, s.layers + 1)
        )

    def forward(
        self, x: Features, graph: Graph, edge_weight: Tensor | None, _: object = None
    ) -> Tensor:
        initial, dropout = self.first(x, graph), self.dropout * self.training
        h = ops.activate(initial, dropout=dropout)
        for conv in self.convs:
            h = ops.activate(conv(h, initial, graph, edge_weight), relu=True, dropout=dropout)
        return h


def network(shape: Shape, s: Settings) -> Classifier:
    return Classifier(DeepEncoder(shape.features, s), shape, s)


def plan(task: Task) -> Plan:
    s, net = task.settings, task.new_network()
    optimizers = [
        task.optimizer(torch.nn.ModuleList([net.encoder.first, net.head])),
        Optimizer(net.encoder.convs, s.optimizer, s.lr, CONVOLUTION_DECAY),
    ]
    phase = Phase("training", s.epochs, [Update([task.source_term(net)], optimizers)], net)
    return Plan([phase], torch.nn.ModuleDict({"network": net}))


GCNII = Method(
    "gcnii",
    plan,
    SOURCE_ONLY | {"layers": 8, "width": 64, "dropout": 0.6},
    network,
    own_encoder=True,
)
