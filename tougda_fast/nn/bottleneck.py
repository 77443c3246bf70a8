"""Collects the bottleneck loss from whichever gated layers run inside a block."""

import threading

import torch
from torch import Tensor


class collect_bottleneck:
    """Sum the `kl` of every gated layer that this thread runs inside the block.

    This is the structure term of the bottleneck in Eq. 8. A layer that runs twice counts twice. An
    outer block also counts what an inner one does.

    Attributes:
        terms: one scalar for each call, in order.

    Examples:
        >>> from tougda_fast.nn import GIBEncoder
        >>> model = GIBEncoder(4, 8, num_layers=2)
        >>> with collect_bottleneck() as bottleneck:
        ...     out = model(torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]]))
        >>> loss = out.square().mean() + 0.01 * bottleneck.loss
        >>> len(bottleneck.terms)
        2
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
    """Add a term of your own to every open `collect_bottleneck` block of this thread.

    Args:
        term: a scalar.
    """
    for scope in _open.scopes:
        scope.terms.append(term)
