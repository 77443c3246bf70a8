"""The sparse product with its fused epilogue, which every kind of propagation comes down to."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..backends import dispatch, kernels
from ..errors import InputError
from ..graph import Csr
from . import checks
from .adjacency import Adjacency, draw_seed


class _Constants(NamedTuple):
    """What a product depends on that has no gradient."""

    csr: Csr | None
    seed: Tensor | None
    gain: float
    residual_gain: float
    relu: bool
    dropout: float
    mostly_zero: bool


def _multiply(
    h: Tensor,
    values: Tensor | None,
    diagonal: Tensor | None,
    residual: Tensor | None,
    bias: Tensor | None,
    c: _Constants,
) -> Tensor:
    indptr = indices = None
    if c.csr is None:
        residual = h  # the epilogue alone
    else:
        indptr, indices, _ = c.csr
    call = kernels.Aggregate(
        indptr, indices, None, values, diagonal, h, residual, bias, c.seed, None, *c[2:]
    )
    return dispatch.aggregate(call)[0]


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        h: Tensor,
        values: Tensor | None,
        diagonal: Tensor | None,
        residual: Tensor | None,
        bias: Tensor | None,
        constants: _Constants,
        transposed: Csr | None,
        transposed_values: Tensor | None,
    ) -> Tensor:
        out = _multiply(h, values, diagonal, residual, bias, constants)
        probe = h if values is not None and values.requires_grad else None
        ctx.save_for_backward(probe, values, diagonal, out if constants.relu else None)
        ctx.constants, ctx.transposed, ctx.transposed_values = (
            constants,
            transposed,
            transposed_values,
        )
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        checks.refuse_second_derivative()
        probe, values, diagonal, out = ctx.saved_tensors
        c, needs = ctx.constants, ctx.needs_input_grad
        grad = grad.contiguous()
        grad_h = grad_values = grad_diagonal = grad_residual = grad_bias = None
        masked = out is not None or c.seed is not None
        if masked or needs[4]:
            call = kernels.EpilogueBackward(grad, out, c.seed, c.dropout, needs[4])
            passed, column_sums = dispatch.epilogue_backward(call)
            grad, grad_bias = passed if masked else grad, column_sums if needs[4] else None
        if c.csr is None:
            grad_h = grad
        elif ctx.transposed is not None:
            indptr, indices, entry = ctx.transposed
            if ctx.transposed_values is not None:
                values, entry = ctx.transposed_values, None
            grad_h, dots, diagonal_dots = dispatch.aggregate(
                kernels.Aggregate(
                    indptr,
                    indices,
                    entry,
                    values,
                    diagonal,
                    grad,
                    probe=probe,
                    gain=c.gain,
                    skip_zeros=c.mostly_zero,
                )
            )
            if probe is not None:
                grad_values, grad_diagonal = dots, None if diagonal is None else diagonal_dots
        if needs[3]:
            grad_residual = grad if c.residual_gain == 1 else grad * c.residual_gain
        return grad_h, grad_values, grad_diagonal, grad_residual, grad_bias, None, None, None


def _dropout_seed(dropout: float, device: torch.device) -> Tensor | None:
    if not 0 <= dropout <= 1:
        raise InputError(f"dropout must be between 0 and 1, not {dropout}.")
    return draw_seed(device) if dropout else None


def _transposed_values(adjacency: Adjacency) -> Tensor | None:
    kept = adjacency.transposed_values
    if kept is None or adjacency.values is None or torch.compiler.is_compiling():
        return None
    if not kept:
        kept.append(adjacency.values[adjacency.graph.transposed.origin])
    return kept[0]


def aggregate(
    h: Tensor,
    adjacency: Adjacency,
    *,
    gain: float = 1.0,
    residual: Tensor | None = None,
    residual_gain: float = 1.0,
    bias: Tensor | None = None,
    relu: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """`dropout(relu(gain * adjacency @ h + residual_gain * residual + bias))`, in one pass.

    Args:
        h: `[senders, width]`.
        adjacency: from `gated_adjacency` or `normalized_adjacency`.
        residual: `[receivers, width]`.
        bias: `[width]`.
        dropout: the probability of zeroing an element. Pass 0 when evaluating.
    """
    graph, values, diagonal = adjacency[:3]
    device = graph.device
    h = checks.matrix("h", h, graph.num_src, device)
    values = checks.vector("The adjacency", values, graph.num_edges, h.dtype, device)
    if diagonal is not None:
        checks.check_graph(graph, square_for="A diagonal")
        diagonal = checks.vector("The diagonal", diagonal, graph.num_dst, h.dtype, device)
    bias = checks.vector("bias", bias, h.shape[1], h.dtype, device)
    if residual is not None:
        residual = checks.matrix("residual", residual, graph.num_dst, device).to(h.dtype)
        if residual.shape[1] != h.shape[1]:
            raise InputError(f"residual has width {residual.shape[1]}, but h has {h.shape[1]}.")
    seed = _dropout_seed(dropout, device)
    constants = _Constants(
        graph.csr, seed, gain, residual_gain, relu, dropout, adjacency.mostly_zero
    )
    if not torch.is_grad_enabled():
        return _multiply(h, values, diagonal, residual, bias, constants)
    transposed = transposed_values = None
    if h.requires_grad or (values is not None and values.requires_grad):
        transposed, transposed_values = graph.transposed, _transposed_values(adjacency)
    if residual is h:
        residual = h.view_as(h)  # torch.compile refuses one tensor in two places
    return _Aggregate.apply(
        h, values, diagonal, residual, bias, constants, transposed, transposed_values
    )


def activate(
    x: Tensor, *, bias: Tensor | None = None, relu: bool = False, dropout: float = 0.0
) -> Tensor:
    """`dropout(relu(x + bias))` in one pass: the epilogue of `aggregate`, after a dense layer."""
    x = checks.matrix("x", x)
    if bias is None and not relu and not dropout:
        return x
    bias = checks.vector("bias", bias, x.shape[1], x.dtype, x.device)
    constants = _Constants(None, _dropout_seed(dropout, x.device), 1.0, 1.0, relu, dropout, False)
    return _Aggregate.apply(x, None, None, None, bias, constants, None, None)
