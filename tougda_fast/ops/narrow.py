"""Dense products between many rows and a small weight matrix, where BLAS is slow."""

from typing import Any

import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.backends.choice import on_amd
from tougda_fast.ops import checks

_FEW_OUTPUTS = 16  # up to here the kernel takes dot products, and past it register tiles
_LEAST_NARROWING = 4  # from width 32 to 16, BLAS is faster than dot products
_LEAST_ELEMENTS = 2**16  # at 512 rows by 128, the Python around the kernel costs what it saves
_LEAST_TILED_ROWS = 2048  # at 600 rows, tiles are level with BLAS
_MOST_TILED_WEIGHTS = 512 * 512  # where they are 1.1 times as fast, from 2.6 times at 7 by 128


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
        wanted = ctx.needs_input_grad[0]
        grad_x = torch.empty_like(x) if wanted else x.new_empty(0)
        call = kernels.NarrowProductBackward(grad.contiguous(), x, weight, grad_x, False, *ctx.rest)
        return grad_x if wanted else None, *dispatch.narrow_product_backward(call), None


def _suits(x: Any, weight: Tensor, outputs_at: int) -> bool:
    """Whether the kernel can take this product, and is faster at it than BLAS."""
    if torch.compiler.is_compiling():  # a test of the size would compile each side of it anew
        return False
    if not isinstance(x, Tensor) or x.numel() < _LEAST_ELEMENTS or not x.ndim == weight.ndim == 2:
        return False
    (rows, width), outputs = x.shape, weight.shape[outputs_at]
    if not (
        x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and width == weight.shape[1 - outputs_at]
        and dispatch.can_run_directly(x)
        and dispatch.can_run_directly(weight)
        and (weight.requires_grad or not checks.needs_gradient(x))  # it works out both gradients
        and not torch.is_autocast_enabled("cpu")
    ):
        return False
    if outputs <= _FEW_OUTPUTS:
        return 0 < outputs <= width // _LEAST_NARROWING
    return rows >= _LEAST_TILED_ROWS and weight.numel() <= _MOST_TILED_WEIGHTS and on_amd()


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    x, weight = x.contiguous(), checks.matrix("weight", weight, None, x.device)
    bias = checks.vector("bias", bias, weight.shape[0], x.dtype, x.device)
    return NarrowProduct.apply(x, weight, x.new_empty(0) if bias is None else bias, False)


def narrow_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, by the kernel where that is faster."""
    if _suits(x, weight, 0):
        return _product(x, weight, bias)
    return torch.nn.functional.linear(x, weight, bias)


def narrow_product(x: Any, weight: Tensor) -> Tensor:
    """`x @ weight`, by the kernel where that is faster. `x` may be `SparseFeatures`."""
    return _product(x, weight.T, None) if _suits(x, weight, 1) else x @ weight
