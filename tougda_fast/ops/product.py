"""The sparse product with its fused epilogue, which every kind of propagation comes down to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tougda_fast.backends import dispatch
from tougda_fast.backends.kernels import Aggregate, EpilogueBackward
from tougda_fast.errors import InputError
from tougda_fast.graph import Csr, Graph
from tougda_fast.ops import checks
from tougda_fast.ops.adjacency import Adjacency, draw_seed


class Product(NamedTuple):
    """Whatever has no gradient in a product with the matrix A of some values and a diagonal:

    x = h;  `steps` times, x = gain * A @ x + teleport * h
    out = dropout(relu(x + residual_gain * residual + bias))
    """

    csr: Csr | None  # None: no steps, so gain is 0 and teleport is 1
    transposed: Csr | None  # None: no gradient goes through A
    transposed_values: Tensor | None
    steps: int
    gain: float
    teleport: float
    residual_gain: float
    seed: Tensor | None
    relu: bool
    dropout: float
    mostly_zero: bool


def _step(
    p: Product, matrix: tuple[Any, ...], x: Tensor, restart: Tensor | None, probe: Tensor | None
) -> tuple[Tensor, ...]:
    """One step with no epilogue. `matrix` is the first five fields of `Aggregate`."""
    rest = x, restart, None, None, probe, p.gain, p.teleport, False, 0.0, p.mostly_zero
    return dispatch.aggregate(Aggregate._make(matrix + rest))


def multiply(
    p: Product,
    h: Tensor,
    values: Tensor | None,
    diagonal: Tensor | None,
    residual: Tensor | None,
    bias: Tensor | None,
    keep: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """The result and, with `keep`, the input of each step, which A's own gradient needs."""
    matrix = (None,) * 5 if p.csr is None else (p.csr.indptr, p.csr.indices, None, values, diagonal)
    x, restart, inputs = h, h if p.teleport else None, [h] if keep else []
    for _ in range(p.steps - 1):
        x = _step(p, matrix, x, restart, None)[0]
        if keep:
            inputs.append(x)
    residual_gain = p.residual_gain
    if residual is None:
        residual, residual_gain = restart, p.teleport
    elif restart is not None:  # the kernel adds one matrix
        residual = residual.add(restart, alpha=p.teleport / residual_gain)
    rest = x, residual, bias, p.seed, None, p.gain, residual_gain, p.relu, p.dropout, p.mostly_zero
    return dispatch.aggregate(Aggregate._make(matrix + rest))[0], inputs


def epilogue_backward(
    p: Product, grad: Tensor, out: Tensor | None, with_bias: bool
) -> tuple[Tensor, Tensor | None]:
    """The gradient before bias, ReLU and dropout, and the bias's. `out` is needed after ReLU."""
    checks.refuse_second_derivative()
    grad, masked = grad.contiguous(), p.relu or p.seed is not None
    if not masked and not with_bias:
        return grad, None
    call = EpilogueBackward(grad, out, p.seed, p.dropout, with_bias)
    passed, column_sums = dispatch.epilogue_backward(call)
    return passed if masked else grad, column_sums if with_bias else None


def steps_backward(
    p: Product,
    grad: Tensor,
    values: Tensor | None,
    diagonal: Tensor | None,
    inputs: Sequence[Tensor],
) -> tuple[Tensor, Any, Any]:
    """The gradient of `h`, in fresh memory; given `inputs`, the values' and diagonal's too."""
    assert p.transposed is not None
    indptr, indices, entry = p.transposed
    if values is None or p.transposed_values is not None:
        values, entry = p.transposed_values, None
    matrix, x = (indptr, indices, entry, values, diagonal), grad
    if not inputs:  # the steps are a polynomial in A: apply it to the transpose
        for _ in range(p.steps):
            x = _step(p, matrix, x, grad if p.teleport else None, None)[0]
        return x, None, None
    restarts = grad  # the sum of the gradients of the steps' results
    x, grad_values, grad_diagonal = _step(p, matrix, x, None, inputs[-1])
    for probe in reversed(inputs[:-1]):
        earlier, dots, diagonal_dots = _step(p, matrix, x, None, probe)
        grad_values, grad_diagonal = grad_values.add_(dots), grad_diagonal.add_(diagonal_dots)
        x, restarts = earlier, x.add_(restarts) if p.teleport else restarts
    return x.add_(restarts, alpha=p.teleport) if p.teleport else x, grad_values, grad_diagonal


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        h: Tensor,
        values: Tensor | None,
        diagonal: Tensor | None,
        residual: Tensor | None,
        bias: Tensor | None,
        p: Product,
        learned: bool,
    ) -> Tensor:
        out, inputs = multiply(p, h, values, diagonal, residual, bias, keep=learned)
        ctx.save_for_backward(out if p.relu else None, values, diagonal, *inputs)
        ctx.product = p
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (out, values, diagonal, *inputs), p = ctx.saved_tensors, ctx.product
        needs = ctx.needs_input_grad
        grad, grad_bias = epilogue_backward(p, grad, out, needs[4])
        grads: list[Tensor | None] = [grad, None, None, None]
        if p.transposed is not None:
            grads[:3] = steps_backward(p, grad, values, diagonal, inputs)
        if needs[3]:
            grads[3] = grad if p.residual_gain == 1 else grad * p.residual_gain
        return *[grads[k] if needs[k] else None for k in range(4)], grad_bias, None, None


