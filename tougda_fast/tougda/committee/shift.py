"""Tells an offset between two domains from a change in their class proportions.

Either moves the mean. Centring removes the first, and spoils a target that has the second.
"""

import torch
from torch import Tensor

from tougda_fast.tougda.committee.members import Known
from tougda_fast.tougda.committee.models import Features, rows_at

_MOST_ROWS = 5000  # of the target
_ROUNDS = 20  # of EM
_SHRINKAGE = 0.1  # of the covariance, towards a multiple of the identity


def has_offset(x: Features, known: Known) -> bool:
    """Whether the target is likelier as the source moved, or as its classes in other proportions.

    Each class is taken for a Gaussian, and all share one covariance.
    """
    source, target = (
        rows_at(x[0], known.rows),
        rows_at(x[1], torch.randperm(len(x[1]))[:_MOST_ROWS]),
    )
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
