"""The settings of the loaders."""

from dataclasses import dataclass
from typing import Literal

from tougda_fast.settings import SettingsGroup, setting


@dataclass(frozen=True)
class BatchSettings(SettingsGroup):
    """Batches and memory."""

    batch_size: int = setting(
        128, "Most graphs, or seed nodes of a sampled graph, from each domain in a batch.", 1
    )
    batch_nodes: int = setting(100_000, "Most nodes from each domain in a batch of graphs.", 1)
    batch_entries: int = setting(
        1_000_000, "Most directed edges from each domain in a batch of graphs.", 1
    )
    sampling: Literal["auto", "on", "off"] = setting(
        "auto", "Use neighbour sampling to classify nodes; auto does if a full batch is too large."
    )
    fanout: int = setting(10, "Most neighbours that are sampled for a node.", 1, 10**6)
    hops: int = setting(0, "How far a sampled batch reaches from its seeds; 0 to choose.", 0, 16)
    epoch_steps: int = setting(0, "Most steps in an epoch of sampled training; 0 to choose.")
    memory_gb: float = setting(0.0, "Memory to plan for, if less than what is free; 0 for all.")