def _dropout_seed(dropout: float, device: torch.device) -> Tensor | None:
    checks.check_dropout(dropout)
    return draw_seed(device) if dropout else None


def _check_adjacency(adjacency: Adjacency) -> None:
    if not isinstance(adjacency, Adjacency):
        raise InputError(
            f"adjacency must be an Adjacency, not {type(adjacency).__name__}: "
            "use normalized_adjacency."
        )


def check_repeatable(graph: Graph, steps: int, teleport: float) -> None:
    checks.check_steps(steps)
    checks.check_graph(graph, "More than a plain step" if steps != 1 or teleport else None)


def epilogue_terms(
    h: Tensor, rows: int, residual: Tensor | None, bias: Tensor | None, relu: bool, dropout: float
) -> tuple[Tensor | None, Tensor | None, tuple[Tensor | None, bool, float]]:
    """The residual and the bias, checked, then a `Product`'s seed, relu and dropout."""
    device = h.device
    if residual is not None:
        residual = checks.cast(checks.matrix("residual", residual, rows, device), h.dtype)
        if residual.shape[1] != h.shape[1]:
            raise InputError(f"residual has width {residual.shape[1]}, but h has {h.shape[1]}.")
        if residual is h:
            residual = checks.alias(h)
    bias = checks.vector("bias", bias, h.shape[1], h.dtype, device)
    return residual, bias, (_dropout_seed(dropout, device), bool(relu), float(dropout))


def _apply(
    h: Tensor,
    adjacency: Adjacency,
    steps: int,
    gains: tuple[float, float, float],
    *epilogue: Any,
) -> Tensor:
    graph, values, diagonal = adjacency._graph, adjacency._values, adjacency._diagonal
    device = graph.device
    h = checks.matrix("h", h, graph.num_src, device)
    values = checks.vector("The adjacency", values, graph.num_edges, h.dtype, device)
    if diagonal is not None:
        checks.check_graph(graph, square_for="A diagonal")
        diagonal = checks.vector("The diagonal", diagonal, graph.num_dst, h.dtype, device)
    residual, bias, last = epilogue_terms(h, graph.num_dst, *epilogue)
    learned = checks.needs_gradient(values, diagonal)
    transposed = transposed_values = None
    if learned or checks.needs_gradient(h):
        transposed, transposed_values = graph._transposed, adjacency._transposed_values(values)
    p = Product._make(
        (graph._csr, transposed, transposed_values, steps, *gains, *last, adjacency._mostly_zero)
    )
    if not torch.is_grad_enabled():
        return multiply(p, h, values, diagonal, residual, bias)[0]
    return _Multiply.apply(h, values, diagonal, residual, bias, p, learned)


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
        gain: the factor on the product.
        residual: `[receivers, width]`.
        residual_gain: the factor on `residual`.
        bias: `[width]`, added before ReLU.
        relu: apply ReLU to the result, in the same pass.
        dropout: the probability of then zeroing an element. Pass 0 when evaluating.

    Returns:
        `[receivers, width]`.
    """
    _check_adjacency(adjacency)
    gains = float(gain), 0.0, float(residual_gain)
    return _apply(h, adjacency, 1, gains, residual, bias, relu, dropout)


def diffuse(
    h: Tensor,
    adjacency: Adjacency,
    steps: int = 1,
    teleport: float = 0.0,
    *,
    residual: Tensor | None = None,
    bias: Tensor | None = None,
    relu: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """Repeat `x = (1 - teleport) * adjacency @ x + teleport * h`, starting from `x = h`.

    With a teleport this is personalised PageRank.

    Args:
        h: `[senders, width]`.
        adjacency: square, unless there is one step and no teleport.
        steps: the number of repeats, 0 or more.
        teleport: the fraction of `h` that each step mixes back in.
        residual: `[receivers, width]`, added after the last step.
        bias: `[width]`, added before ReLU.
        relu: apply ReLU to the result, in the same pass.
        dropout: the probability of then zeroing an element. Pass 0 when evaluating.

    Returns:
        `[receivers, width]`.
    """
    _check_adjacency(adjacency)
    check_repeatable(adjacency.graph, steps, teleport)
    if steps == 0:
        h = checks.matrix("h", h, adjacency.graph.num_src)
        return activate(h, residual=residual, bias=bias, relu=relu, dropout=dropout)
    gains = 1.0 - float(teleport), float(teleport), 1.0
    return _apply(h, adjacency, steps, gains, residual, bias, relu, dropout)


def activate(
    x: Tensor,
    *,
    residual: Tensor | None = None,
    bias: Tensor | None = None,
    relu: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """`dropout(relu(x + residual + bias))` in one pass, as after a dense layer.

    Args:
        x: `[rows, width]`.
        residual: `[rows, width]`.
        bias: `[width]`, added before ReLU.
        relu: apply ReLU to the result, in the same pass.
        dropout: the probability of then zeroing an element. Pass 0 when evaluating.

    Returns:
        `[rows, width]`.

    Examples:
        >>> activate(torch.tensor([[-3.0, 1.0]]), bias=torch.ones(2), relu=True).tolist()
        [[0.0, 2.0]]
    """
    x = checks.matrix("x", x)
    if residual is None and bias is None and not relu and not dropout:
        return x
    residual, bias, last = epilogue_terms(x, x.shape[0], residual, bias, relu, dropout)
    p = Product(None, None, None, 0, 0.0, 1.0, 1.0, *last, False)
    return _Multiply.apply(x, None, None, residual, bias, p, False)
