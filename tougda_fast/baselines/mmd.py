"""The maximum mean discrepancy under five Gaussian kernels, with its gradient in closed form."""

from typing import Any

import torch
from torch import Tensor

_KERNELS = 5


class _Discrepancy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, shares: Tensor) -> Tensor:
        z = z - z.mean(0)
        squares = z.square().sum(1)
        widest = 4 * (2 * squares.sum() / (len(z) - 1)).clamp(min=1e-12)
        kernel = torch.addmm(squares, z, z.T, alpha=-2).add_(squares.unsqueeze(1))
        # Each kernel is the square of the one before. The floor keeps the last from underflowing.
        kernel = kernel.div_(-widest).clamp_(min=-5.4).exp_()
        slope, value = kernel.clone(), shares @ (kernel @ shares)
        for k in range(1, _KERNELS):
            kernel.square_()
            value += shares @ (kernel @ shares)
            slope.add_(kernel, alpha=2**k)
        pull = slope @ (shares.unsqueeze(1) * z) - (slope @ shares).unsqueeze(1) * z
        ctx.save_for_backward(pull * (4 / widest * shares).unsqueeze(1))
        return value

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad * ctx.saved_tensors[0], None


def mmd(source: Tensor, target: Tensor) -> Tensor:
    """mean k(s, s') + mean k(t, t') - 2 mean k(s, t), where k sums exp(-|a - b|^2 / width).

    The widths are 1/4, 1/2, 1, 2 and 4 times the mean squared distance, and are constants.
    """
    shares = [z.new_full((len(z),), sign / len(z)) for z, sign in ((source, 1), (target, -1))]
    return _Discrepancy.apply(torch.cat([source, target]), torch.cat(shares))
