"""The discriminator D of Eq. 7."""

import torch
from torch import Tensor

from tougda_fast import ops


class Critic(torch.nn.Module):
    """The discriminator of Eq. 7: `D(z) = bound * tanh(MLP(z) / bound)`.

    Args:
        in_channels: the width of the embeddings.
        hidden_channels: the width of the MLP's hidden layer.
        bound: the largest score. Unbounded, the Donsker-Varadhan objective runs away wherever the
            domains do not overlap.
    """

    def __init__(self, in_channels: int, hidden_channels: int = 32, bound: float = 4.0) -> None:
        super().__init__()
        self.hidden = torch.nn.Linear(in_channels, hidden_channels)
        self.score = torch.nn.Linear(hidden_channels, 1)
        self.bound = bound

    def forward(self, z: Tensor) -> Tensor:
        """A score for each row of `z` `[samples, in_channels]`, in float32 at least."""
        score = self.score(ops.activate(self.hidden(z), relu=True)).squeeze(1)
        return self.bound * torch.tanh(
            score.to(torch.promote_types(score.dtype, torch.float32)) / self.bound
        )
