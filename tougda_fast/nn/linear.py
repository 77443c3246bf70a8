"""The dense map inside a layer, with the `state_dict` and initial distribution of PyG's."""

import torch
from torch import Tensor

from tougda_fast.ops.narrow import narrow_linear


class Linear(torch.nn.Linear):
    """x @ weight.T + bias. A layer that adds the bias in its own kernel leaves it out here."""

    glorot = False

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.glorot:
            torch.nn.init.xavier_uniform_(self.weight)

    def forward(self, x: Tensor, biased: bool = True) -> Tensor:
        return narrow_linear(x, self.weight, self.bias if biased else None)


class _LazyLinear(torch.nn.LazyLinear, Linear):
    cls_to_become = Linear

    def initialize_parameters(self, x: Tensor, *_: object) -> None:
        super().initialize_parameters(x)


def linear(in_channels: int, out_channels: int, bias: bool, glorot: bool = False) -> Linear:
    """With `in_channels` of -1, the first input decides it."""
    made = (
        Linear(in_channels, out_channels, bias)
        if in_channels > 0
        else _LazyLinear(out_channels, bias)
    )
    made.glorot = glorot
    return made
