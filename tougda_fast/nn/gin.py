"""The graph isomorphism layer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.nn.connectivity import Edges
from tougda_fast.nn.propagating import Features, Propagating, Size, pair, reset


class GINConv(Propagating):
    """The graph isomorphism layer. A drop-in for PyG's `GINConv`, on bipartite graphs too.

    From "How Powerful are Graph Neural Networks?" (Xu et al., 2019):

        out_i = nn((1 + eps) * x_i + sum of x_j over the edges from j to i)

    Args:
        nn: a model from `[nodes, in_channels]` to `[nodes, out_channels]`, usually an MLP.
        eps: the first value of eps.
        train_eps: whether to learn eps.
        **kwargs: `aggr`, `flow` and `node_dim`, as in PyG.

    Examples:
        >>> x, edge_index = torch.tensor([[1.0], [10.0]]), torch.tensor([[0], [1]])
        >>> GINConv(torch.nn.Identity())(x, edge_index).tolist()
        [[1.0], [11.0]]
    """

    eps: Tensor

    def __init__(
        self,
        nn: Callable[[Tensor], Tensor],
        eps: float = 0.0,
        train_eps: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.nn, self.initial_eps = nn, eps
        if train_eps:
            self.eps = torch.nn.Parameter(torch.empty(1))
        else:
            self.register_buffer("eps", torch.empty(1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Reset `nn`, and give eps its first value."""
        reset(self.nn)
        torch.nn.init.constant_(self.eps, self.initial_eps)

    def forward(self, x: Features, edge_index: Edges, size: Size = None) -> Tensor:
        """Sum over each node's neighbours, and apply `nn`.

        Args:
            x: `[nodes, in_channels]`, or a pair with the senders' and the receivers' features.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            size: the numbers of (senders, receivers), if `x` does not show both.

        Returns:
            `[receivers, out_channels]`.
        """
        _, own = sides = pair(x)
        sent, adjacency = self._bipartite(sides, edge_index, size)
        # On the diagonal, x_i costs no pass of its own; but eps then needs the backward product.
        if own is sent and (sent.requires_grad or not self.eps.requires_grad):
            diagonal = (1 + self.eps).expand(adjacency.graph.num_dst)
            adjacency, own = adjacency._with_diagonal(diagonal), None
        out = self._flattened(ops.aggregate, sent, adjacency)
        return self.nn(out if own is None else torch.addcmul(out, own, 1 + self.eps))
