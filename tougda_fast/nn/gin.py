"""The graph isomorphism layer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.nn.propagating import Features, Propagating, Size, pair, reset


class GINConv(Propagating):
    """out_i = nn((1 + eps) * x_i + sum of x_j) (Xu et al., 2019).

    A drop-in for PyG's `GINConv`, on bipartite graphs too.
    """

    eps: Tensor

    def __init__(
        self, nn: Callable[[Tensor], Any], eps: float = 0.0, train_eps: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.nn, self.initial_eps = nn, eps
        if train_eps:
            self.eps = torch.nn.Parameter(torch.empty(1))
        else:
            self.register_buffer("eps", torch.empty(1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset(self.nn)
        torch.nn.init.constant_(self.eps, self.initial_eps)

    def forward(self, x: Features, edge_index: Any, size: Size = None) -> Any:
        _, own = sides = pair(x)
        sent, adjacency = self._bipartite(sides, edge_index, size)
        # On the diagonal, x_i costs no pass of its own; but eps then needs the backward product.
        if own is sent and (sent.requires_grad or not self.eps.requires_grad):
            diagonal = (1 + self.eps).expand(adjacency.graph.num_dst)
            adjacency, own = adjacency._with_diagonal(diagonal), None
        out = self._flattened(ops.aggregate, sent, adjacency)
        return self.nn(out if own is None else torch.addcmul(out, own, 1 + self.eps))
