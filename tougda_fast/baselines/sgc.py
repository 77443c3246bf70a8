"""SGC (Wu et al., 2019): logistic regression on features smoothed over the graph."""

import torch

from tougda_fast.baselines.networks import Classifier, convolution
from tougda_fast.baselines.plans import SOURCE_ONLY, source_only
from tougda_fast.training.method import Method
from tougda_fast.training.network import Shape
from tougda_fast.training.settings import Settings


class SimpleConvolution(Classifier):
    """logits = A_hat^steps @ x @ W + b, with the narrow product taken first."""

    def __init__(self, shape: Shape, s: Settings) -> None:
        super().__init__(convolution(shape.features, shape.classes, steps=s.steps), shape, s)
        self.register_module("head", torch.nn.Identity())
        if self.encoded_width != shape.classes:  # several reductions, side by side
            self.head = torch.nn.Linear(self.encoded_width, shape.classes)


SGC = Method(
    "sgc",
    source_only,
    SOURCE_ONLY | {"layers": 1, "steps": 2, "lr": 0.2, "weight_decay": 5e-6, "epochs": 100},
    SimpleConvolution,
    samples=True,
    own_encoder=True,
)
