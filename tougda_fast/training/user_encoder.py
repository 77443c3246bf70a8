"""Lets a module written for PyG be the encoder."""

import copy
import hashlib
import inspect
from collections.abc import Callable

import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.graph import Graph
from tougda_fast.loaders.batching import Prepared
from tougda_fast.preprocessing.transforms import dense
from tougda_fast.training.network import Shape

EncoderSource = torch.nn.Module | Callable[[int], torch.nn.Module]


def new_module(source: EncoderSource, features: int) -> torch.nn.Module:
    """A copy of the user's module, or what their function builds for this many features."""
    return copy.deepcopy(source) if isinstance(source, torch.nn.Module) else source(features)


def with_dense_features(domain: Prepared) -> Prepared:
    """The domain as a user's encoder gets it."""
    return domain._replace(x=dense(domain.x))


def fingerprint(module: torch.nn.Module) -> list[object]:
    """Its layers, their public attributes and its weights as JSON, to tell it from another."""
    layers = [
        [name, type(layer).__qualname__, _options(layer)] for name, layer in module.named_modules()
    ]
    weights = (value for value in module.state_dict().values() if isinstance(value, Tensor))
    return [layers, [_as_json(w) for w in weights if not torch.nn.parameter.is_lazy(w)]]


def _options(layer: torch.nn.Module) -> dict[str, object]:
    public = ((k, v) for k, v in vars(layer).items() if k[0] != "_" and k != "training")
    return {name: _as_json(value) for name, value in public}


def _as_json(value: object) -> object:
    """Numbers and text as they are, a tensor by its digest, and anything else by its name."""
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, list | tuple):
        return [_as_json(part) for part in value]
    if isinstance(value, Tensor) and value.layout == torch.strided:
        array = value.detach().cpu().double().numpy()
        return [array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
    return getattr(value, "__name__", type(value).__qualname__)


class UserEncoder(torch.nn.Module):
    """Calls a copy of the module as `module(x, edge_index)`.

    It also gets `edge_weight` and `edge_attr` by name, if the data has them and it takes them.
    """

    def __init__(self, source: EncoderSource, shape: Shape) -> None:
        super().__init__()
        self.module = new_module(source, shape.features)
        self._takes = set(inspect.signature(self.module.forward).parameters)
        # A trial on two nodes shows the width, and gives lazy layers theirs.
        trial = Graph.from_edge_index(torch.tensor([[0, 1], [1, 0]]))
        attributes = torch.zeros(2, shape.edge_features) if shape.edge_features else None
        try:
            with torch.no_grad():
                out = self.cpu().eval()(torch.zeros(2, shape.features), trial, None, attributes)
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"The encoder fails when called as encoder(x, edge_index) with {shape.features} "
                f"features a node: {error}"
            ) from error
        if not isinstance(out, Tensor) or out.ndim != 2 or len(out) != 2:
            raise InputError("The encoder must return one tensor, with a row for each node.")
        self.out_channels = out.shape[1]
        self.train()
        for layer in self.module.modules():
            if getattr(layer, "cached", False) is True:
                raise InputError(
                    f"The encoder's {type(layer).__name__} has cached=True, but it will see more "
                    "than one graph. Build it with cached=False."
                )

    def forward(
        self, x: Tensor, graph: Graph, edge_weight: Tensor | None, edge_attr: Tensor | None
    ) -> Tensor:
        given = {"edge_weight": edge_weight, "edge_attr": edge_attr}
        extra = {
            name: value
            for name, value in given.items()
            if value is not None and name in self._takes
        }
        return self.module(x, graph.cached("edge_index", lambda: graph.edge_index), **extra)
