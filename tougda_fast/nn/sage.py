"""GraphSAGE."""

from typing import Any

import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.nn.linear import linear
from tougda_fast.nn.propagating import Features, Propagating, Size, pair, reset


class SAGEConv(Propagating):
    """out_i = W_l @ (the mean or sum of x_j) + bias + W_r @ x_i (Hamilton et al., 2017).

    A drop-in for PyG's `SAGEConv`, on bipartite graphs too.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        aggr: Any = "mean",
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
        reset(*self.children())

    def forward(self, x: Features, edge_index: Any, size: Size = None) -> Tensor:
        sent, own = pair(x)
        if self.project:
            sent = self.lin(sent).relu_()
        sent, adjacency = self._bipartite((sent, own), edge_index, size)
        root = self.lin_r(own) if self.root_weight and own is not None else None
        out = self._diffuse_linear(sent, adjacency, self.lin_l, self.lin_l.bias, residual=root)
        return torch.nn.functional.normalize(out, dim=-1) if self.normalize else out

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, aggr={self.aggr}"
