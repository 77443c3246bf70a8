"""A method: a network, how to train it, and the settings to do that with."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tougda_fast.training.loop import Plan
from tougda_fast.training.network import Network, Shape, gated_encoder
from tougda_fast.training.settings import Settings
from tougda_fast.training.task import Task


def gated_network(shape: Shape, settings: Settings) -> Network:
    return Network(gated_encoder(shape, settings), shape, settings)


class Method(NamedTuple):
    """What `method=` takes. Without `settings`, a recipe chooses them."""

    name: str
    plan: Callable[[Task], Plan]
    settings: dict[str, Any] | None = None
    network: Callable[[Shape, Settings], Network] = gated_network

    def settings_for(self, whole_graphs: bool) -> dict[str, Any] | None:
        return self.settings
