"""Eq. 3 as one autograd function: scores, gates, products and epilogue."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.errors import InputError
from tougda_fast.graph import Graph, SampledGraph
from tougda_fast.ops import checks, product
from tougda_fast.ops.adjacency import (
    GateMode,
    Norm,
    Settings,
    edge_terms,
    gate_settings,
    gated_adjacency,
    node_scores,
    weigh_backward,
)
from tougda_fast.ops.narrow import NarrowProduct


class LinearScores(NamedTuple):
    """Node scores that are a linear map of `h`, which `gated_propagate` computes in its own pass.

        score_dst = h @ weight[0] + bias
        score_src = h @ weight[1]

    Attributes:
        weight: `[2, width]`.
        bias: `[1]`.
    """

    weight: Tensor  # [2, width]
    bias: Tensor  # [1]

    def of(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """`score_dst` and `score_src`, `[nodes]` each, for `h` of shape `[nodes, width]`."""
        h = checks.matrix("h", h)
        return _apart(NarrowProduct.apply(h, *self.checked(h), True))

    def checked(self, h: Tensor) -> tuple[Any, Any]:
        """The weight and the bias in the dtype of `h`. A wrong shape raises `InputError`."""
        weight = checks.matrix("The scores' weight", self.weight, 2, h.device)
        if weight.shape[1] != h.shape[1]:
            raise InputError(f"The scores take width {weight.shape[1]}, but h has {h.shape[1]}.")
        bias: Any = checks.vector("The scores' bias", self.bias, 1, h.dtype, h.device)
        return checks.cast(weight, h.dtype), checks.cast(bias, h.dtype)


def _apart(both: Tensor) -> Any:
    """Scores `[2, nodes]` as the two vectors that the gates read."""
    return checks.cast(both, kernels.real_dtype(both.dtype)).unbind()


class _GatedPropagate(torch.autograd.Function):
    """`first` and `second` are the node scores or, if `first` is a matrix, a `LinearScores`."""

    @staticmethod
    def forward(
        ctx: Any,
        h: Tensor,
        first: Tensor,
        second: Tensor,
        edge_score: Tensor | None,
        edge_weight: Tensor | None,
        residual: Tensor | None,
        bias: Tensor | None,
        p: product.Product,
        settings: Settings,
    ) -> tuple[Tensor, Tensor]:
        assert p.csr is not None
        linear, scores = first.ndim == 2, (first, second)
        if linear:
            scores = _apart(*dispatch.narrow_product(kernels.NarrowProduct(h, *scores, True)))
        terms = *scores, edge_score, edge_weight
        values, diagonal, scale, kl, counts = dispatch.weigh(
            kernels.Weigh._make((*p.csr, *terms, *settings))
        )
        keep = p.transposed is not None
        out, inputs = product.multiply(p, h, values, diagonal, residual, bias, keep)
        weighed = values, diagonal, scale, counts
        ctx.save_for_backward(
            out if p.relu else None, first if linear else None, *terms, *weighed, *inputs
        )
        ctx.product, ctx.settings = p, settings
        return out, kl

    @staticmethod
    def backward(ctx: Any, grad: Tensor, grad_kl: Tensor) -> tuple[Tensor | None, ...]:
        saved, p, needs = ctx.saved_tensors, ctx.product, ctx.needs_input_grad
        (out, score_weight), terms, weighed, inputs = saved[:2], saved[2:6], saved[6:10], saved[10:]
        grad, grad_bias = product.epilogue_backward(p, grad, out, needs[6])
        grad_h, *upstream = product.steps_backward(p, grad, weighed[0], weighed[1], inputs)
        forward = kernels.Weigh._make((*p.csr, *terms, *ctx.settings))
        grads: list[Any] = weigh_backward(forward, p.transposed, weighed, *upstream, grad_kl)
        if score_weight is not None:
            # Adding in place spares a nodes-by-width tensor, and two passes over it.
            both = checks.cast(torch.stack(grads[:2]), grad_h.dtype)
            call = kernels.NarrowProductBackward(
                both, inputs[0], score_weight, grad_h, True, 1, True
            )
            grads[:2] = dispatch.narrow_product_backward(call)
        return grad_h, *grads, grad if needs[5] else None, grad_bias, None, None


def gated_propagate(
    h: Tensor,
    graph: Graph,
    score_dst: Tensor | LinearScores,
    score_src: Tensor | None = None,
    edge_score: Tensor | None = None,
    edge_weight: Tensor | None = None,
    mode: GateMode = "hard",
    prior: float = 0.5,
    *,
    temperature: float = 0.05,
    norm: Norm = "sym",
    steps: int = 1,
    teleport: float = 0.0,
    residual: Tensor | None = None,
    bias: Tensor | None = None,
    relu: bool = False,
    dropout: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """Propagate over a sampled subgraph (Eq. 3).

    For an edge e from j to i:

        alpha_e = sigmoid(score_dst[i] + score_src[j] + edge_score[e])
        w_e     = edge_weight[e] * m_e,  with m_e ~ Bernoulli(alpha_e)
        r_i     = (1 + sum of w_e into i) ** -0.5
        out_i   = r_i * (r_i * h_i + sum of w_e * r_j * h_j)

    Every node has an ungated self loop, which replaces any in the graph.

    Args:
        h: `[nodes, width]`.
        graph: a square graph.
        score_dst: `[nodes]`, or a `LinearScores` in place of both scores.
        score_src: `[nodes]`.
        edge_score: `[edges]`, in the order that the graph was built from.
        edge_weight: `[edges]`, in the same order.
        mode: "hard" draws m_e, with a straight-through gradient; "relaxed" draws a binary concrete
            sample; "mean" takes m_e = alpha_e.
        prior: the keep probability that `kl` measures against.
        temperature: of the "relaxed" draws.
        norm: "sym" as above; "mean" divides by the number of edges, kept or not, and the loop;
            "none" by nothing.
        steps: how often to propagate, as in `diffuse`. All steps use one draw.
        teleport: the fraction of `h` that each step mixes back in.
        residual: `[nodes, width]`, added to the result.
        bias: `[width]`, added before ReLU.
        relu: apply ReLU to the result, in the same pass.
        dropout: the probability of then zeroing an element. Pass 0 when evaluating.

    Returns:
        out: `[nodes, width]`.
        kl: the mean of KL(Bernoulli(alpha_e) || Bernoulli(prior)) over the edges that are not self
            loops, or 0 if there are none.

    Examples:
        >>> graph = Graph.from_edge_index(torch.tensor([[0], [1]]))
        >>> score = torch.zeros(2)  # so the edge is kept with probability 0.5
        >>> out, kl = gated_propagate(torch.eye(2), graph, score, score, mode="mean", norm="none")
        >>> out.tolist()
        [[1.0, 0.0], [0.5, 1.0]]
    """
    product.check_repeatable(graph, steps, teleport)
    h = checks.matrix("h", h, graph.num_src, graph.device)
    linear = isinstance(score_dst, LinearScores)
    scores: tuple[Any, Any]
    if isinstance(score_dst, LinearScores) and score_src is None:
        scores = score_dst.checked(h)
    else:
        checks.check_graph(graph, square_for="Gating")
        scores = node_scores(graph, score_dst, score_src, h.dtype)
    if steps == 0 or isinstance(graph, SampledGraph):  # neither fits the fused function
        dst, src = LinearScores._make(scores).of(h) if linear else scores
        adjacency, kl = gated_adjacency(
            graph, dst, src, edge_score, edge_weight,
            mode=mode, prior=prior, temperature=temperature, norm=norm, dtype=h.dtype,
        )  # fmt: skip
        epilogue: Any = {"residual": residual, "bias": bias, "relu": relu, "dropout": dropout}
        return product.diffuse(h, adjacency, steps, teleport, **epilogue), kl
    settings = gate_settings(graph, mode, prior, temperature, norm, h.dtype)
    residual, bias, last = product.epilogue_terms(h, graph.num_dst, residual, bias, relu, dropout)
    tensors = h, *scores, *edge_terms(graph, edge_score, edge_weight, h.dtype), residual, bias
    transposed = graph._transposed if checks.needs_gradient(*tensors) else None
    gains = 1.0 - float(teleport), float(teleport), 1.0
    p = product.Product(graph._csr, transposed, None, steps, *gains, *last, mode == "hard")
    return _GatedPropagate.apply(*tensors, p, settings)
