"""The dense product that follows ReLU and dropout, where three quarters of the input are zeros."""

from typing import Any

import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.ops import checks
from tougda_fast.ops.narrow import narrow_product

_MOST_WEIGHTS = 256 * 256  # beyond this they leave a core's cache, and BLAS wins


class _RectifiedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return dispatch.rectified_product(kernels.RectifiedProduct(x, weight))[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        checks.refuse_second_derivative()
        call = kernels.RectifiedProductBackward(grad.contiguous(), *ctx.saved_tensors)
        return dispatch.rectified_product_backward(call)


def rectified_product(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight`, for an `x` straight from ReLU and dropout.

    Where `x` is 0 its gradient may be given as 0, which is what those two make of it anyway.
    """
    x = checks.matrix("x", x)
    weight = checks.matrix("weight", weight, x.shape[1], x.device)
    inputs, width = weight.shape
    suits = inputs % 64 == 0 and width % 64 == 0 and inputs * width <= _MOST_WEIGHTS
    plain = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return (_RectifiedProduct.apply if suits and plain and x.is_cpu else narrow_product)(x, weight)
