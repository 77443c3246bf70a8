"""Dense products between many rows and a few outputs, where BLAS is slow."""

from typing import Any

import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.ops import checks

_MOST_OUTPUTS = 16  # at 32 outputs of 13,000 rows by 128, BLAS is as fast
_LEAST_NARROWING = 4  # from width 32 to 16, it is faster
_LEAST_ELEMENTS = 2**16  # at 512 rows by 128, the Python around the kernel costs what it saves


class NarrowProduct(torch.autograd.Function):
    """`kernels.NarrowProduct`, on checked tensors."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, by_output: bool) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.rest = bias.shape[0], by_output
        return dispatch.narrow_product(kernels.NarrowProduct(x, weight, bias, by_output))[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        checks.refuse_second_derivative()
        x, weight = ctx.saved_tensors
        grad_x = torch.empty_like(x)
        call = kernels.NarrowProductBackward(grad.contiguous(), x, weight, grad_x, False, *ctx.rest)
        return grad_x, *dispatch.narrow_product_backward(call), None


def narrow_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear`, faster on the CPU where there are many rows and few outputs."""
    suits = (
        x.ndim == weight.ndim == 2
        and x.numel() >= _LEAST_ELEMENTS
        and 0 < weight.shape[0] <= min(_MOST_OUTPUTS, x.shape[1] // _LEAST_NARROWING)
        and x.shape[1] == weight.shape[1]
        and x.dtype == weight.dtype == torch.float32
        and x.is_cpu
        and not torch.is_autocast_enabled("cpu")
    )
    if not suits:
        return torch.nn.functional.linear(x, weight, bias)
    x, weight = checks.matrix("x", x), checks.matrix("weight", weight, None, x.device)
    checked = checks.vector("bias", bias, weight.shape[0], x.dtype, x.device)
    return NarrowProduct.apply(x, weight, checked, False)
