"""What the teacher tells the student (Eq. 9 and 10)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from tougda_fast.ops import checks

# The two layouts of the logits tie at 2,048 rows of two classes, and sooner with more.
_MANY_ROWS = 1024


def weighted_cross_entropy(
    logits: Tensor, labels: Tensor, weights: Tensor, smoothing: float = 0.0
) -> Tensor:
    """The weighted mean of `-log softmax(logits)[label]`.

    Args:
        logits: `[samples, classes]`.
        labels: class numbers `[samples]`.
        weights: `[samples]`, not negative.
        smoothing: the fraction of each label that is spread over all classes.

    Returns:
        A scalar, which is 0 if every weight is.

    Examples:
        >>> logits, labels = torch.tensor([[0.0, 0.0], [9.0, 0.0]]), torch.tensor([0, 1])
        >>> round(weighted_cross_entropy(logits, labels, torch.tensor([1.0, 0.0])).item(), 3)
        0.693
    """
    if logits.shape[0] >= _MANY_ROWS:
        # Classes first: torch's softmax is several times faster across rows than along a short one.
        logits, labels = logits.T.unsqueeze(0), labels.unsqueeze(0)
    losses = cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing).flatten()
    return losses.dot(checks.cast(weights / weights.sum().clamp(min=1e-12), losses.dtype))


class ShareAnchor(torch.nn.Module):
    """An offset to the logits that makes a teacher predict the source's class priors on the source.

    A teacher that trains on its own labels drifts towards the classes that it already predicts too
    often. The source shows which those are. Nothing is assumed about the target's class priors.

    Args:
        classes: the number of classes.
        rate: the step size, in units of the logits' spread.
        memory: the factor by which the offset decays at each step.
    """

    offset: Tensor

    def __init__(self, classes: int, rate: float, memory: float = 0.97) -> None:
        super().__init__()
        self.rate, self.memory = rate, memory
        self.register_buffer("offset", torch.zeros(classes))

    @torch.no_grad()
    def forward(self, logits: Tensor, members: Tensor) -> Tensor:
        """Move the offset a step.

        Args:
            logits: `[samples, classes]`, the teacher's on source samples.
            members: `[classes, samples]`, their true labels, one-hot. An unlabelled one is all 0.

        Returns:
            The offset `[classes]`, to add to the teacher's logits.
        """
        # In units of the logits' spread: with a fixed step, a faint signal's labels would swing.
        centred = logits - logits.mean(0)
        spread = (centred - centred.mean(1, keepdim=True)).square().mean().sqrt() + 1e-6
        predicted = (3 / spread * (logits + self.offset).T).softmax(0) @ members.sum(0)
        error = ((members.sum(1) + 1) / (predicted + 1)).log()
        return self.offset.mul_(self.memory).add_(error * spread, alpha=self.rate)


class PseudoLabels(torch.nn.Module):
    """Draws hard labels, and their weights, from a teacher's probabilities (Eq. 9 and 10).

    With the defaults each label is a plain draw and weighs 1.

    Args:
        samples: the number of samples in the target.
        classes: the number of classes.
        momentum: above 0, draw from a running average of each sample's probabilities.
        temperature: below 1, favour the likeliest class.
        balance: weigh a label by how often it was drawn, to the power of minus this.

    Examples:
        >>> logits = torch.tensor([[50.0, 0.0], [0.0, 50.0]])
        >>> labels, weights = PseudoLabels(samples=10, classes=2)(logits, torch.tensor([3, 7]))
        >>> labels.tolist(), weights.tolist()
        ([0, 1], [1.0, 1.0])
    """

    average: Tensor

    def __init__(
        self,
        samples: int,
        classes: int,
        momentum: float = 0.0,
        temperature: float = 1.0,
        balance: float = 0.0,
    ) -> None:
        super().__init__()
        self.momentum, self.temperature, self.balance = momentum, temperature, balance
        self.register_buffer("average", torch.zeros(classes, samples))

    @torch.no_grad()
    def forward(self, logits: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """Draw labels for one batch.

        Args:
            logits: `[batch, classes]`, the teacher's.
            index: integers `[batch]`, the samples' positions in the target.

        Returns:
            labels: class numbers `[batch]`.
            weights: `[batch]`.
        """
        p = logits.T.float().softmax(0)  # [classes, samples]
        if self.momentum:
            p = p.lerp_(self.average.index_select(1, index), self.momentum)
        self.average.index_copy_(1, index, p)
        running = (p / p.amax(0)).pow(1 / self.temperature).cumsum(0)
        labels = (running[:-1] < torch.rand_like(p[0]) * running[-1]).sum(0)
        sizes = torch.zeros_like(p[:, 0]).index_add_(0, labels, torch.ones_like(p[0]))
        return labels, sizes.pow(-self.balance).index_select(0, labels)
