"""Every setting, declared once. Flags, help, validation and saved files derive from this."""

import difflib
import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

from tougda_fast.errors import InputError


def setting(default: Any, help: str, low: float = 0, high: float = math.inf) -> Any:
    return field(default=default, metadata={"help": help, "low": low, "high": high})


@dataclass(frozen=True)
class Settings:
    """What a fit runs with. The defaults are the `paper` recipe; `recipes` lists the others."""

    features: Literal["given", "scaled", "adapted"] = setting(
        "scaled", "How features are prepared."
    )
    subtree_depth: int = setting(
        3, "Largest radius of the subtrees that name a graph's nodes.", 0, 8
    )

    width: int = setting(128, "Width of the hidden layers.", 1, 8192)
    out_width: int = setting(0, "Width of the last gated layer; 0 for the hidden width.", 0, 8192)
    layers: int = setting(2, "Number of gated layers.", 1, 64)
    input_layer: bool = setting(False, "Start with a layer that sees each node alone.")
    steps: int = setting(1, "Propagation steps in each layer.", 1, 100)
    teleport: float = setting(0.0, "Share of a layer's input that returns at each step.", 0, 1)
    root_weight: bool = setting(False, "Give each layer a separate path for the node itself.")
    norm: Literal["sym", "mean", "none"] = setting("sym", "Normalisation by degree.")
    gates: bool = setting(True, "Learn the edge gates. Off, every gate is 1.")
    gate_mode: Literal["hard", "relaxed", "mean"] = setting(
        "hard", "How gates are drawn in training."
    )
    prior: float = setting(
        0.5, "Keep probability that the bottleneck pulls gates to.", 0.001, 0.999
    )
    pair_width: int = setting(0, "Width of the gates' score for likeness of two nodes.", 0, 256)
    edge_features: bool = setting(False, "Let edge attributes reach the gates.")
    readout: str = setting("mean", "Reductions over a graph's nodes, such as mean+max.")
    latent: int = setting(8, "Least width of the Gaussian embedding; 0 for none.", 0, 8192)
    dropout: float = setting(0.7, "Dropout between layers.", 0, 0.99)
    noise: float = setting(0.0, "Spread of the noise added to dense features in training.")

    epochs: int = setting(200, "Epochs of adaptation.", 1)
    batch_size: int = setting(
        128, "Most graphs, or seed nodes of a sampled network, from each domain in a batch.", 1
    )
    batch_nodes: int = setting(100_000, "Most nodes from each domain in a batch of graphs.", 1)
    batch_entries: int = setting(
        1_000_000, "Most directed edges from each domain in such a batch.", 1
    )
    sampling: Literal["auto", "on", "off"] = setting(
        "auto", "Train networks on sampled batches; auto does if they do not fit in memory."
    )
    fanout: int = setting(10, "Most neighbours that a sampled batch draws for a node.", 1, 10**6)
    hops: int = setting(0, "How far a sampled batch reaches from its seeds; 0 to choose.", 0, 16)
    epoch_steps: int = setting(0, "Most steps in an epoch of sampled training; 0 to choose.")
    memory_gb: float = setting(0.0, "Memory to plan for, if less than what is free; 0 for all.")
    optimizer: Literal["sgd", "adam"] = setting("sgd", "The teacher's optimiser.")
    lr: float = setting(0.02, "The teacher's learning rate.")
    student_lr: float = setting(0.001, "The student's learning rate, for Adam.")
    anneal: bool = setting(False, "Lower the learning rates to zero over the last epochs.")
    weight_decay: float = setting(5e-4, "L2 penalty on all weights.")
    balance: float = setting(
        1.0, "Weigh each source class by its size to the power of minus this.", 0, 1
    )

    label_smoothing: float = setting(
        0.0, "Share of the teacher's labels spread over all classes.", 0, 0.99
    )

    pretrain: bool = setting(True, "Stage 1: contrastive pre-training.")
    pretrain_epochs: int = setting(30, "Epochs of pre-training.", 1)
    pretrain_lr: float = setting(0.001, "Learning rate of pre-training, for Adam.")
    edge_contrast: float = setting(
        0.0, "Weight of contrasting edges with random pairs, which goes on after pre-training."
    )

    align: bool = setting(True, "Stage 2: the bottleneck and the critic.")
    beta: float = setting(0.01, "Weight of the bottleneck's structure term.")
    feature_beta: float = setting(0.01, "Weight of the bottleneck's feature term.")
    critic_weight: float = setting(0.02, "Weight of the critic's bound.")
    match_shares: bool = setting(False, "Show the critic the source in the target's class shares.")
    centroid_weight: float = setting(0.0, "Weight of the gap between each class's two centroids.")

    meta: bool = setting(True, "Stage 3: meta pseudo-labels.")
    student_start: float = setting(
        0.25, "Share of the epochs that the teacher trains alone.", 0, 0.99
    )
    distil: bool = setting(
        False, "Start the student as the teacher's copy, and teach it soft labels without noise."
    )
    cluster_epochs: int = setting(10, "Epochs in which the student learns the clusters.")
    feedback_weight: float = setting(1.0, "Weight of the student's feedback in the teacher's loss.")
    self_training: float = setting(0.0, "Weight of the teacher's loss on its own pseudo-labels.")
    label_momentum: float = setting(
        0.0, "Momentum of the average behind the pseudo-labels.", 0, 0.999
    )
    label_temperature: float = setting(1.0, "Temperature of the pseudo-labels' draw.", 0.01)
    label_anchor: float = setting(
        0.0, "Rate of correcting pseudo-labels for classes that are named too often on the source."
    )
    label_balance: float = setting(0.0, "As balance, for pseudo-labels.", 0, 1)
    confidence: float = setting(
        0.0,
        "Set the student's confidence to its source accuracy, or this if less; 0 for never.",
        0,
        1,
    )

    def __post_init__(self) -> None:
        for declared in fields(self):
            name, value, kind = declared.name, getattr(self, declared.name), declared.type
            low, high = declared.metadata["low"], declared.metadata["high"]
            if kind in (int, float):
                number = isinstance(value, Integral if kind is int else Real) and not isinstance(
                    value, bool
                )
                valid = number and low <= value <= high and math.isfinite(value)
                wanted = f"{'a whole' if kind is int else 'a'} number, "
                wanted += f"{low} or more" if high == math.inf else f"from {low} to {high}"
            elif kind in (bool, str):
                valid, wanted = isinstance(value, kind), "True or False" if kind is bool else "text"
            else:
                valid, wanted = value in get_args(kind), f"one of {', '.join(get_args(kind))}"
            if not valid:
                raise InputError(f"{name} must be {wanted}, not {value!r}.")
            if kind in (int, float):  # numpy's numbers cannot be saved as JSON
                object.__setattr__(self, name, kind(value))


def checked_changes(changes: dict[str, Any]) -> dict[str, Any]:
    """Some settings by name, as `Settings` would hold them."""
    known = [declared.name for declared in fields(Settings)]
    for name in changes.keys() - known:
        near = difflib.get_close_matches(name, known, 1)
        raise InputError(
            f"There is no setting {name!r}." + "".join(f" Did you mean {n}?" for n in near)
        )
    checked = Settings(**changes)
    return {name: getattr(checked, name) for name in changes}


def deciding(changes: dict[str, Any]) -> dict[str, Any]:
    """Those of some settings that tell one run from another. The memory at hand does not."""
    return {name: value for name, value in changes.items() if name != "memory_gb"}
