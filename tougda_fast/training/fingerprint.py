"""Describes a user's method or encoder as JSON, so that saved work is not taken for another's."""

import dataclasses
import functools
import hashlib
import inspect
from argparse import Namespace
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

# Their code is taken as fixed. Some of their globals are caches, which change as they are used.
_LIBRARIES = "tougda_fast", "torch", "torch_geometric", "numpy", "builtins"
_PLAIN = bool | int | float | str | None


def of_module(module: torch.nn.Module) -> Any:
    """Its layers' kinds, their plain public attributes, and its weights."""
    layers = [
        [name, type(layer).__qualname__, _options(layer)] for name, layer in module.named_modules()
    ]
    weights = (value for value in module.state_dict().values() if isinstance(value, Tensor))
    return [layers, [of_code(w) for w in weights if not torch.nn.parameter.is_lazy(w)]]


def _options(layer: torch.nn.Module) -> dict[str, Any]:
    public = ((k, v) for k, v in vars(layer).items() if k[0] != "_" and k != "training")
    return {name: of_code(value, 1) for name, value in public}


def of_code(value: Any, depth: int = 6) -> Any:
    """The source of a function or class, and of the values and functions that it names."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, Tensor) and value.layout == torch.strided:
        value = value.detach().cpu().double().numpy()
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return [value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    parts = _parts(value) if depth else None
    if parts is None:
        return getattr(value, "__name__", type(value).__qualname__)
    return [of_code(part, depth - (not isinstance(value, list | tuple))) for part in parts]


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, functools.partial):
        return value.func, value.args, *sorted(value.keywords.items())
    if inspect.ismethod(value):
        return value.__func__, value.__self__
    if inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return _source(value), value.__defaults__, value.__kwdefaults__, cells, _named(value)
    if inspect.isclass(value):
        return None if _is_library(value.__module__) else (value.__bases__, *_members(value))
    if isinstance(value, torch.nn.Module):  # it may be in training by now
        return None
    holds_settings = dataclasses.is_dataclass(value) or isinstance(
        value, SimpleNamespace | Namespace
    )
    if holds_settings or (callable(value) and not hasattr(value, "__name__")):
        return type(value), *sorted(getattr(value, "__dict__", {}).items())
    return None


def _is_library(module: str | None) -> bool:
    return (module or "builtins").partition(".")[0] in _LIBRARIES


def _source(function: Any) -> Any:
    try:
        return inspect.getsource(function)
    except OSError:  # typed at a prompt
        return function.__code__.co_code.hex(), function.__code__.co_consts


def _members(kind: type) -> list[tuple[str, Any]]:
    """Without what Python, or PyG, adds to a class once it has been used."""
    return [
        (name, value)
        for name, value in sorted(vars(kind).items())
        if (value.__module__ == kind.__module__ if inspect.isfunction(value) else name[:2] != "__")
    ]


def _named(function: Any) -> list[Any]:
    """The globals that it names, and the attributes that it names of the modules among those."""
    names = [] if _is_library(function.__module__) else _names(function.__code__)
    found = [function.__globals__.get(name) for name in names]
    modules = (m for m in found if inspect.ismodule(m) and not _is_library(m.__name__))
    found += [vars(module).get(name) for module in list(modules) for name in names]
    return [value for value in found if not (value is None or inspect.ismodule(value))]


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for nested in inner for name in _names(nested))]
