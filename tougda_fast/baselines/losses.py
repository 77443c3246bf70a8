"""The losses that several baselines use."""

import torch
from torch import Tensor
from torch.nn.functional import softplus


def domain_loss(scores: Tensor, num_source: int, weights: Tensor | None = None) -> Tensor:
    """Logistic loss of scores that should be high on the source's rows and low on the target's.

    Each domain counts for half. `weights` share that half among its samples.
    """
    scores = scores.flatten()
    weights = torch.ones_like(scores) if weights is None else weights
    halves = (
        softplus(sign * part) @ share / share.sum().clamp(min=1e-12)
        for sign, part, share in zip(
            (-1, 1), scores.tensor_split([num_source]), weights.tensor_split([num_source]),
            strict=True,
        )
    )  # fmt: skip
    return (next(halves) + next(halves)) / 2


def entropy(logits: Tensor) -> Tensor:
    """Of each row's softmax."""
    log_p = logits.T.log_softmax(0)
    return -(log_p.exp() * log_p).sum(0)
