"""What the teacher tells the student (Eq. 9 and 10)."""

import torch
from torch import Tensor


def weighted_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of -log softmax(logits)[label]; 0 if every weight is."""
    # Classes first: torch's softmax is several times faster across rows than along a short one.
    picked = logits.T.log_softmax(0).gather(0, labels.unsqueeze(0)).squeeze(0)
    return -(picked @ weights.to(picked.dtype)) / weights.sum().clamp(min=1e-12)


class PseudoLabels(torch.nn.Module):
    """Draws hard labels, and their weights, from a teacher's probabilities.

    With the defaults each label is a plain draw and weighs 1.

    Args:
        momentum: draw from a running average of each sample's probabilities.
        temperature: below 1, favour the likeliest class.
        share: give weight only to this share of each class, the most confident.
        balance: weigh a class by its size to the power of minus this.
    """

    average: Tensor

    def __init__(
        self,
        samples: int,
        classes: int,
        momentum: float = 0.0,
        temperature: float = 1.0,
        share: float = 1.0,
        balance: float = 0.0,
    ) -> None:
        super().__init__()
        self.momentum, self.temperature, self.share, self.balance = (
            momentum,
            temperature,
            share,
            balance,
        )
        self.register_buffer("average", torch.zeros(classes, samples))

    @torch.no_grad()
    def forward(self, logits: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """Labels and weights for the samples at `index`, whose `logits` these are."""
        p = logits.T.float().softmax(0)  # [classes, samples]
        if self.momentum:
            p = p.lerp_(self.average.index_select(1, index), self.momentum)
            self.average.index_copy_(1, index, p)
        confidence = p.amax(0)
        running = (p / confidence).pow(1 / self.temperature).cumsum(0)
        labels = (running[:-1] < torch.rand_like(confidence) * running[-1]).sum(0)
        weights = torch.ones_like(confidence)
        if self.share == 1 and not self.balance:
            return labels, weights
        sizes = torch.zeros_like(p[:, 0]).index_add_(0, labels, weights)
        order = (
            labels - p.gather(0, labels[None])[0] / p.sum(0) / 2
        ).argsort()  # by class, surest first
        rank = torch.empty_like(weights).index_copy_(0, order, weights.cumsum(0) - 1)
        rank -= (sizes.cumsum(0) - sizes)[labels]
        return labels, (rank < self.share * sizes[labels]) * sizes[labels] ** -self.balance
