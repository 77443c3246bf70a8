"""The feature term of the bound I^up(X; Z) in Eq. 8. The structure term is the layers' `kl`."""

import torch
from torch import Tensor

from tougda_fast.ops.narrow import narrow_linear


class GaussianBottleneck(torch.nn.Module):
    """Z ~ N(mean(x), diag(sigma^2)), with a learned linear mean and a learned, shared sigma."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.mean = torch.nn.Linear(in_channels, out_channels)
        self.log_sigma = torch.nn.Parameter(torch.full((out_channels,), -2.0))

    def forward(self, x: Tensor) -> Tensor:
        """The mean of Z."""
        return narrow_linear(x, self.mean.weight, self.mean.bias)

    def sample(self, mean: Tensor) -> Tensor:
        """A draw of Z in training, and its mean in evaluation."""
        if not self.training:
            return mean
        return torch.addcmul(mean, torch.randn_like(mean), self.log_sigma.exp())

    def kl(self, mean: Tensor) -> Tensor:
        """KL(Z || N(0, I)), averaged over samples and dimensions."""
        spread = ((2 * self.log_sigma).exp() - 2 * self.log_sigma).mean()
        flat = mean.reshape(-1)
        return (flat @ flat / len(flat) + spread - 1) / 2
