"""The gated layer of Eq. 3."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from tougda_fast import ops
from tougda_fast.errors import InputError
from tougda_fast.graph import Graph
from tougda_fast.nn.bottleneck import report_bottleneck
from tougda_fast.nn.connectivity import Edges, as_graph
from tougda_fast.ops import SparseFeatures, checks
from tougda_fast.ops.adjacency import GateMode, Norm, check_gates
from tougda_fast.ops.narrow import narrow_product
from tougda_fast.ops.rectified import rectified_product


class GIBConv(torch.nn.Module):
    """TO-UGDA's graph information bottleneck layer, which convolves over sampled edges (Eq. 3).

    For the edges e from j to i:

        h     = x @ weight
        m_e   ~ Bernoulli(alpha_e),  alpha_e = sigmoid(<a_dst, h_i> + <a_src, h_j> + b)
        r_i   = (1 + sum of m_e into i) ** -0.5
        out_i = r_i * (r_i * h_i + sum of m_e * r_j * h_j) + bias

    In evaluation m_e = alpha_e. The layer's `kl`, the mean KL divergence of its gates from `prior`,
    goes to `collect_bottleneck`.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the result.
        bias: whether to learn a bias.
        mode: the gates in training: "hard", "relaxed" or "mean", as in `ops.gated_propagate`.
        prior: the keep probability that the gates start around, and that `kl` measures against.
        temperature: of the "relaxed" draws.
        norm: "sym" as above; "mean" divides by the number of edges and the loop; "none" by nothing.
        steps: how often to propagate over one draw, as in `ops.diffuse`.
        teleport: the fraction of h that each step mixes back in.
        root_weight: add a learned linear map of the node's own input.
        edge_dim: the width of `edge_attr`, a learned linear map of which joins the gate's logit.
        pair_dim: the width of a learned dot product of the two ends, which joins it too.
        relu: apply ReLU to the result, in the same pass.
        dropout: the probability of then zeroing an element, in training.
        gated: if false, every gate is 1 and `kl` is 0.

    Examples:
        >>> x, edge_index = torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
        >>> conv = GIBConv(4, 8)
        >>> out, kl = conv(x, edge_index, return_kl=True)
        >>> out.shape, conv.keep_probability(x, edge_index).shape
        (torch.Size([3, 8]), torch.Size([2]))
    """

    after_dropout = False  # set by an encoder that feeds this layer from ReLU and heavy dropout

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bias: bool = True,
        *,
        mode: GateMode = "hard",
        prior: float = 0.5,
        temperature: float = 0.05,
        norm: Norm = "sym",
        steps: int = 1,
        teleport: float = 0.0,
        root_weight: bool = False,
        edge_dim: int | None = None,
        pair_dim: int = 0,
        relu: bool = False,
        dropout: float = 0.0,
        gated: bool = True,
    ) -> None:
        super().__init__()
        check_gates(mode, prior, temperature, norm)
        checks.check_steps(steps)
        checks.check_dropout(dropout)
        if min(in_channels, out_channels) < 1 or min(edge_dim or 0, pair_dim) < 0:
            raise InputError(
                "in_channels and out_channels must be positive, and edge_dim and pair_dim not "
                f"negative, but they are {in_channels}, {out_channels}, {edge_dim} and {pair_dim}."
            )
        self.in_channels, self.out_channels, self.gated = in_channels, out_channels, gated
        self.mode, self.prior, self.temperature, self.norm = mode, prior, temperature, norm
        self.steps, self.teleport, self.relu, self.dropout = steps, teleport, relu, dropout

        def parameter(wanted: object, *shape: Any) -> Parameter | None:
            return Parameter(torch.empty(shape)) if wanted else None

        # [in, out], the layout in which the sparse product reads them.
        self.weight = Parameter(torch.empty(in_channels, out_channels))
        self.root = parameter(root_weight, in_channels, out_channels)
        self.bias = parameter(bias, out_channels)
        self.score_weight = parameter(gated, 2, out_channels)  # a_dst, a_src
        self.score_bias = parameter(gated, 1)
        self.attr_weight = parameter(gated and edge_dim, edge_dim)
        self.pair_weight = parameter(gated and pair_dim, out_channels, pair_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot weights, and gates that start around the prior."""
        for matrix in (self.weight, self.root, self.score_weight, self.pair_weight):
            if matrix is not None:
                torch.nn.init.xavier_uniform_(matrix)
        for vector in (self.bias, self.attr_weight):
            if vector is not None:
                torch.nn.init.zeros_(vector)
        if self.score_bias is not None:
            torch.nn.init.constant_(self.score_bias, math.log(self.prior / (1 - self.prior)))

    def forward(
        self,
        x: Tensor | SparseFeatures,
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        *,
        return_kl: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Draw the gates, and convolve the features.

        Args:
            x: `[nodes, in_channels]`, dense or `SparseFeatures`.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            edge_weight: `[edges]`. By default, all 1.
            edge_attr: `[edges, edge_dim]`, if there is an `edge_dim`.
            return_kl: return `kl` in place of reporting it to a collector.

        Returns:
            `[nodes, out_channels]`, or with `return_kl` the pair `(out, kl)`.
        """
        h, graph, edge_weight = self._prepare(x, edge_index, edge_weight)
        options: dict[str, Any] = {
            "steps": self.steps,
            "teleport": self.teleport,
            "residual": None if self.root is None else self._times(x, self.root),
            "bias": self.bias,
            "relu": self.relu,
            "dropout": self.dropout if self.training else 0.0,
        }
        if self.gated:
            out, kl = ops.gated_propagate(
                h, graph, self._node_scores(), None, self._edge_score(h, graph, edge_attr),
                edge_weight, self.mode if self.training else "mean", self.prior,
                temperature=self.temperature, norm=self.norm, **options,
            )  # fmt: skip
        else:
            adjacency = ops.normalized_adjacency(graph, edge_weight, norm=self.norm, dtype=h.dtype)
            out = ops.diffuse(h, adjacency, **options)
            kl = h.new_zeros((), dtype=checks.real_dtype(h.dtype))
        if return_kl:
            return out, kl
        report_bottleneck(kl)
        return out

    def keep_probability(
        self, x: Tensor | SparseFeatures, edge_index: Edges, edge_attr: Tensor | None = None
    ) -> Tensor:
        """How likely the layer is to keep each edge: alpha_e.

        Args:
            x: `[nodes, in_channels]`, dense or `SparseFeatures`.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            edge_attr: `[edges, edge_dim]`, if the layer has an `edge_dim`.

        Returns:
            `[edges]`, in the order given. A self loop is never dropped, so it has 1.
        """
        h, graph, _ = self._prepare(x, edge_index, None)
        return self.alphas(h, graph, edge_attr)

    def alphas(self, h: Tensor, graph: Graph, edge_attr: Tensor | None = None) -> Tensor:
        """`keep_probability` `[edges]`, from `h = x @ weight` of shape `[nodes, out_channels]`."""
        if not self.gated:
            return h.new_ones(graph.num_edges)
        senders, receivers = graph.edge_index
        return self.gate_logits(h, graph, edge_attr).sigmoid().masked_fill(senders == receivers, 1)

    def gate_logits(self, h: Tensor, graph: Graph, edge_attr: Tensor | None = None) -> Tensor:
        """The logits `[edges]` of a gated layer's alpha_e, from `h = x @ weight`."""
        score_dst, score_src = self._node_scores().of(h)
        edge_score = self._edge_score(h, graph, edge_attr)
        senders, receivers = graph.edge_index
        logit = score_dst[receivers] + score_src[senders]
        return logit if edge_score is None else logit + edge_score

    def _prepare(
        self, x: Tensor | SparseFeatures, edge_index: Edges, edge_weight: Tensor | None
    ) -> tuple[Tensor, Graph, Tensor | None]:
        shape: Any = getattr(x, "shape", ())
        if len(shape) != 2 or shape[1] != self.in_channels:
            raise InputError(f"x must have shape [nodes, {self.in_channels}], not {list(shape)}.")
        return self._times(x, self.weight), *as_graph(edge_index, shape[0], shape[0], edge_weight)

    def _times(self, x: Tensor | SparseFeatures, weight: Tensor) -> Tensor:
        if self.after_dropout and self.training and isinstance(x, Tensor):
            return rectified_product(x, weight)
        return narrow_product(x, weight)

    def _node_scores(self) -> ops.LinearScores:
        return ops.LinearScores._make((self.score_weight, self.score_bias))

    def _edge_score(self, h: Tensor, graph: Graph, edge_attr: Tensor | None) -> Tensor | None:
        edge_score = None
        if self.attr_weight is not None:
            shape = [graph.num_edges, len(self.attr_weight)]
            if edge_attr is None or list(edge_attr.shape) != shape:
                given = edge_attr if edge_attr is None else list(edge_attr.shape)
                raise InputError(f"edge_attr must have shape {shape}, not {given}.")
            edge_score = edge_attr @ self.attr_weight
        elif edge_attr is not None:
            raise InputError("This layer takes no edge_attr: build it with edge_dim.")
        if self.pair_weight is not None:
            ends = h @ self.pair_weight
            likeness = ops.edge_dot(ends, ends, graph) * ends.shape[1] ** -0.5
            edge_score = likeness if edge_score is None else edge_score + likeness
        return edge_score

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"
