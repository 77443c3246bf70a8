"""Message passing over a graph, gated and ungated."""

from typing import Any

from torch import Tensor

from ..errors import InputError
from ..graph import Graph
from . import checks
from .adjacency import Adjacency, GateMode, Norm, gated_adjacency, normalized_adjacency
from .product import activate, aggregate


def diffuse(
    h: Tensor,
    adjacency: Adjacency,
    steps: int = 1,
    teleport: float = 0.0,
    *,
    residual: Tensor | None = None,
    **epilogue: Any,
) -> Tensor:
    """Repeat `x = (1 - teleport) * adjacency @ x + teleport * h` from `x = h`.

    With a teleport this is personalised PageRank. `residual`, `bias`, `relu` and `dropout` follow
    the last step, as in `aggregate`.
    """
    if not isinstance(steps, int) or steps < 0:
        raise InputError(f"steps must be a whole number, 0 or more, not {steps!r}.")
    if steps != 1 or teleport:
        checks.check_graph(adjacency.graph, square_for="More than a plain step")
    if steps == 0:
        h = checks.matrix("h", h, adjacency.graph.num_src)
        return activate(h if residual is None else h + residual, **epilogue)
    mix: dict[str, Any] = (
        {"gain": 1 - teleport, "residual": h, "residual_gain": teleport} if teleport else {}
    )
    for _ in range(steps - 1):
        h = aggregate(h, adjacency, **mix)
    if residual is not None:
        if teleport:
            residual = residual.add(mix["residual"], alpha=teleport)
        mix = {"gain": 1 - teleport, "residual": residual}
    return aggregate(h, adjacency, **mix, **epilogue)


def gated_propagate(
    h: Tensor,
    graph: Graph,
    score_dst: Tensor,
    score_src: Tensor,
    edge_score: Tensor | None = None,
    edge_weight: Tensor | None = None,
    mode: GateMode = "hard",
    prior: float = 0.5,
    *,
    temperature: float = 0.05,
    steps: int = 1,
    teleport: float = 0.0,
    bias: Tensor | None = None,
    relu: bool = False,
    dropout: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """Propagate over a sampled subgraph (Eq. 3). For an edge e from j to i:

        alpha_e = sigmoid(score_dst[i] + score_src[j] + edge_score[e])
        w_e     = edge_weight[e] * m_e,  with m_e ~ Bernoulli(alpha_e)
        r_i     = (1 + sum of w_e into i) ** -0.5
        out_i   = r_i * (r_i * h_i + sum of w_e * r_j * h_j)

    Every node has an ungated self loop, which replaces any in the graph.

    Args:
        h: `[nodes, width]`.
        score_dst, score_src: `[nodes]`.
        edge_score, edge_weight: `[edges]`, in the order that the graph was built from.
        mode: "hard" draws m_e, with a straight-through gradient; "relaxed" draws a binary concrete
            sample at `temperature`; "mean" takes m_e = alpha_e.
        prior: the keep probability that `kl` measures against.
        steps, teleport: as in `diffuse`. All steps share one draw.
        bias, relu, dropout: applied to the result in that order, in the same pass.

    Returns:
        The result `[nodes, width]`, and the mean of KL(Bernoulli(alpha_e) || Bernoulli(prior)) over
        the edges that are not self loops (0 if there are none).
    """
    h = checks.matrix("h", h)
    adjacency, kl = gated_adjacency(
        graph, score_dst, score_src, edge_score, edge_weight,
        mode=mode, prior=prior, temperature=temperature, dtype=h.dtype,
    )  # fmt: skip
    return diffuse(h, adjacency, steps, teleport, bias=bias, relu=relu, dropout=dropout), kl


def propagate(
    h: Tensor,
    graph: Graph,
    edge_weight: Tensor | None = None,
    norm: Norm = "sym",
    self_loops: bool = True,
    steps: int = 1,
    *,
    teleport: float = 0.0,
    bias: Tensor | None = None,
    relu: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """Sum each node's incoming messages.

    Args:
        h: `[senders, width]`.
        edge_weight: `[edges]`, in the order that the graph was built from.
        norm: "sym" divides by the root of both ends' weighted in-degrees, as GCN does; "mean" by
            the receiver's number of edges; "none" by nothing.
        self_loops: as in PyG, give every node exactly one: its own last, or a new one of weight 1.
        steps, teleport: as in `diffuse`.
        bias, relu, dropout: applied to the result in that order, in the same pass.

    Returns:
        `[receivers, width]`.
    """
    h = checks.matrix("h", h)
    adjacency = normalized_adjacency(
        graph, edge_weight, norm=norm, loop_weight=float(self_loops), dtype=h.dtype
    )
    return diffuse(h, adjacency, steps, teleport, bias=bias, relu=relu, dropout=dropout)
