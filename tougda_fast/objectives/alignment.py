"""Stage 2's adversarial term (Eq. 7)."""

import math
from typing import Any

import torch
from torch import Tensor

from tougda_fast.nn.critic import Critic


def donsker_varadhan(source_scores: Tensor, target_scores: Tensor) -> Tensor:
    """`mean_s D - log mean_t exp D`, a lower bound on KL(P_s || P_t) for any critic D (Eq. 7).

    Args:
        source_scores: `[source samples]`, the critic's scores.
        target_scores: `[target samples]`.

    Returns:
        A scalar.

    Examples:
        >>> donsker_varadhan(torch.tensor([1.0, 3.0]), torch.tensor([0.5])).item()
        1.5
    """
    return source_scores.mean() - target_scores.logsumexp(0) + math.log(len(target_scores))


def centroid_gap(source: Tensor, target: Tensor, in_source: Tensor, in_target: Tensor) -> Tensor:
    """The squared distance between each class's two centroids, over the source's total variance.

    This is Eq. 7 within each class: for two Gaussians of equal covariance, the best critic has this
    closed form. A class is weighted by the smaller of its two class priors, so neither a change of
    priors nor a missing class pulls on anything.

    Args:
        source: `[source samples, width]` embeddings.
        target: `[target samples, width]` embeddings.
        in_source: `[classes, source samples]`, how far each sample belongs to each class.
        in_target: `[classes, target samples]`, likewise.

    Returns:
        A scalar.
    """
    sizes = [members.sum(1, keepdim=True) for members in (in_source, in_target)]
    priors = torch.minimum(*(size / size.sum().clamp(min=1e-6) for size in sizes))
    gap = in_source @ source / (sizes[0] + 1e-6) - in_target @ target / (sizes[1] + 1e-6)
    return (priors * gap.square()).sum() / (source.var(0, correction=0).sum() + 1e-6)


class _Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return -grad


def reverse_gradient(x: Tensor) -> Tensor:
    """The gradient reversal layer (Ganin et al., 2016).

    Args:
        x: of any shape.

    Returns:
        `x` itself, with its gradient negated.

    Examples:
        >>> x = torch.ones(2, requires_grad=True)
        >>> reverse_gradient(x).sum().backward()
        >>> x.grad.tolist()
        [-1.0, -1.0]
    """
    return _Reversal.apply(x)


class Alignment(torch.nn.Module):
    """Eq. 8's min-max game as one loss, whose value is the bound on KL(P_s || P_t).

    Minimising it moves the embeddings to lower the bound and this module's critic to raise it.

    Args:
        width: that of the embeddings.
        samples: the most embeddings that the critic sees of each domain. More are subsampled.

    Examples:
        >>> Alignment(width=8)(torch.randn(20, 8), torch.randn(30, 8)).shape
        torch.Size([])
    """

    def __init__(self, width: int, samples: int = 1024) -> None:
        super().__init__()
        self.critic, self.samples = Critic(width), samples

    def forward(
        self, source: Tensor, target: Tensor, source_weight: Tensor | None = None
    ) -> Tensor:
        """Estimate the bound.

        Args:
            source: `[source samples, width]` embeddings.
            target: `[target samples, width]` embeddings.
            source_weight: `[source samples]`, to draw the source by importance, for instance to
                match the target's class priors.

        Returns:
            A scalar.
        """
        if source_weight is not None:
            drawn = torch.multinomial(
                source_weight, min(self.samples, len(source)), replacement=True
            )
            source = source.index_select(0, drawn)
        source, target = self._sample(source), self._sample(target)
        scores = reverse_gradient(self.critic(reverse_gradient(torch.cat([source, target]))))
        return donsker_varadhan(*scores.split([len(source), len(target)]))

    def _sample(self, z: Tensor) -> Tensor:
        if len(z) <= self.samples:
            return z
        return z.index_select(0, torch.randint(len(z), (self.samples,), device=z.device))
