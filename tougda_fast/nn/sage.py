"""GraphSAGE."""

from typing import Any

import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.nn.connectivity import Edges
from tougda_fast.nn.linear import linear
from tougda_fast.nn.propagating import Features, Propagating, Size, pair, reset


class SAGEConv(Propagating):
    """GraphSAGE. A drop-in for PyG's `SAGEConv`, on bipartite graphs too.

    From "Inductive Representation Learning on Large Graphs" (Hamilton et al., 2017):

        out_i = W_l @ (mean of x_j over the edges from j to i) + bias + W_r @ x_i

    Args:
        in_channels: the width of the input, or those of (senders, receivers), or -1 to take it from
            the first call.
        out_channels: the width of the result.
        aggr: "mean", or "sum" or "add" for a sum in its place.
        normalize: scale each row of the result to length 1.
        root_weight: whether to add `W_r @ x_i`.
        project: pass the senders' features through a linear layer and ReLU first.
        bias: whether to learn a bias.
        **kwargs: `flow` and `node_dim`, as in PyG.

    Examples:
        >>> x, edge_index = torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
        >>> SAGEConv(4, 8)(x, edge_index).shape
        torch.Size([3, 8])
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        aggr: str | torch.nn.Module = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(aggr, **kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.normalize, self.root_weight, self.project = normalize, root_weight, project
        sent, own = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        if project:
            if sent <= 0:
                raise InputError("project=True needs in_channels: it cannot wait for the input.")
            self.lin = linear(sent, sent, bias=True)
        self.lin_l = linear(sent, out_channels, bias)
        if root_weight:
            self.lin_r = linear(own, out_channels, bias=False)

    def reset_parameters(self) -> None:
        """Draw the weights afresh."""
        reset(*self.children())

    def forward(self, x: Features, edge_index: Edges, size: Size = None) -> Tensor:
        """Combine each node with its neighbours.

        Args:
            x: `[nodes, in_channels]`, or a pair with the senders' and the receivers' features.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            size: the numbers of (senders, receivers), if `x` does not show both.

        Returns:
            `[receivers, out_channels]`.
        """
        sent, own = pair(x)
        if self.project:
            sent = self.lin(sent).relu_()
        sent, adjacency = self._bipartite((sent, own), edge_index, size)
        root = self.lin_r(own) if self.root_weight and own is not None else None
        out = self._diffuse_linear(sent, adjacency, self.lin_l, self.lin_l.bias, residual=root)
        return torch.nn.functional.normalize(out, dim=-1) if self.normalize else out

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, aggr={self.aggr}"
