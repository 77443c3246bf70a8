"""The feature term of the bound I^up(X; Z) in Eq. 8. The structure term is the layers' `kl`."""

import torch
from torch import Tensor

from tougda_fast.ops.narrow import narrow_linear


class GaussianBottleneck(torch.nn.Module):
    """`Z ~ N(mean(x), diag(sigma^2))`, with a learned linear mean and one learned sigma a channel.

    Its `kl` is the feature term of the bottleneck in Eq. 8.

    Args:
        in_channels: the width of `x`.
        out_channels: the width of Z.

    Examples:
        >>> bottleneck = GaussianBottleneck(8, 2)
        >>> mean = bottleneck(torch.randn(5, 8))
        >>> bottleneck.sample(mean).shape, bottleneck.kl(mean).shape
        (torch.Size([5, 2]), torch.Size([]))
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.mean = torch.nn.Linear(in_channels, out_channels)
        self.log_sigma = torch.nn.Parameter(torch.full((out_channels,), -2.0))

    def forward(self, x: Tensor) -> Tensor:
        """The mean of Z, `[samples, out_channels]`, for `x` of shape `[samples, in_channels]`."""
        return narrow_linear(x, self.mean.weight, self.mean.bias)

    def sample(self, mean: Tensor) -> Tensor:
        """A draw of Z around `mean` `[samples, out_channels]`. In evaluation, `mean` itself."""
        if not self.training:
            return mean
        return torch.addcmul(mean, torch.randn_like(mean), self.log_sigma.exp())

    def kl(self, mean: Tensor) -> Tensor:
        """KL(Z || N(0, I)) for `mean` `[samples, out_channels]`, averaged over both dimensions."""
        spread = ((2 * self.log_sigma).exp() - 2 * self.log_sigma).mean()
        flat = mean.reshape(-1)
        return (flat @ flat / len(flat) + spread - 1) / 2
