"""The gated encoder F of the method."""

from typing import Any

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.errors import InputError
from tougda_fast.nn.connectivity import Edges, as_graph
from tougda_fast.nn.gib import GIBConv
from tougda_fast.ops import SparseFeatures
from tougda_fast.ops.narrow import narrow_product


class GIBEncoder(torch.nn.Module):
    """TO-UGDA's encoder: `Z = ReLU(GIBConv(Z))`, `num_layers` times (Eq. 3).

    Args:
        in_channels: the width of the input.
        hidden_channels: the width of each layer.
        num_layers: the number of gated layers, at least 1.
        out_channels: the last layer's width, if it is not `hidden_channels`.
        dropout: the probability of zeroing an element between two layers, in training.
        input_layer: start with a dense layer, which sees each node alone.
        **conv: passed to every `GIBConv`.

    Examples:
        >>> x, edge_index = torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
        >>> GIBEncoder(4, 16, num_layers=2, out_channels=8)(x, edge_index).shape
        torch.Size([3, 8])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int = 2,
        out_channels: int | None = None,
        dropout: float = 0.0,
        *,
        input_layer: bool = False,
        **conv: Any,
    ) -> None:
        super().__init__()
        if num_layers < 1:
            raise InputError(f"num_layers must be at least 1, not {num_layers}.")
        self.in_channels, self.out_channels = in_channels, out_channels or hidden_channels
        self.dropout = dropout
        self.weight = (
            torch.nn.Parameter(torch.empty(in_channels, hidden_channels)) if input_layer else None
        )
        self.bias = torch.nn.Parameter(torch.empty(hidden_channels)) if input_layer else None
        widths = [
            hidden_channels if input_layer else in_channels,
            *[hidden_channels] * (num_layers - 1),
        ]
        self.convs: Any = torch.nn.ModuleList(
            [
                GIBConv(width, hidden_channels, relu=True, dropout=dropout, **conv)
                for width in widths[:-1]
            ]
            + [GIBConv(widths[-1], self.out_channels, relu=True, **conv)]
        )
        layer: Any
        for layer in self.convs[0 if input_layer else 1 :]:
            layer.after_dropout = dropout >= 0.5
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights of every layer afresh."""
        if self.weight is not None and self.bias is not None:
            torch.nn.init.xavier_uniform_(self.weight)
            torch.nn.init.zeros_(self.bias)
        for conv in self.convs:
            conv.reset_parameters()

    def forward(
        self,
        x: Tensor | SparseFeatures,
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        *,
        return_kl: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Encode each node.

        Args:
            x: `[nodes, in_channels]`, dense or `SparseFeatures`.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            edge_weight: `[edges]`. By default, all 1.
            edge_attr: `[edges, edge_dim]`, if there is an `edge_dim`.
            return_kl: return `kl`, summed over the layers, in place of reporting it to a collector.

        Returns:
            `[nodes, out_channels]`, or with `return_kl` the pair `(out, kl)`.
        """
        graph, edge_weight = as_graph(edge_index, x.shape[0], x.shape[0], edge_weight)
        x, terms = self.embed(x), []
        for conv in self.convs:
            x = conv(x, graph, edge_weight, edge_attr, return_kl=return_kl)
            if return_kl:
                x, kl = x
                terms.append(kl)
        return (x, torch.stack(terms).sum()) if return_kl else x

    def keep_probability(
        self,
        x: Tensor | SparseFeatures,
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """How likely each layer is to keep each edge.

        Args:
            x: `[nodes, in_channels]`, dense or `SparseFeatures`.
            edge_index: `[2, edges]`, where row 0 sends; or a sparse matrix, or a `Graph`.
            edge_weight: `[edges]`. By default, all 1.
            edge_attr: `[edges, edge_dim]`, if there is an `edge_dim`.

        Returns:
            `[layers, edges]`, with the edges in the order given.
        """
        x, alphas = self.embed(x), []
        for conv in self.convs:
            alphas.append(conv.keep_probability(x, edge_index, edge_attr))
            x, _ = conv(x, edge_index, edge_weight, edge_attr, return_kl=True)
        return torch.stack(alphas)

    def embed(self, x: Tensor | SparseFeatures) -> Any:
        """What the first gated layer reads: `x` `[nodes, in_channels]` after any input layer."""
        if self.weight is None:
            return x
        epilogue: Any = {
            "bias": self.bias,
            "relu": True,
            "dropout": self.dropout if self.training else 0.0,
        }
        if isinstance(x, SparseFeatures):
            return ops.sparse_product(x, self.weight, **epilogue)
        return ops.activate(narrow_product(x, self.weight), **epilogue)
