"""Collects the bottleneck loss from whichever gated layers run inside a block."""

import threading

import torch
from torch import Tensor


class collect_bottleneck:
    """Sum the `kl` of every gated layer that this thread runs inside the block.

        with collect_bottleneck() as bottleneck:
            out = model(x, edge_index)
        loss = cross_entropy(out, y) + beta * bottleneck.loss

    A layer that runs twice counts twice. An outer block also counts what an inner one does.
    """

    def __init__(self) -> None:
        self.terms: list[Tensor] = []  # one a call, in order

    def __enter__(self) -> "collect_bottleneck":
        _open.scopes.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _open.scopes.pop()

    @property
    def loss(self) -> Tensor:
        """The sum so far; 0 if no gated layer ran."""
        return sum(self.terms[1:], self.terms[0]) if self.terms else torch.zeros(())


class _OpenScopes(threading.local):
    def __init__(self) -> None:
        self.scopes: list[collect_bottleneck] = []


_open = _OpenScopes()


def report_bottleneck(term: Tensor) -> None:
    """Add a scalar to every open `collect_bottleneck` block of this thread."""
    for scope in _open.scopes:
        scope.terms.append(term)
