"""One small maximum-likelihood fit, which serves the gates, calibration and the neighbour prior."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tougda_fast.data.arrays import Array

_ITERATIONS = 25  # of L-BFGS, on a handful of weights
_MOST_VALUES = 200_000  # samples times classes; more would hardly move so few parameters
_LEAST_SAMPLES = 2000
_PENALTY = 0.1  # per squared parameter, in nats: it only matters where samples are few


class LogLinear(NamedTuple):
    """p(class | sample) = softmax(bias + sum over k of weights[k] * terms[k])."""

    weights: Tensor  # [terms]
    bias: Tensor  # [classes]

    def logits(self, terms: Tensor) -> Tensor:
        """`[classes, samples]`, from terms of shape `[terms, classes, samples]`."""
        return (self.weights @ terms.flatten(1)).view(terms.shape[1:]).add_(self.bias[:, None])


def fit_log_linear(terms: Tensor, evidence: Tensor, priors: Tensor) -> LogLinear:
    """Maximise the sum over samples of log sum over classes of evidence * p(class | sample).

    With one-hot evidence this is logistic regression. With likelihood ratios it needs no labels.

    Args:
        terms: `[terms, classes, samples]`. Classes come first, where torch's softmax is fastest.
        evidence: `[classes, samples]`, the likelihood of what was seen of a sample, given a class.
        priors: `[classes]`, the probabilities that the bias starts from and is pulled towards.
    """
    if terms.shape[2] > (most := max(_MOST_VALUES // len(priors), _LEAST_SAMPLES)):
        some = torch.randperm(terms.shape[2])[:most]
        terms, evidence = terms[..., some], evidence[:, some]
    count, samples = len(terms), terms.shape[2]
    scale = 1 / terms.flatten(1).std(1).clamp(min=1e-6)

    def model(values: Array) -> LogLinear:
        weights, bias = torch.from_numpy(values).float().tensor_split([count])
        return LogLinear(weights * scale, bias + priors.log())

    def loss_and_gradient(values: Array) -> tuple[float, Array]:
        prior = model(values).logits(terms).softmax(0).add_(1e-12)
        joint = prior * evidence
        total = joint.sum(0)
        error = prior.sub_(joint.div_(total))  # the gradient with respect to the logits
        gradient = torch.cat([terms.flatten(1) @ error.flatten() * scale, error.sum(1)]).numpy()
        loss = float(_PENALTY * values @ values) - float(total.log().sum(dtype=torch.float64))
        return loss / samples, (gradient + 2 * _PENALTY * values) / samples

    start = np.append(np.full(count, 0.5), np.zeros(len(priors)))
    return model(_minimiser()(loss_and_gradient, start))


@cache
def _minimiser() -> Callable[[Callable[[Array], tuple[float, Array]], Array], Array]:
    """L-BFGS with scipy's BLAS on one thread. Its idle threads would spin while torch's wait for a
    core, which made these fits fifteen times slower."""
    from scipy.optimize import minimize
    from threadpoolctl import ThreadpoolController

    blas, options = ThreadpoolController(), {"maxiter": _ITERATIONS, "ftol": 1e-6}

    def minimiser(function: Callable[[Array], tuple[float, Array]], start: Array) -> Array:
        with blas.limit(limits=1, user_api="blas"):
            return minimize(function, start, jac=True, method="L-BFGS-B", options=options).x

    return minimiser
