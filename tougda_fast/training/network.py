"""A classifier of nodes or of graphs: encoder, readout, Gaussian embedding and linear head."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.data.blocks import row_blocks
from tougda_fast.loaders.batching import Batch, Pack, Unpacked
from tougda_fast.loaders.levels import Level
from tougda_fast.loaders.sizing import Footprint
from tougda_fast.nn import collect_bottleneck
from tougda_fast.nn.encoder import GIBEncoder
from tougda_fast.objectives import GaussianBottleneck
from tougda_fast.training import distributed, layerwise
from tougda_fast.training.settings import Settings


class Shape(NamedTuple):
    """What a model's size takes from the data. `classes` is the width of its head."""

    features: int
    edge_features: int
    classes: int
    level: Level


class Output(NamedTuple):
    """One pass of a model over a batch. Source rows come first."""

    encoded: Tensor  # from the encoder and readout
    embedding: Tensor
    logits: Tensor
    structure_kl: Tensor  # summed over layers and domains
    num_source: int


class Encoded(NamedTuple):
    """In place of a batch: nodes that the encoder has been over already."""

    rows: Tensor
    num_source: int = 0


def gated_encoder(shape: Shape, s: Settings) -> GIBEncoder:
    """The encoder that the architecture settings describe. With `gates` off it is a GCN."""
    return GIBEncoder(
        shape.features, s.width, s.layers, s.out_width, s.dropout,
        input_layer=s.input_layer, mode=s.gate_mode, prior=s.prior, norm=s.norm, steps=s.steps,
        teleport=s.teleport, root_weight=s.root_weight, edge_dim=shape.edge_features,
        pair_dim=s.pair_width, gated=s.gates,
    )  # fmt: skip


def footprint(s: Settings) -> Footprint:
    """The memory of a training step, counted from the tensors that the gated encoder holds."""
    last = s.out_width or s.width
    columns = 3 * s.input_layer * s.width + (4 + s.steps) * ((s.layers - 1) * s.width + last)
    columns += 2 * last + 6 * s.latent + 4 * s.layers * s.pair_width
    passes = 1.5 if s.meta else 1
    return Footprint(
        depth=s.layers * s.steps,
        feature_copies=4 if s.noise else 2,
        node_bytes=4 * columns * passes,
        edge_bytes=s.layers * (8 + 12 * s.gates + 12 * bool(s.pair_width)),
    )


class Network(torch.nn.Module):
    """The module that a method trains.

    Args:
        encoder: called as `encoder(x, graph, edge_weight, edge_attr)`, it returns
            `[nodes, encoder.out_channels]`.
        shape: the level, which gives the readout, and the number of classes.
        settings: of these, it reads `readout`, `latent`, `noise` and `optimizer`.
    """

    def __init__(self, encoder: torch.nn.Module, shape: Shape, settings: Settings) -> None:
        super().__init__()
        self.encoder: Any = encoder  # each method reaches into its own
        self.noise = settings.noise
        reductions = settings.readout.split("+")
        node_width = cast(int, encoder.out_channels)
        self.readout, self.encoded_width = shape.level.readout(reductions, node_width)
        # Many classes need more room than the default.
        latent = settings.latent and max(settings.latent, 2 * shape.classes)
        self.bottleneck = GaussianBottleneck(self.encoded_width, latent) if latent else None
        self.embedding_width = latent or self.encoded_width
        self.head = torch.nn.Linear(self.embedding_width, shape.classes)
        if self.bottleneck and settings.optimizer == "sgd":  # from a smaller start it stalls
            torch.nn.init.kaiming_normal_(self.bottleneck.mean.weight)
            torch.nn.init.xavier_normal_(self.head.weight)

    def encode(self, batch: Batch | Encoded) -> Tensor:
        """`[samples, encoded_width]`: the encoder's output, after the readout."""
        if isinstance(batch, Encoded):
            return batch.rows
        with distributed.own_draws(batch.share):
            rows = self._encode_share(batch)
        return distributed.joined(rows, batch.share)

    def _encode_share(self, batch: Batch) -> Tensor:
        x = batch.x
        if self.training and self.noise and isinstance(x, Tensor):
            # Plus or minus `noise`, by the dropout kernel: several times faster than randn.
            x = ops.activate(torch.full_like(x, self.noise), dropout=0.5).sub_(self.noise).add_(x)
        return self.readout(self.encoder(x, batch.graph, batch.edge_weight, batch.edge_attr), batch)

    def forward(self, batch: Batch | Encoded) -> Output:
        with collect_bottleneck() as gates:
            encoded = self.encode(batch)
        embedding = drawn = encoded
        if self.bottleneck is not None:
            embedding = self.bottleneck(encoded)
            drawn = self.bottleneck.sample(embedding)
        structure_kl = gates.loss if gates.terms else encoded.new_zeros(())
        return Output(encoded, embedding, self.head(drawn), structure_kl, batch.num_source)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """With mean gates, and with neither dropout nor gradients."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)

    def infer(self, batches: Iterable[Batch | Unpacked], field: str = "logits") -> Tensor:
        """One field of the output over all the batches, in evaluation."""
        with self.evaluating():
            parts = (part for batch in batches for part in self._parts(batch))
            return torch.cat([getattr(self(part), field) for part in parts])

    def _parts(self, batch: Batch | Unpacked) -> Iterator[Batch | Encoded]:
        if not isinstance(batch, Unpacked):
            yield batch
        elif layerwise.can_take_apart(self.encoder):
            for rows in row_blocks(layerwise.encode(self.encoder, batch.domain)):
                yield Encoded(torch.from_numpy(rows).to(batch.device))
        else:
            yield Pack([batch.domain], batch.device).whole()
