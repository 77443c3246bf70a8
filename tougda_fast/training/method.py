"""A method: a network, how to train it, and the settings to do that with."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from tougda_fast.errors import InputError
from tougda_fast.training.loop import Plan
from tougda_fast.training.network import Network, Shape, gated_encoder
from tougda_fast.training.settings import Settings, checked_changes
from tougda_fast.training.task import Task

Kind = Literal["networks", "sets"]


def gated_network(shape: Shape, settings: Settings) -> Network:
    return Network(gated_encoder(shape, settings), shape, settings)


class Method(NamedTuple):
    """What `method=` takes. Without `settings`, a recipe chooses them."""

    name: str
    plan: Callable[[Task], Plan]
    settings: dict[str, Any] | None = None
    network: Callable[[Shape, Settings], Network] = gated_network
    kinds: tuple[Kind, ...] = ("networks", "sets")  # the data that it takes
    samples: bool = False  # whether it can train on sampled batches, or in several processes
    own_encoder: bool = False  # whether its encoder is the point, so that a user's cannot stand in

    def settings_for(self, whole_graphs: bool) -> dict[str, Any] | None:
        """The settings for one kind of data. The wrong kind is refused."""
        if ("sets" if whole_graphs else "networks") not in self.kinds:
            nodes, graphs = "the nodes of one network", "the graphs of a set"
            given, taken = (graphs, nodes) if whole_graphs else (nodes, graphs)
            raise InputError(
                f"The method {self.name} classifies {taken}, but this data asks for {given}. "
                "Choose another method, such as tougda or gcn."
            )
        return self.settings and checked_changes(self.settings)
