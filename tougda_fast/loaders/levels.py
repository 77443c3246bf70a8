"""Nodes or graphs? `level_of` asks once, and the level knows all that follows from the answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from tougda_fast.data import Domain, ReadOptions, as_domain
from tougda_fast.data.arrays import Array, is_instance
from tougda_fast.errors import InputError
from tougda_fast.loaders import sizing
from tougda_fast.loaders.batching import (
    Batch,
    FullBatch,
    GraphBatches,
    Limits,
    Prepared,
    Scheduler,
)
from tougda_fast.loaders.sampling import SampledBatches, Sampling
from tougda_fast.loaders.settings import BatchSettings
from tougda_fast.loaders.sizing import Batching, Footprint, Workload
from tougda_fast.nn import Readout

Kind = Literal["networks", "sets"]


class NodeRows(torch.nn.Module):
    """The readout for nodes: every row, or those of a sampled batch's seeds."""

    def forward(self, z: Tensor, batch: Batch) -> Tensor:
        return z if batch.seeds is None else z.index_select(0, batch.seeds)


class GraphRows(torch.nn.Module):
    """The readout for graphs: reductions over the nodes of each, side by side."""

    def __init__(self, reductions: Sequence[str]) -> None:
        super().__init__()
        self.pool = Readout(reductions)

    def forward(self, z: Tensor, batch: Batch) -> Tensor:
        return self.pool(z, ptr=batch.segments)


@dataclass(frozen=True)
class Level(ABC):
    """What a sample is, and so how data is read, batched and read out.

    Attributes:
        name: what saved models call it.
        kind: the word for its data in `Method.kinds`.
        samples: a phrase for messages.
    """

    name: ClassVar[str]
    kind: ClassVar[Kind]
    samples: ClassVar[str]

    def read(self, data: object, options: ReadOptions) -> Domain:
        """Anything that `predict` takes, as a domain."""
        return as_domain(data, options)

    @abstractmethod
    def graph_offsets(self, domain: Domain) -> Tensor | None:
        """The domain's `ptr`, as a model of this level sees it."""

    @abstractmethod
    def readout(self, reductions: Sequence[str], width: int) -> tuple[torch.nn.Module, int]:
        """A module `(z, batch)` from `[nodes, width]` to a row for each sample; and its width."""

    @abstractmethod
    def batching(self, work: Workload, recorded: Batching | None) -> Batching | None:
        """Choose between full batch and sampling, as `recorded` if resuming. None if no choice."""

    @abstractmethod
    def scheduler(
        self,
        domains: tuple[Prepared, Prepared],
        labelled: Array,
        settings: BatchSettings,
        device: torch.device,
        draws: tuple[int, int, int],
    ) -> Scheduler:
        """What serves the training batches.

        Args:
            domains: the source and the target.
            labelled: `[source samples]`, which have a label.
            settings: with the choice of `batching` applied.
            device: where batches go.
            draws: the seed, this process's rank, and the number of ranks.
        """

    @abstractmethod
    def predicts_in_chunks(
        self, domain: Prepared, settings: BatchSettings, footprint: Footprint, device: torch.device
    ) -> bool:
        """Whether the domain should be encoded a block of nodes at a time."""


class NodeLevel(Level):
    """A domain is one graph, and its nodes are the samples."""

    name, kind, samples = "nodes", "networks", "the nodes of one graph"

    def graph_offsets(self, domain: Domain) -> None:
        if domain.ptr is not None:
            raise InputError(f"{domain.name} is a set of graphs, but the model classifies nodes.")

    def readout(self, reductions: Sequence[str], width: int) -> tuple[torch.nn.Module, int]:
        return NodeRows(), width

    def batching(self, work: Workload, recorded: Batching | None) -> Batching:
        return sizing.kept(recorded, work.ranks) if recorded else sizing.choose(work)

    def scheduler(
        self,
        domains: tuple[Prepared, Prepared],
        labelled: Array,
        settings: BatchSettings,
        device: torch.device,
        draws: tuple[int, int, int],
    ) -> Scheduler:
        if settings.sampling != "on":
            return FullBatch(*domains, device)
        size = Sampling(settings.batch_size, settings.fanout, settings.hops, settings.epoch_steps)
        return SampledBatches(*domains, labelled, device, size, *draws)

    def predicts_in_chunks(
        self, domain: Prepared, settings: BatchSettings, footprint: Footprint, device: torch.device
    ) -> bool:
        return settings.sampling == "on" or not sizing.one_pass_fits(domain, footprint, device)


class GraphLevel(Level):
    """A domain is a set of graphs, and they are the samples."""

    name, kind, samples = "graphs", "sets", "the graphs of a set"

    def read(self, data: object, options: ReadOptions) -> Domain:
        is_one = is_instance(data, "torch_geometric.data", "Data") and not hasattr(data, "ptr")
        return as_domain([data] if is_one else data, options)

    def graph_offsets(self, domain: Domain) -> Tensor:
        return torch.tensor([0, domain.num_nodes]) if domain.ptr is None else domain.ptr

    def readout(self, reductions: Sequence[str], width: int) -> tuple[torch.nn.Module, int]:
        return GraphRows(reductions), width * len(reductions)

    def batching(self, work: Workload, recorded: Batching | None) -> None:
        return None

    def scheduler(
        self,
        domains: tuple[Prepared, Prepared],
        labelled: Array,
        settings: BatchSettings,
        device: torch.device,
        draws: tuple[int, int, int],
    ) -> Scheduler:
        return GraphBatches(*domains, device, limits_of(settings), *draws)

    def predicts_in_chunks(
        self, domain: Prepared, settings: BatchSettings, footprint: Footprint, device: torch.device
    ) -> bool:
        return False


NODES, GRAPHS = NodeLevel(), GraphLevel()
LEVELS: dict[str, Level] = {level.name: level for level in (NODES, GRAPHS)}


def level_of(*domains: Domain) -> Level:
    """The level of one or more domains.

    Raises:
        InputError: some are single graphs, and some are sets of graphs.
    """
    found = {NODES if domain.ptr is None else GRAPHS: domain for domain in domains}
    if len(found) > 1:
        raise InputError(
            f"{found[NODES].name} is one graph but {found[GRAPHS].name} is a set of graphs. "
            "Source and target must be of one kind."
        )
    return next(iter(found))


def limits_of(settings: BatchSettings) -> Limits:
    """The most that a batch of graphs takes from one domain."""
    return Limits(settings.batch_size, settings.batch_nodes, settings.batch_entries)
