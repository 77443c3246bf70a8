"""The settings that all methods share. The defaults are those of the `paper` recipe."""

from dataclasses import dataclass
from typing import Literal

from tougda_fast.loaders.settings import BatchSettings
from tougda_fast.preprocessing.settings import FeatureSettings
from tougda_fast.settings import SettingsGroup, setting


@dataclass(frozen=True)
class ArchitectureSettings(SettingsGroup):
    """Architecture."""

    width: int = setting(128, "Width of the hidden layers.", 1, 8192)
    out_width: int = setting(0, "Width of the last graph layer; 0 for the hidden width.", 0, 8192)
    layers: int = setting(2, "Number of graph layers.", 1, 64)
    input_layer: bool = setting(False, "Start with a layer that sees each node alone.")
    steps: int = setting(1, "Propagation steps in each layer.", 1, 100)
    teleport: float = setting(0.0, "Teleport probability of each step, as in APPNP.", 0, 1)
    root_weight: bool = setting(False, "Give each layer a separate weight for the node itself.")
    norm: Literal["sym", "mean", "none"] = setting("sym", "Normalisation by degree.")
    gates: bool = setting(True, "Learn the edge gates. Off, every edge is kept.")
    gate_mode: Literal["hard", "relaxed", "mean"] = setting(
        "hard", "How gates are sampled in training."
    )
    prior: float = setting(
        0.5, "Keep probability that the bottleneck pulls gates to.", 0.001, 0.999
    )
    pair_width: int = setting(0, "Width of the gates' similarity score for two nodes.", 0, 256)
    readout: str = setting("mean", "Reductions over a graph's nodes, such as mean+max.")
    latent: int = setting(8, "Least width of the Gaussian embedding; 0 for none.", 0, 8192)
    dropout: float = setting(0.7, "Dropout between layers.", 0, 0.99)
    noise: float = setting(0.0, "Standard deviation of the noise added to dense features.")


@dataclass(frozen=True)
class OptimisationSettings(SettingsGroup):
    """Optimisation."""

    epochs: int = setting(200, "Epochs of training, after any pre-training.", 1)
    optimizer: Literal["sgd", "adam"] = setting("sgd", "The optimiser; in TO-UGDA, the teacher's.")
    lr: float = setting(0.02, "Its learning rate.")
    weight_decay: float = setting(5e-4, "L2 penalty on all weights.")
    balance: float = setting(
        1.0, "Weigh each source class by its size to the power of minus this.", 0, 1
    )
    label_smoothing: float = setting(0.0, "Label smoothing of the cross-entropy.", 0, 0.99)


@dataclass(frozen=True)
class StageSettings(SettingsGroup):
    """Stages. With all three off, a method learns from the source alone."""

    pretrain: bool = setting(True, "Pre-train without labels: stage 1 of TO-UGDA.")
    pretrain_epochs: int = setting(30, "Epochs of pre-training.", 1)
    pretrain_lr: float = setting(0.001, "Learning rate of pre-training, for Adam.")
    align: bool = setting(True, "Align the domains: stage 2, or a baseline's adaptation terms.")
    meta: bool = setting(True, "Train a student on meta pseudo-labels: stage 3.")


# A dataclass takes the fields of its last base first.
@dataclass(frozen=True)
class Settings(
    StageSettings, BatchSettings, OptimisationSettings, ArchitectureSettings, FeatureSettings
):
    """The settings that all methods share."""
