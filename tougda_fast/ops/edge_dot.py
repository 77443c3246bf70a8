"""A dot product for each edge, with no edges-by-width tensor."""

from typing import Any

import torch
from torch import Tensor

from tougda_fast.backends import dispatch
from tougda_fast.backends.kernels import Aggregate
from tougda_fast.errors import InputError
from tougda_fast.graph import Csr, Graph
from tougda_fast.ops import checks


def _dots(x_dst: Tensor, x_src: Tensor, csr: Csr) -> Tensor:
    return dispatch.aggregate(Aggregate(*csr, None, None, x_src, probe=x_dst))[1]


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x_dst: Tensor, x_src: Tensor, csr: Csr, transposed: Csr) -> Tensor:
        ctx.save_for_backward(x_dst, x_src)
        ctx.structure = csr, transposed
        return _dots(x_dst, x_src, csr)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        checks.refuse_second_derivative()
        x_dst, x_src = ctx.saved_tensors
        (indptr, indices, origin), (t_indptr, t_indices, entry) = ctx.structure
        values = grad.contiguous() if origin is None else grad.index_select(0, origin)
        grad_dst = grad_src = None
        if ctx.needs_input_grad[0]:
            grad_dst = dispatch.aggregate(Aggregate(indptr, indices, None, values, None, x_src))[0]
        if ctx.needs_input_grad[1]:
            grad_src = dispatch.aggregate(
                Aggregate(t_indptr, t_indices, entry, values, None, x_dst)
            )[0]
        return grad_dst, grad_src, None, None


def edge_dot(x_dst: Tensor, x_src: Tensor, graph: Graph) -> Tensor:
    """`<x_dst[i], x_src[j]>` for each edge from j to i.

    Args:
        x_dst: `[receivers, width]`.
        x_src: `[senders, width]`.
        graph: the edges.

    Returns:
        `[edges]`, in the order that the graph was built from. Half precision gives float32.

    Examples:
        >>> x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> edge_dot(x, x, Graph.from_edge_index(torch.tensor([[0, 0], [1, 0]]))).tolist()
        [11.0, 5.0]
    """
    checks.check_graph(graph)
    x_dst = checks.matrix("x_dst", x_dst, graph.num_dst, graph.device)
    x_src = checks.matrix("x_src", x_src, graph.num_src, graph.device)
    if x_dst.shape[1] != x_src.shape[1] or x_dst.dtype != x_src.dtype:
        raise InputError(
            f"x_dst and x_src need one width and dtype, but have {x_dst.shape[1]} columns of "
            f"{x_dst.dtype} and {x_src.shape[1]} of {x_src.dtype}."
        )
    if not checks.needs_gradient(x_dst, x_src):
        return _dots(x_dst, x_src, graph._csr)
    if x_src is x_dst:
        x_src = checks.alias(x_src)
    return _EdgeDot.apply(x_dst, x_src, graph._csr, graph._transposed)
