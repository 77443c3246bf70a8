"""Tells an offset between two domains from a change in their class proportions.

Either moves the mean. Centring removes the first, and spoils a target that has the second.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from tougda_fast.tougda.committee.members import Known

_ROUNDS = 20  # of EM
_SHRINKAGE = 0.1  # of the covariance, towards a multiple of the identity


def has_offset(source: Tensor, known: Known, target: Tensor) -> bool:
    """Whether the target is likelier as the source moved, or as its classes in other proportions.

    Each class is taken for a Gaussian, and all share one covariance. The arguments are those of
    `class_aware_offset`.
    """
    means = known.one_hot.T @ source / known.one_hot.sum(0).clamp(min=1)[:, None]
    residuals = source - means[known.labels]
    covariance = residuals.T @ residuals / len(source)
    covariance.diagonal().add_(_SHRINKAGE * covariance.diagonal().mean() + 1e-3)
    whitening = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
    centres = means @ whitening

    def log_densities(rows: Tensor) -> Tensor:
        return torch.cdist(centres, rows @ whitening).square() / -2  # [classes, rows]

    def log_likelihood(densities: Tensor, priors: Tensor) -> float:
        return float((densities + priors.log()[:, None]).logsumexp(0).mean())

    moved = log_densities(target - target.mean(0) + source.mean(0))
    in_place, priors = log_densities(target), known.priors
    for _ in range(_ROUNDS):
        priors = (in_place + priors.log()[:, None]).softmax(0).mean(1)
    # Akaike's correction: an offset has a parameter a column, and two sample means always differ.
    by_chance = source.shape[1] * (1 / len(source) + 1 / len(target))
    return log_likelihood(moved, known.priors) - by_chance > log_likelihood(in_place, priors)


def class_aware_offset(source: Tensor, known: Known, target: Tensor, guesses: Tensor) -> Tensor:
    """`[width]`: how far target rows lie, on average, from the source's means of their classes.

    Args:
        source: `[known samples, width]`.
        known: their labels.
        target: `[samples, width]`.
        guesses: `[samples]`, the class that each of those is taken for.
    """
    classes = len(known.priors)
    matched = guesses.bincount(minlength=classes) / known.labels.bincount(minlength=classes)
    return target.mean(0) - normalize(matched[known.labels], p=1, dim=0) @ source
