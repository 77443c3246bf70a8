"""The two recipes: how features are prepared, and which settings suit what comes out."""

from dataclasses import replace
from typing import NamedTuple

from tougda_fast.preprocessing import preparation
from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.preprocessing.transforms import Standardisation
from tougda_fast.settings import Changes
from tougda_fast.tougda.network_features import prepare_networks
from tougda_fast.tougda.set_features import is_discrete, name_subtrees, scale_values, summary_score
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.recipe import Recipe, RecipeInput, Setup

_AUTO: Changes = {
    "features": "adapted",
    "edge_features": True,
    "optimizer": "adam",
    "latent": 16,
    "dropout": 0.5,
    "anneal": True,
    "confidence": 1.0,
    "prior": 0.8,
    "critic_weight": 0.005,
    "match_shares": True,
    "student_start": 0.4,
    "distil": True,
    "self_training": 1.0,
    "label_momentum": 0.8,
    "label_temperature": 0.1,
    "label_balance": 1.0,
}


class _Profile(NamedTuple):
    """What `auto` adds for one kind of prepared features."""

    updates: int  # the steps that adaptation aims for; every stage's epochs follow from it
    lr: float
    settings: Changes


_NARROW: Changes = {"width": 32, "layers": 1, "input_layer": True}
# Heavy noise and soft labels keep the network close to a ridge classifier, which transfers well.
_NETWORK = _NARROW | {
    "out_width": 16,
    "dropout": 0.0,
    "label_smoothing": 0.3,
    "pair_width": 8,
    "edge_contrast": 3.0,
    "weight_decay": 0.01,
}
_SMOOTHED = _Profile(
    100,
    0.01,
    _NETWORK
    | {
        "steps": 2,
        "teleport": 0.1,
        "noise": 1.2,
        "balance": 0.75,
        # More inflates a lopsided target's small classes. With less, a noisy one's largest grows.
        "label_balance": 0.2,
    },
)
_LOCAL = _Profile(
    100,
    0.01,
    _NETWORK
    | {
        "root_weight": True,
        "norm": "mean",
        "noise": 0.5,
        "weight_decay": 0.02,
        "self_training": 0.5,
    },
)
_CURVED = _Profile(
    300, 0.01, _LOCAL.settings | {"noise": 0.1, "self_training": 1.0, "weight_decay": 3e-4}
)
_SUBTREES = _Profile(
    180,
    0.003,
    _NARROW
    | {
        "self_training": 0.3,
        "critic_weight": 0.0,  # molecule sets differ in their class shares above all
        "width": 64,
        "label_smoothing": 0.3,
        "root_weight": True,
        "weight_decay": 0.004,
    },
)
_VALUES = _Profile(
    1000,
    0.005,
    {
        "width": 64,
        "layers": 2,
        "input_layer": True,
        "prior": 0.9,
        "root_weight": True,
        "readout": "mean+max",
        "dropout": 0.0,
        "noise": 0.2,
        "centroid_weight": 1.0,
        "weight_decay": 1e-4,
    },
)
_PLAIN = _Profile(200, 0.01, {})
_LEAST_EPOCHS, _MOST_EPOCHS = 16, 300


def _prepare_paper(given: RecipeInput) -> Setup:
    """No setting depends on the data."""
    settings = TougdaSettings(**given.changes)
    _prepare_features(given.pair, settings)
    if settings.features == "standardised" and not any(
        isinstance(step, Standardisation) for step, _ in given.pair.chain
    ):
        settings = replace(settings, features="given")  # there were no measurements
    return Setup(settings)


def _prepare_auto(given: RecipeInput) -> Setup:
    pair, changes = given.pair, given.changes
    asked = TougdaSettings(**_AUTO | changes)
    profile = _prepare_features(pair, asked)
    larger = max(pair.source.num_samples, pair.target.num_samples)
    steps = 1 if pair.source.ptr is None else -(-larger // asked.batch_size)
    epochs = changes.get(
        "epochs", min(_MOST_EPOCHS, max(_LEAST_EPOCHS, round(profile.updates / steps)))
    )
    short = max(1, round(epochs / 10))
    schedule: Changes = {"epochs": epochs, "pretrain_epochs": short}
    rates: Changes = {"lr": profile.lr, "student_lr": round(0.3 * profile.lr, 4)}
    return Setup(TougdaSettings(**_AUTO | profile.settings | schedule | rates | changes))


AUTO = Recipe("auto", TougdaSettings(**_AUTO), _prepare_auto)
PAPER = Recipe("paper", TougdaSettings(), _prepare_paper)
RECIPES = {recipe.name: recipe for recipe in (AUTO, PAPER)}


def _prepare_features(pair: Preparation, settings: TougdaSettings) -> _Profile:
    whole_graphs = pair.source.ptr is not None
    if settings.features in ("given", "standardised"):
        preparation.as_given(pair)
        if settings.features == "standardised":
            preparation.standardise(pair)
        return _PLAIN
    preparation.scale_weights(pair)
    if settings.features == "scaled":
        preparation.scaled(pair)
        profile = _VALUES if whole_graphs else _PLAIN
    elif not whole_graphs:
        kind, accuracy = prepare_networks(pair)
        profile = _measured(
            {"smoothed": _SMOOTHED, "local": _LOCAL, "curved": _CURVED}[kind], pair, accuracy
        )
    elif is_discrete(pair):
        profile = _measured(_SUBTREES, pair, name_subtrees(pair, settings.subtree_depth))
    else:
        scale_values(pair)
        profile = _measured(_VALUES, pair, summary_score(pair))
    preparation.scale_edge_attributes(pair)
    return profile


def _measured(profile: _Profile, pair: Preparation, accuracy: float) -> _Profile:
    """Fit a profile to the number of classes, and to a probe's held-out accuracy on the source."""
    classes = int(pair.labels.max()) + 1
    above_chance = max(0.0, accuracy * classes - 1) / (classes - 1)
    # Self-training moves boundaries into gaps between clusters. Where even the source's classes
    # mostly overlap, those gaps are not between classes, and the teacher is never sure.
    apart = min(1.0, max(0.0, 3 * above_chance - 1))
    # Weight decay is a prior: it would drown a faint signal, and many labels outweigh it.
    decay = (0.4 + 0.6 * apart) * min(1.0, max(0.1, 10_000 / int((pair.labels >= 0).sum())))
    base = TougdaSettings(**_AUTO | profile.settings)
    measured = {
        "self_training": round(apart * base.self_training, 2),
        # Alignment needs the target's classes told apart twice: to weigh them, and to move them.
        "critic_weight": round(apart**2 * base.critic_weight, 4),
        "centroid_weight": round(apart**2 * base.centroid_weight, 2),
        "label_anchor": round(0.6 * (1 - apart), 2),
        "label_temperature": round(0.01 + 0.09 * apart, 3),
        "weight_decay": round(decay * base.weight_decay, 5),
        "confidence": round(max(accuracy, 1 / classes, 0.01), 2),
        "width": max(base.width, 2 * classes),
    }
    if profile is _VALUES:  # where a summary parts the classes, the network goes well beyond it
        measured["confidence"] = round(apart + (1 - apart) * measured["confidence"], 2)
        # Where it does not, the network has room to learn the source by heart.
        measured["noise"] = round(base.noise + 0.5 * (1 - apart), 2)
    if "out_width" in profile.settings:
        measured["out_width"] = max(profile.settings["out_width"], 2 * classes)
    return profile._replace(settings=profile.settings | measured)
