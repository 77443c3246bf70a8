"""The two recipes: how features are prepared, and which settings suit what comes out."""

from dataclasses import replace
from typing import NamedTuple

from tougda_fast.loaders.levels import NODES
from tougda_fast.preprocessing import preparation
from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.preprocessing.transforms import Standardisation
from tougda_fast.settings import Changes
from tougda_fast.tougda.committee.graphs import graph_committee, has_measurements
from tougda_fast.tougda.committee.nodes import node_committee
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.recipe import Recipe, RecipeInput, Setup

_AUTO = TougdaSettings(
    features="adapted",
    edge_features=True,
    # The features hold the neighbourhoods already, so one layer does. Its root weight lets it pass
    # over neighbours that mislead.
    input_layer=True,
    layers=1,
    root_weight=True,
    norm="mean",
    width=64,
    latent=0,
    prior=0.8,
    dropout=0.0,
    optimizer="adam",
    lr=0.01,
    student_lr=0.01,
    label_balance=1.0,
    pretrain=False,
    critic_weight=0.0,
)


class _Training(NamedTuple):
    """For one kind of input: the steps of the network member and of the student, and settings."""

    steps: int
    distil_steps: int
    settings: Changes


# Noise or dropout, and soft labels, keep the network close to a linear model, which transfers best.
# On nodes it reads only what the other members read, so it gets at most half of the vote.
_NODES = _Training(
    50,
    80,
    {
        "width": 32,
        "noise": 0.5,
        "label_smoothing": 0.3,
        "weight_decay": 0.01,
        "network_weight": 0.5,
    },
)
_KINDS = _Training(
    100, 200, {"dropout": 0.5, "label_smoothing": 0.3, "weight_decay": 0.004, "lr": 0.003}
)
# Measurements come as they are, so the network must read each graph's structure itself.
_MEASUREMENTS = _Training(
    800,
    300,
    {
        "layers": 2,
        "norm": "sym",
        "readout": "mean+max",
        "noise": 0.2,
        "weight_decay": 1e-4,
        "centroid_weight": 1.0,
        "lr": 0.005,
        "student_lr": 0.005,
    },
)
_LEAST_EPOCHS, _MOST_EPOCHS = 8, 200  # every graph is seen often, and a small set not by heart
_WIDEST = 128  # the network has a column for each class up to this, so time is linear in classes


def _prepare_auto(given: RecipeInput) -> Setup:
    """Fit the committee. Its members have their own features, whatever the network is to read."""
    asked = replace(_AUTO, **given.changes)
    pair = given.pair if asked.features == "adapted" else given.pair.fork()
    if given.coding.level == NODES:
        committee, training, batches = node_committee(pair, asked), _NODES, 1
    else:
        measured = has_measurements(pair)
        committee = graph_committee(pair, asked, measured)
        training = _MEASUREMENTS if measured else _KINDS
        batches = -(-max(pair.source.num_samples, pair.target.num_samples) // asked.batch_size)
    if pair is given.pair:
        preparation.scale_edge_attributes(pair)
    else:
        _prepare_plainly(given.pair, asked)

    epochs, distil_epochs = (
        min(max(steps // batches, _LEAST_EPOCHS), _MOST_EPOCHS)
        for steps in (training.steps, training.distil_steps)
    )
    chosen: Changes = training.settings | {"epochs": epochs, "distil_epochs": distil_epochs}
    chosen["pretrain_epochs"] = max(1, given.changes.get("epochs", epochs) // 5)
    chosen["width"] = max(chosen.get("width", _AUTO.width), min(given.target_type.outputs, _WIDEST))
    return Setup(replace(_AUTO, **chosen | given.changes), committee)


def _prepare_paper(given: RecipeInput) -> Setup:
    """No setting depends on the data."""
    settings = TougdaSettings(**given.changes)
    if settings.features == "adapted":
        _prepare_auto(given)  # for its features; this recipe has no use for the committee
    else:
        _prepare_plainly(given.pair, settings)
    if settings.features == "standardised" and not any(
        isinstance(step, Standardisation) for step, _ in given.pair.chain
    ):
        settings = replace(settings, features="given")  # there were no measurements
    return Setup(settings)


def _prepare_plainly(pair: Preparation, settings: TougdaSettings) -> None:
    if settings.features == "scaled":
        preparation.scale_weights(pair)
        preparation.scaled(pair)
        preparation.scale_edge_attributes(pair)
        return
    preparation.as_given(pair)
    if settings.features == "standardised":
        preparation.standardise(pair)


AUTO = Recipe("auto", _AUTO, _prepare_auto, version=2)
PAPER = Recipe("paper", TougdaSettings(), _prepare_paper)
RECIPES = {recipe.name: recipe for recipe in (AUTO, PAPER)}
