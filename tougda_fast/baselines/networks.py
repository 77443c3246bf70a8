"""The parts from which the baselines' models are made."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.graph import Graph
from tougda_fast.loaders.batching import Batch, Features
from tougda_fast.loaders.levels import NODES
from tougda_fast.nn import GIBConv, GIBEncoder
from tougda_fast.training.network import Encoded, Network, Output, Shape
from tougda_fast.training.settings import Settings


def convolution(in_channels: int, out_channels: int, **options: Any) -> GIBConv:
    """A GCN layer that takes sparse features, with bias, ReLU and dropout in its kernel."""
    return GIBConv(in_channels, out_channels, gated=False, **options)


def features_alone(shape: Shape, s: Settings) -> Network:
    """A perceptron on a graph's nodes. The graphs of a set still need a GCN to be read."""
    encoder = GIBEncoder(
        shape.features, s.width, s.layers, s.out_width, s.dropout,
        steps=0 if shape.level == NODES else s.steps, gated=False,
    )  # fmt: skip
    return Network(encoder, shape, s)


class Stack(torch.nn.Module):
    """Layers in a row. With `keep_all`, the result is all their outputs side by side."""

    def __init__(self, layers: Iterable[Any], keep_all: bool = False) -> None:
        super().__init__()
        self.layers: Any = torch.nn.ModuleList(layers)
        self.keep_all = keep_all
        widths: list[Any] = [layer.out_channels for layer in self.layers]
        self.out_channels: int = sum(widths) if keep_all else widths[-1]

    def forward(
        self, x: Features, graph: Graph, edge_weight: Tensor | None, _: object = None
    ) -> Tensor:
        outputs = []
        for layer in self.layers:
            x = layer(x, graph, edge_weight)
            outputs.append(x)
        return torch.cat(outputs, 1) if self.keep_all else outputs[-1]


class Classifier(Network):
    """A model whose linear head reads `embed` of the encoding, which is `width` wide."""

    def __init__(
        self, encoder: torch.nn.Module, shape: Shape, s: Settings, width: int | None = None
    ) -> None:
        super().__init__(encoder, shape, replace(s, latent=0))
        if width:
            self.embedding_width, self.head = width, torch.nn.Linear(width, shape.classes)

    def embed(self, encoded: Tensor, batch: Batch | Encoded) -> Tensor:
        return encoded

    def forward(self, batch: Batch | Encoded) -> Output:
        encoded = self.encode(batch)
        embedding = self.embed(encoded, batch)
        no_gates = encoded.new_zeros(())
        return Output(encoded, embedding, self.head(embedding), no_gates, batch.num_source)


class LayerwiseGCN(Classifier):
    """A GCN whose `encoded` holds every layer's output, and whose head reads the last one's."""

    def __init__(self, shape: Shape, s: Settings) -> None:
        widths = [shape.features, *[s.width] * (s.layers - 1)]
        layers = [
            convolution(width, s.width, relu=True, dropout=s.dropout * (k < s.layers - 1))
            for k, width in enumerate(widths)
        ]
        for layer in layers[1:]:
            layer.after_dropout = s.dropout >= 0.5
        super().__init__(Stack(layers, keep_all=True), shape, s, s.width)

    def embed(self, encoded: Tensor, batch: Batch | Encoded) -> Tensor:
        return encoded[:, -self.embedding_width :]


class Perceptron(torch.nn.Module):
    """Linear layers of the given widths, with ReLU and dropout between them."""

    def __init__(self, *widths: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers: Any = torch.nn.ModuleList(map(torch.nn.Linear, widths, widths[1:]))
        self.dropout = dropout

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            x = ops.activate(layer(x), relu=True, dropout=self.dropout * self.training)
        return self.layers[-1](x)
