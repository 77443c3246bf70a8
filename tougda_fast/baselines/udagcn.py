"""UDAGCN (Wu et al., 2020): attention between a GCN on the edges and one on random walks."""

from typing import Any

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.baselines.losses import domain_loss, entropy
from tougda_fast.baselines.networks import Classifier, Perceptron, convolution
from tougda_fast.baselines.plans import ADAPTING, adapt
from tougda_fast.baselines.ppmi import ppmi_adjacency
from tougda_fast.graph import Graph
from tougda_fast.loaders.batching import Features
from tougda_fast.objectives import reverse_gradient
from tougda_fast.training.loop import Plan, Step, Term
from tougda_fast.training.method import Method
from tougda_fast.training.network import Shape
from tougda_fast.training.settings import Settings
from tougda_fast.training.task import Task

DOMAIN_WEIGHT = 2 * 0.05  # the authors add the two domains' losses, which `domain_loss` averages
ENTROPY_WEIGHT = 0.01


class DualEncoder(torch.nn.Module):
    """The two branches share their weights, and so the first product with the features."""

    def __init__(self, features: int, s: Settings) -> None:
        super().__init__()
        self.out_channels, self.dropout = s.out_width or s.width, s.dropout
        widths = [features, *[s.width] * (s.layers - 1), self.out_channels]
        self.layers: Any = torch.nn.ModuleList(map(convolution, widths, widths[1:]))
        self.attention = torch.nn.Linear(self.out_channels, 1, bias=False)

    def forward(
        self, x: Features, graph: Graph, edge_weight: Tensor | None, _: object = None
    ) -> Tensor:
        h = x @ self.layers[0].weight
        local = self._branch(h, ops.normalized_adjacency(graph, edge_weight))
        return self.attend(local, self._branch(h, ppmi_adjacency(graph)))

    def attend(self, local: Tensor, distant: Tensor) -> Tensor:
        """The two, weighted by a softmax of their scores."""
        difference = local - distant
        return torch.addcmul(distant, self.attention(difference).sigmoid(), difference)

    def _branch(self, h: Tensor, matrix: ops.Adjacency) -> Tensor:
        dropout = self.dropout * self.training
        for layer, after in zip(self.layers, self.layers[1:], strict=False):
            h = ops.aggregate(h, matrix, bias=layer.bias, relu=True, dropout=dropout) @ after.weight
        return ops.aggregate(h, matrix, bias=self.layers[-1].bias)


def network(shape: Shape, s: Settings) -> Classifier:
    return Classifier(DualEncoder(shape.features, s), shape, s)


def plan(task: Task) -> Plan:
    net = task.new_network()
    discriminator = Perceptron(net.embedding_width, 40, 1, dropout=0.1)

    def domain(step: Step) -> Tensor:
        source, target = step.output(net, "source").embedding, step.output(net, "target").embedding
        return domain_loss(
            discriminator(reverse_gradient(torch.cat([source, target]))), len(source)
        )

    def doubt(step: Step) -> Tensor:
        return entropy(step.output(net, "target").logits).mean()

    terms = [
        task.source_term(net),
        Term("domain", domain, DOMAIN_WEIGHT, lambda progress: min(1.0, 20 * progress)),
        Term("entropy", doubt, ENTROPY_WEIGHT, lambda progress: progress),
    ]
    return adapt(task, net, terms, discriminator)


UDAGCN = Method(
    "udagcn",
    plan,
    ADAPTING | {"dropout": 0.1, "lr": 2e-4, "weight_decay": 0.001},
    network,
    kinds=("networks",),
    own_encoder=True,
)
