"""The layers on the normalised adjacency, A_hat = D^(-1/2) (A + I) D^(-1/2)."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from tougda_fast import ops
from tougda_fast.errors import InputError
from tougda_fast.nn.connectivity import Edges, as_graph, is_matrix
from tougda_fast.nn.linear import linear
from tougda_fast.nn.propagating import Propagating
from tougda_fast.ops import Adjacency, checks
from tougda_fast.ops.adjacency import lasting_copy
from tougda_fast.ops.narrow import narrow_product


class _Normalizing(Propagating):
    """Makes A_hat. As in PyG, `cached` keeps the first one whatever graph comes later."""

    improved = False

    def __init__(self, cached: bool, add_self_loops: bool, normalize: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if normalize and self._norm != "none":
            raise InputError('aggr="mean" needs normalize=False. For both, use PyG\'s layer.')
        self.cached, self.add_self_loops, self.normalize = cached, add_self_loops, normalize
        self._kept: Adjacency | None = None

    def reset_parameters(self) -> None:
        self._kept = None

    def _adjacency(self, x: Tensor, edges: Edges, edge_weight: Tensor | None) -> Adjacency:
        nodes = self._count(x)
        if self._kept is not None:
            return self._kept
        graph, weight = as_graph(
            edges, nodes, nodes if self.normalize else None, edge_weight, self._reverse
        )
        if not self.normalize:
            return ops.normalized_adjacency(
                graph, weight, norm=self._norm, loop_weight=0.0, dtype=x.dtype
            )
        # PyG's `improved` has no effect on an edge_index without weights.
        doubled = self.improved and (weight is not None or is_matrix(edges))
        loop_weight = (2.0 if doubled else 1.0) if self.add_self_loops else 0.0
        adjacency = ops.normalized_adjacency(graph, weight, loop_weight=loop_weight, dtype=x.dtype)
        if self.cached:
            if weight is not None and not weight.requires_grad:
                adjacency = adjacency.constant()
            self._kept = adjacency
        return adjacency


class GCNConv(_Normalizing):
    """Graph convolution. A drop-in for PyG's `GCNConv`.

    From "Semi-Supervised Classification with Graph Convolutional Networks" (Kipf and Welling,
    2017):

        out = A_hat @ x @ W + bias,  with A_hat = D^(-1/2) (A + I) D^(-1/2)

    Args:
        in_channels: the width of the input, or -1 to take it from the first call.
        out_channels: the width of the result.
        improved: give added self loops a weight of 2. As in PyG, only if the edges have weights.
        cached: keep the first A_hat, whatever graph comes later.
        add_self_loops: whether to add I. By default, as `normalize`.
        normalize: if false, A_hat is A as given.
        bias: whether to learn a bias.
        **kwargs: `aggr`, `flow` and `node_dim`, as in PyG.

    Examples:
        >>> x, edge_index = torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
        >>> GCNConv(4, 8)(x, edge_index).shape
        torch.Size([3, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        if add_self_loops and not normalize:
            raise InputError("add_self_loops needs normalize=True. Or add the loops beforehand.")
        loops = normalize if add_self_loops is None else add_self_loops
        super().__init__(cached, loops, normalize, **kwargs)
        self.in_channels, self.out_channels, self.improved = in_channels, out_channels, improved
        self.lin = linear(in_channels, out_channels, bias=False, glorot=True)
        self.bias = Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights afresh, and forget what `cached` kept."""
        super().reset_parameters()
        self.lin.reset_parameters()
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        """Convolve the features.

        Args:
            x: `[nodes, in_channels]`.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            edge_weight: `[edges]`. By default, all 1.

        Returns:
            `[nodes, out_channels]`.
        """
        adjacency = self._adjacency(x, edge_index, edge_weight)
        return self._diffuse_linear(x, adjacency, self.lin, self.bias)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"


class SGConv(_Normalizing):
    """Several steps of propagation and one linear map. A drop-in for PyG's `SGConv`.

    From "Simplifying Graph Convolutional Networks" (Wu et al., 2019), with A_hat as in `GCNConv`:

        out = A_hat^K @ x @ W + bias

    Args:
        in_channels: the width of the input, or -1 to take it from the first call.
        out_channels: the width of the result.
        K: the number of steps.
        cached: keep the first A_hat^K @ x, whatever input comes later.
        add_self_loops: whether to add a self loop to each node that has none.
        bias: whether to learn a bias.
        **kwargs: `aggr`, `flow` and `node_dim`, as in PyG.

    Examples:
        >>> x, edge_index = torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
        >>> SGConv(4, 8, K=2)(x, edge_index).shape
        torch.Size([3, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int = 1,
        cached: bool = False,
        add_self_loops: bool = True,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(cached, add_self_loops, True, **kwargs)
        checks.check_steps(K)
        self._kept_x: Tensor | None = None
        self.in_channels, self.out_channels, self.K = in_channels, out_channels, K
        self.lin = linear(in_channels, out_channels, bias)

    def reset_parameters(self) -> None:
        """Draw the weights afresh, and forget what `cached` kept."""
        super().reset_parameters()
        self.lin.reset_parameters()
        self._kept_x = None

    def forward(self, x: Tensor, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        """Propagate the features, and map them.

        Args:
            x: `[nodes, in_channels]`.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            edge_weight: `[edges]`. By default, all 1.

        Returns:
            `[nodes, out_channels]`.
        """
        if self._kept_x is not None:
            return self.lin(self._kept_x)
        adjacency = self._adjacency(x, edge_index, edge_weight)
        if not (self.cached and self.K):
            return self._diffuse_linear(x, adjacency, self.lin, self.lin.bias, self.K)
        x = self._flattened(ops.diffuse, x, adjacency, self.K)
        self._kept_x = lasting_copy(x)
        return self.lin(x)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, K={self.K}"


class APPNP(_Normalizing):
    """Personalised PageRank, with no weights to learn. A drop-in for PyG's `APPNP`.

    From "Predict then Propagate" (Gasteiger et al., 2019), with A_hat as in `GCNConv`:

        h = (1 - alpha) * A_hat @ h + alpha * x,  K times from h = x

    Args:
        K: the number of steps.
        alpha: the teleport probability.
        dropout: the probability of dropping an entry of A_hat at each step, in training. As in PyG,
            a step thins what the one before left.
        cached: keep the first A_hat, whatever graph comes later.
        add_self_loops: whether to add a self loop to each node that has none.
        normalize: if false, A_hat is the adjacency matrix as given.
        **kwargs: `aggr`, `flow` and `node_dim`, as in PyG.

    Examples:
        >>> x, edge_index = torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
        >>> APPNP(K=10, alpha=0.1)(x, edge_index).shape
        torch.Size([3, 4])
    """

    def __init__(
        self,
        K: int,
        alpha: float,
        dropout: float = 0.0,
        cached: bool = False,
        add_self_loops: bool = True,
        normalize: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(cached, add_self_loops, normalize, **kwargs)
        checks.check_steps(K)
        checks.check_dropout(dropout)
        self.K, self.alpha, self.dropout = K, alpha, dropout

    def forward(self, x: Tensor, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        """Propagate the features.

        Args:
            x: `[nodes, channels]`.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            edge_weight: `[edges]`. By default, all 1.

        Returns:
            `[nodes, channels]`.
        """
        adjacency = self._adjacency(x, edge_index, edge_weight)
        if self.dropout and self.training:
            return self._flattened(self._diffuse_thinning, x, adjacency)
        return self._flattened(ops.diffuse, x, adjacency, self.K, self.alpha)

    def _diffuse_thinning(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        def thin(weights: Tensor) -> Tensor:
            return ops.activate(weights.unsqueeze(1), dropout=self.dropout).squeeze(1)

        h, graph, values, diagonal = x, adjacency.graph, adjacency._values, adjacency._diagonal
        if values is None:
            values = x.new_ones(graph.num_edges)
        for _ in range(self.K):
            values, diagonal = thin(values), None if diagonal is None else thin(diagonal)
            thinned = Adjacency(graph, values, diagonal, mostly_zero=True)
            h = ops.aggregate(h, thinned, gain=1 - self.alpha, residual=x, residual_gain=self.alpha)
        return h

    def extra_repr(self) -> str:
        return f"K={self.K}, alpha={self.alpha}"


class GCN2Conv(_Normalizing):
    """The GCNII layer. A drop-in for PyG's `GCN2Conv`.

    From "Simple and Deep Graph Convolutional Networks" (Chen et al., 2020), with A_hat as in
    `GCNConv`:

        out = ((1 - alpha) * A_hat @ x + alpha * x_0) @ ((1 - beta) * I + beta * W)

    Args:
        channels: the width of the input and of the result.
        alpha: the strength of the connection to the first features, `x_0`.
        theta: with `layer`, sets beta = log(theta / layer + 1). Without them beta is 1.
        layer: this layer's number, from 1.
        shared_weights: if false, `x_0` has a W of its own.
        cached: keep the first A_hat, whatever graph comes later.
        add_self_loops: whether to add a self loop to each node that has none.
        normalize: if false, A_hat is the adjacency matrix as given.
        **kwargs: `aggr`, `flow` and `node_dim`, as in PyG.

    Examples:
        >>> x, edge_index = torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
        >>> GCN2Conv(4, alpha=0.1, theta=0.5, layer=1)(x, x, edge_index).shape
        torch.Size([3, 4])
    """

    def __init__(
        self,
        channels: int,
        alpha: float,
        theta: float | None = None,
        layer: int | None = None,
        shared_weights: bool = True,
        cached: bool = False,
        add_self_loops: bool = True,
        normalize: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(cached, add_self_loops, normalize, **kwargs)
        if (theta is None) != (layer is None):
            raise InputError("theta and layer come together: pass both, or neither.")
        self.channels, self.alpha = channels, alpha
        self.beta = 1.0 if theta is None or layer is None else math.log(theta / layer + 1)
        self.weight1 = Parameter(torch.empty(channels, channels))
        self.weight2 = None if shared_weights else Parameter(torch.empty(channels, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights afresh, and forget what `cached` kept."""
        super().reset_parameters()
        for weight in self.parameters():
            torch.nn.init.xavier_uniform_(weight)

    def forward(
        self, x: Tensor, x_0: Tensor, edge_index: Edges, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Convolve the features.

        Args:
            x: `[nodes, channels]`, from the layer before.
            x_0: `[nodes, channels]`, the input of the first layer.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            edge_weight: `[edges]`. By default, all 1.

        Returns:
            `[nodes, channels]`.
        """
        adjacency, alpha = self._adjacency(x, edge_index, edge_weight), self.alpha
        rows = adjacency.graph.num_dst if self._is_flat(x) else x.shape[0]
        if x_0.shape[0] > rows:
            x_0 = x_0[:rows]
        if self.weight2 is None and self._is_flat(x):
            mixed = ops.aggregate(x, adjacency, gain=1 - alpha, residual=x_0, residual_gain=alpha)
            return self._mix(mixed, self.weight1, 1.0)
        spread = self._mix(self._flattened(ops.aggregate, x, adjacency), self.weight1, 1 - alpha)
        return spread + self._mix(
            x_0, self.weight1 if self.weight2 is None else self.weight2, alpha
        )

    def _mix(self, h: Tensor, weight: Tensor, scale: float) -> Tensor:
        """scale * h @ ((1 - beta) * I + beta * weight), with extra passes over the smaller one."""
        own, mapped = scale * (1 - self.beta), scale * self.beta
        if h.ndim == 2 and h.shape[0] < self.channels:
            return torch.addmm(h, h, weight, beta=own, alpha=mapped)
        identity = torch.eye(self.channels, dtype=weight.dtype, device=weight.device)
        return narrow_product(h, identity.mul_(own).add_(weight, alpha=mapped))

    def extra_repr(self) -> str:
        return f"{self.channels}, alpha={self.alpha}, beta={self.beta}"
