"""A fitted model: all that prediction needs, and the way from a user's data to its outputs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from tougda_fast import memory
from tougda_fast.backends.choice import use_backend
from tougda_fast.data import Domain, ReadOptions
from tougda_fast.data.arrays import Array
from tougda_fast.data.loading import read_target
from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import Batch, DomainName, Pack, Unpacked
from tougda_fast.loaders.levels import limits_of
from tougda_fast.nn.encoder import GIBEncoder
from tougda_fast.ops.checks import check_choice
from tougda_fast.preprocessing.preprocessor import Preprocessor
from tougda_fast.targets import TargetType
from tougda_fast.training import layerwise
from tougda_fast.training.isolation import plain_torch
from tougda_fast.training.network import Network, Shape, footprint
from tougda_fast.training.settings import Settings
from tougda_fast.training.user_encoder import UserEncoder, with_dense_features


class Packed(NamedTuple):
    """Data that is read, preprocessed and ready to run, for any number of predictions."""

    graphs: Pack | Unpacked
    edge_kept: Tensor | None  # [edges]: by any gates in preprocessing
    is_empty: Array  # [samples]: the graphs with no nodes, which were left out


@dataclass(frozen=True)
class Model:
    """What a fit produces, and what is saved.

    Attributes:
        preprocessor: from a domain to the network's input.
        network: the trained module.
        target_type: from its output to predictions.
        shape: the sizes that the network was built for.
        settings: every setting, as the fit used it.
        arguments: the estimator's `recipe`, `seed` and `method`, and the user's settings.
        reading: for each domain, how its files were read.
        device: where the network is.
        backend: the kernels to run it on.
    """

    preprocessor: Preprocessor
    network: Network
    target_type: TargetType
    shape: Shape
    settings: Settings
    arguments: dict[str, Any]
    reading: Mapping[str, ReadOptions]
    device: torch.device
    backend: str

    @property
    def has_user_encoder(self) -> bool:
        """Whether the model was fitted with `encoder=`."""
        return isinstance(self.network.encoder, UserEncoder)

    def read(self, data: object, domain: DomainName = "target") -> Domain:
        """Anything that `predict` takes, as a `Domain`. A path is read as `domain` was."""
        check_choice("`domain=`", domain, self.preprocessor.transforms)
        return read_target(partial(self.preprocessor.level.read, data), self.reading[domain])

    @plain_torch()
    def pack(self, data: object, domain: DomainName = "target") -> Packed:
        """Read `data`, and preprocess it with the statistics of `domain`."""
        read, level = self.read(data, domain), self.preprocessor.level
        with memory.planning_for(self.settings.memory_gb):
            prepared = self.preprocessor(read.without_empty_graphs(), domain)
            if self.has_user_encoder:
                prepared = with_dense_features(prepared)
            if layerwise.can_take_apart(self.network.encoder) and level.predicts_in_chunks(
                prepared, self.settings, footprint(self.settings), self.device
            ):
                return Packed(Unpacked(prepared, self.device), prepared.edge_kept, read.is_empty)
            return Packed(Pack([prepared], self.device), prepared.edge_kept, read.is_empty)

    def probabilities(self, packed: Packed) -> Array:
        """`[samples, classes]`."""
        return self.target_type.probabilities(self._infer(packed, "logits")).numpy()

    def embeddings(self, packed: Packed) -> Array:
        """`[samples, width]`: the head's input."""
        return self._infer(packed, "embedding").numpy()

    def keep_probabilities(self, packed: Packed) -> Array:
        """`[layers, edges]`, in the data's own order of edges."""
        encoder, graphs = self.network.encoder, packed.graphs
        if not isinstance(encoder, GIBEncoder):
            raise InputError("Only the built-in encoder can report its gates.")
        with self._running(), self.network.evaluating():
            if isinstance(graphs, Unpacked):
                kept = layerwise.keep_probability(encoder, graphs.domain)
            else:
                alphas = encoder.keep_probability(*graphs.whole()[:4])
                kept = torch.empty_like(alphas).index_copy_(1, graphs.edge_order, alphas).cpu()
        return (kept if packed.edge_kept is None else kept * packed.edge_kept).numpy()

    @contextmanager
    def _running(self) -> Iterator[None]:
        with plain_torch(), memory.planning_for(self.settings.memory_gb), use_backend(self.backend):
            yield

    def _infer(self, packed: Packed, field: Literal["logits", "embedding"]) -> Tensor:
        """A row for each sample. That of a graph with no nodes is NaN."""
        graphs, _, is_empty = packed
        with self._running():
            batches: Iterable[Batch | Unpacked] = (
                [graphs]
                if isinstance(graphs, Unpacked)
                else graphs.in_order(limits_of(self.settings))
            )
            found = self.network.infer(batches, field).cpu()
        if not is_empty.any():
            return found
        rows = found.new_full((len(is_empty), found.shape[1]), torch.nan)
        rows[torch.from_numpy(~is_empty)] = found
        return rows
