"""Each command's flags, as a dataclass."""

from dataclasses import dataclass, field, fields, make_dataclass
from typing import Annotated, Any, Literal

import tyro

from ..data.options import ReadOptions
from ..training.settings import Settings

# Settings again, with None for "as the recipe has it".
Changes: Any = make_dataclass(
    "Changes",
    [
        (
            f.name,
            Annotated[f.type | None, tyro.conf.arg(help=f.metadata["help"], help_behavior_hint="")],  # type: ignore[operator]
            None,
        )
        for f in fields(Settings)
    ],
    frozen=True,
    namespace={"__doc__": "Each replaces the value that the recipe would choose."},
)


@dataclass(frozen=True)
class Hardware:
    """Where to run."""

    device: str = "auto"
    """auto, cpu, cuda or cuda:<number>."""
    backend: Literal["auto", "cpu", "triton", "cuda", "reference"] = "auto"
    """Which kernels to use."""


@dataclass(frozen=True)
class Train:
    """Learn from a labelled source and predict a target. With neither, use a generated pair."""

    dataset: str | None = None
    """A benchmark to use as the target, with its usual source. `tougda datasets` lists them."""
    source: str | None = None
    """The labelled domain: a benchmark or a path."""
    target: str | None = None
    """The domain to predict: a benchmark or a path. Its labels, if any, are only scored against."""
    method: str = "tougda"
    """tougda, or gcn for a GCN trained on the source alone."""
    recipe: Literal["auto", "paper"] = "auto"
    """auto chooses settings from the data; paper has the paper's."""
    seed: int = 0
    """Decides every random draw."""
    runs: int = 1
    """Fit this many times, with consecutive seeds, and report the mean."""
    json: bool = False
    """Print the result as one JSON object."""
    cuda_graph: bool = False
    """On a GPU, capture and replay the full-batch step."""
    hardware: Hardware = field(default_factory=Hardware)
    files: ReadOptions = field(default_factory=ReadOptions)
    settings: Changes = field(default_factory=Changes)


@dataclass(frozen=True)
class Datasets:
    """List the benchmarks."""

    json: bool = False
    """Print JSON."""


@dataclass(frozen=True)
class Info:
    """Show versions, and which back ends can run."""

    json: bool = False
    """Print JSON."""


# Each name is also the module that runs it.
COMMANDS: dict[str, Any] = {"train": Train, "datasets": Datasets, "info": Info}
