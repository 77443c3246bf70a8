"""Each command's flags, as a dataclass."""

from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from tougda_fast.read_options import ReadOptions
from tougda_fast.tougda.settings import TougdaSettings


def _overrides(original: type, summary: str) -> type:
    """A dataclass's fields again, each with None for "leave it as it is"."""
    flags = []
    for declared in fields(original):
        help = declared.metadata.get("help", "As for `tougda train`.")
        flag = tyro.conf.arg(help=help, help_behavior_hint="")
        kind = declared.type | None  # type: ignore[operator]
        # A switch takes True or False, since leaving it out means neither.
        flags.append((declared.name, Annotated[kind, flag, tyro.conf.FlagConversionOff], None))
    return make_dataclass(original.__name__, flags, frozen=True, namespace={"__doc__": summary})


Changes: Any = _overrides(
    TougdaSettings, "Each replaces the value that the recipe or baseline would choose."
)
Reading: Any = _overrides(ReadOptions, "Each replaces the value that the model was trained with.")


@dataclass(frozen=True)
class Hardware:
    """Where to run."""

    device: str = "auto"
    """auto, cpu, cuda or cuda:<number>."""
    backend: Literal["auto", "cpu", "triton", "cuda", "reference"] = "auto"
    """Which kernels to use."""


@dataclass(frozen=True)
class Train:
    """Learn from a labelled source and predict a target (by default, a generated pair)."""

    dataset: str | None = None
    """A benchmark to use as the target, with its usual source. `tougda datasets` lists them."""
    source: str | None = None
    """The labelled domain: a benchmark or a path."""
    target: str | None = None
    """The domain to predict: a benchmark or a path. Its labels, if any, are only scored against."""
    method: str = "tougda"
    """tougda, or a baseline of docs/baselines.md, such as gcn: the source-only GCN."""
    recipe: Literal["auto", "paper"] = "auto"
    """auto chooses settings from the data; paper has the paper's."""
    seed: int = 0
    """Decides every random draw."""
    runs: int = 1
    """Fit this many times, with consecutive seeds, and report the mean."""
    out: Path | None = None
    """A new folder for predictions.csv, metrics.json, model/ and report.html, of the first seed."""
    parquet: bool = False
    """Write predictions.parquet in place of predictions.csv."""
    resume: bool = False
    """Go on with the run in --out, or start it if there is none."""
    checkpoint_seconds: float = 10.0
    """Time between checkpoints in --out."""
    json: bool = False
    """Print the result as one JSON object."""
    cuda_graph: bool = False
    """On a GPU, capture and replay the full-batch step."""
    hardware: Hardware = field(default_factory=Hardware)
    files: ReadOptions = field(default_factory=ReadOptions)
    settings: Changes = field(default_factory=Changes)


@dataclass(frozen=True)
class Predict:
    """Predict new data with a saved model."""

    model: tyro.conf.Positional[Path]
    """A saved model, such as run/model."""
    data: tyro.conf.Positional[str]
    """A benchmark or a path. Its labels, if any, are only scored against."""
    out: Path
    """The .csv or .parquet file to write. It replaces only predictions that nobody changed."""
    domain: Literal["target", "source"] = "target"
    """Whose preprocessing statistics to use. Give source for data from the source's population."""
    json: bool = False
    """Print the result as one JSON object."""
    hardware: Hardware = field(default_factory=Hardware)
    files: Reading = field(default_factory=Reading)


@dataclass(frozen=True)
class Study:
    """Compare methods on every ordered pair of domains. Repeat it to resume."""

    suite: tyro.conf.Positional[tuple[str, ...]]
    """citation, cdne, airports, twitch, mutagenicity, letter or nci; or two or more domains."""
    out: Path
    """The folder for the records, tables and report.html: a new one, or this study's."""
    methods: tuple[str, ...] | None = None
    """Such as gcn, tougda (the auto recipe) and tougda-paper. The default is all that suit."""
    runs: int = 3
    """The number of seeds, which count from 0."""
    analyses: tuple[Literal["ablations", "beta", "embeddings"], ...] | None = None
    """The paper's analyses. The default is all of them, or none if --methods is given."""
    targets: tuple[str, ...] | None = None
    """Keep only the pairs that end in these domains."""
    json: bool = False
    """Print a JSON list, with one object for each method on each pair."""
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
COMMANDS: dict[str, Any] = {
    "train": Train,
    "predict": Predict,
    "study": Study,
    "datasets": Datasets,
    "info": Info,
}
