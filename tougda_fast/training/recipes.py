"""The two recipes: how features are prepared, and which settings suit what comes out."""

from typing import Any, Literal

from ..data import preparation
from ..data.preparation import Preparation
from .settings import Settings

Recipe = Literal["auto", "paper"]
Changes = dict[str, Any]  # settings that differ from the defaults of `Settings`

_AUTO: Changes = {
    "features": "adapted",
    "edge_features": True,
    "optimizer": "adam",
    "lr": 0.01,
    "student_lr": 0.01,
    "anneal": True,
    "prior": 0.8,
    "match_shares": True,
    "student_start": 0.4,
    "self_training": 1.0,
    "label_momentum": 0.8,
    "label_temperature": 0.1,
    "label_share": 0.7,
    "label_balance": 0.5,
}
RECIPES: dict[str, Changes] = {"auto": _AUTO, "paper": {}}

# What `auto` adds for each kind of prepared features. "updates" is the number of steps that
# adaptation aims for; the epochs of every stage follow from it.
_NETWORK: Changes = {
    "width": 32,
    "out_width": 16,
    "layers": 1,
    "input_layer": True,
    "weight_decay": 0.01,
    "updates": 100,
}
_PROFILES: dict[str, Changes] = {
    "smoothed": _NETWORK | {"steps": 10, "teleport": 0.1},
    "local": _NETWORK | {"root_weight": True},
    "subtrees": {
        "width": 32,
        "layers": 1,
        "input_layer": True,
        "root_weight": True,
        "weight_decay": 1e-4,
        "updates": 100,
    },
    "values": {
        "width": 64,
        "layers": 3,
        "root_weight": True,
        "weight_decay": 1e-4,
        "readout": "mean+max",
        "dropout": 0.0,
        "norm": "none",
        "lr": 0.005,
        "student_lr": 0.005,
        "noise": 0.2,
        "updates": 540,
    },
    "plain": {"updates": 200},
}
_LEAST_EPOCHS = 8


def prepare(pair: Preparation, recipe: str, changes: Changes) -> Settings:
    """Prepare the pair's features in place, and settle every setting. `changes` have the last word."""
    asked = Settings(**RECIPES[recipe] | changes)
    profile = _prepare_features(pair, asked)
    if recipe != "auto":
        return asked
    chosen = dict(_PROFILES[profile])
    larger = max(pair.source.num_samples, pair.target.num_samples)
    steps = 1 if pair.source.ptr is None else -(-larger // asked.batch_size)
    epochs = changes.get("epochs", max(_LEAST_EPOCHS, round(chosen["updates"] / steps)))
    del chosen["updates"]
    short = max(1, round(epochs / 10))
    chosen |= {"epochs": epochs, "pretrain_epochs": short, "cluster_epochs": short}
    return Settings(**_AUTO | chosen | changes)


def _prepare_features(pair: Preparation, settings: Settings) -> str:
    """Returns the name of the profile that suits the result."""
    whole_graphs = pair.source.ptr is not None
    if settings.features == "given":
        preparation.as_given(pair)
        return "plain"
    preparation.scale_weights(pair)
    if settings.features == "scaled":
        preparation.scaled(pair)
        profile = "values" if whole_graphs else "plain"
    elif whole_graphs:
        profile = "subtrees" if preparation.for_sets(pair, settings.subtree_depth) else "values"
    else:
        profile = "smoothed" if preparation.for_networks(pair) else "local"
    preparation.scale_edge_attributes(pair)
    return profile
