"""GRADE-N (Wu, He and Ainsworth, 2023): aligns the subtrees of every depth at once."""

import torch
from torch import Tensor

from tougda_fast.baselines.losses import domain_loss
from tougda_fast.baselines.networks import LayerwiseGCN
from tougda_fast.baselines.plans import ADAPTING, adapt
from tougda_fast.objectives import reverse_gradient
from tougda_fast.training.loop import Plan, Term, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.network import Output
from tougda_fast.training.task import Task

WEIGHT = 0.01


class SubtreeDiscrepancy(torch.nn.Module):
    """The loss of a linear discriminator that sees each layer's output, and the logits."""

    def __init__(self, encoded_width: int, classes: int) -> None:
        super().__init__()
        self.layers = torch.nn.Linear(encoded_width, 1)
        self.logits = torch.nn.Linear(classes, 1, bias=False)

    def forward(self, out: Output) -> Tensor:
        # Reversed twice, the weights' gradient is as it was. That spares a pass over the layers.
        first, second, bias = map(
            reverse_gradient, (self.layers.weight[0], self.logits.weight[0], self.layers.bias)
        )
        scores = out.encoded @ first + out.logits @ second + bias
        return domain_loss(reverse_gradient(scores), out.num_source)


def plan(task: Task) -> Plan:
    network = task.new_network()
    discrepancy = SubtreeDiscrepancy(network.encoded_width, task.shape.classes)
    subtrees = Term(
        "subtrees", lambda step: discrepancy(step.output(network, "both")), WEIGHT, ramp
    )
    return adapt(task, network, [task.source_term(network, "both"), subtrees], discrepancy)


GRADE = Method(
    "grade",
    plan,
    ADAPTING | {"dropout": 0.0, "lr": 0.001, "weight_decay": 0.01},
    LayerwiseGCN,
    kinds=("networks",),
    samples=True,
    own_encoder=True,
)
