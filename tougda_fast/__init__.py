"""Unsupervised graph domain adaptation (TO-UGDA) on fused kernels."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tougda_fast.data import Domain, load_pair
    from tougda_fast.errors import InputError
    from tougda_fast.estimator import TOUGDA
    from tougda_fast.graph import Graph

__version__ = "0.2.0"
__all__ = ["TOUGDA", "Domain", "Graph", "InputError", "load_pair"]

# Loaded on first use, so that the layers come without the trainer, and `--help` without torch.
_HOMES = {
    "TOUGDA": "estimator",
    "Domain": "data",
    "Graph": "graph",
    "InputError": "errors",
    "load_pair": "data",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
