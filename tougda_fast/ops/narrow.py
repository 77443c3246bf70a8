"""Dense products between many rows and a few columns, where BLAS leaves threads idle."""

from typing import Any

import torch
from torch import Tensor

_PARTS = 8
_LEAST_ROWS = 4096  # below this, the extra calls cost more than they save


def _splits(x: Tensor) -> bool:
    return not torch.compiler.is_compiling() and x.is_cpu and x.shape[0] >= _LEAST_ROWS


def over_rows(few: Tensor, x: Tensor) -> Tensor:
    """`few @ x`, for `[few, rows]` and `[rows, width]`.

    MKL runs this on one thread. As a batch of parts it took half the time on two.
    """
    if not _splits(x):
        return few.mm(x)
    even = len(x) - len(x) % _PARTS
    parts = few[:, :even].unflatten(1, (_PARTS, -1)).transpose(0, 1)
    total = parts.bmm(x[:even].unflatten(0, (_PARTS, -1))).sum(0)
    return total.addmm_(few[:, even:], x[even:])


class _NarrowLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.nn.functional.linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        return grad.mm(weight), over_rows(grad.T, x), grad.sum(0)


def narrow_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear`, for a few outputs."""
    plain = x.ndim == 2 and _splits(x) and not torch.is_autocast_enabled("cpu")
    return (_NarrowLinear.apply if plain else torch.nn.functional.linear)(x, weight, bias)
