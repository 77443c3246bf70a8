"""A method: a model, how to train it, and the settings to do that with."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tougda_fast.errors import InputError
from tougda_fast.loaders.levels import LEVELS, Kind, Level
from tougda_fast.settings import Changes
from tougda_fast.training.loop import Plan
from tougda_fast.training.network import Network, Shape, gated_encoder
from tougda_fast.training.settings import Settings
from tougda_fast.training.task import Task
from tougda_fast.training.user_encoder import EncoderSource, UserEncoder


def gated_network(shape: Shape, settings: Settings) -> Network:
    """The default model: the gated encoder, the level's readout and a linear head."""
    return Network(gated_encoder(shape, settings), shape, settings)


class Method(NamedTuple):
    """What `method=` takes.

    Attributes:
        name: its name in results and saved models.
        plan: a function from a `Task` to the `Plan` that the loop runs.
        settings: its values for some settings, by name. If None, a recipe chooses them.
        network: a function from a `Shape` and the settings to a new, untrained model.
        kinds: the data that it takes: "networks" (one graph a domain), "sets" of graphs, or both.
        samples: whether it can train on sampled batches, and in several processes.
        own_encoder: whether its encoder is the point, so that a user's cannot stand in.
        version: raise it when you change what the method does. Checkpoints and a study's records
            of another version are then not reused.

    Examples:
        >>> from tougda_fast.baselines.plans import SOURCE_ONLY, source_only
        >>> deep = Method("deep-gcn", source_only, SOURCE_ONLY | {"layers": 3}, samples=True)
        >>> deep._replace(version=2).name
        'deep-gcn'
    """

    name: str
    plan: Callable[[Task[Any]], Plan]
    settings: Changes | None = None
    network: Callable[[Shape, Settings], Network] = gated_network
    kinds: tuple[Kind, ...] = ("networks", "sets")
    samples: bool = False
    own_encoder: bool = False
    version: int = 1

    def check_takes(self, level: Level) -> None:
        """Raise `InputError` if the method is not for data of this level."""
        if level.kind not in self.kinds:
            taken = " or ".join(own.samples for own in LEVELS.values() if own.kind in self.kinds)
            raise InputError(
                f"The method {self.name} classifies {taken}, but this data asks for "
                f"{level.samples}. Choose another `method=`, such as tougda or gcn."
            )

    def new_network(
        self, shape: Shape, settings: Settings, encoder: EncoderSource | None = None
    ) -> Network:
        """An untrained model: the method's own, or one around a user's `encoder`."""
        if encoder is None:
            return self.network(shape, settings)
        if self.own_encoder:
            raise InputError(
                f"The method {self.name} is defined by its own encoder. Leave out `encoder=`, or "
                "choose a method that takes one, such as tougda or dann."
            )
        return Network(UserEncoder(encoder, shape), shape, settings)
