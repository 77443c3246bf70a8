"""Stage 1: contrastive pre-training (Eq. 2)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize


def info_nce(first: Tensor, second: Tensor, temperature: float = 0.5) -> Tensor:
    """The InfoNCE loss (Eq. 2).

        mean over i of -log softmax_k(cos(first_i, second_k) / temperature) at k = i

    Args:
        first: `[samples, width]`, one view of the samples.
        second: `[samples, width]`, another view of them, in the same order.
        temperature: the lower, the more the hardest negatives count.

    Returns:
        A scalar.

    Examples:
        >>> round(info_nce(torch.eye(2), torch.eye(2)).item(), 3)
        0.127
    """
    similarity = normalize(first) @ normalize(second).T / temperature
    return cross_entropy(similarity, torch.arange(len(first), device=first.device))


class Contrastive(torch.nn.Module):
    """`info_nce` between two views, after a learned projection that is not part of the encoder.

    Args:
        width: that of the views.
        temperature: as in `info_nce`.
        anchors: the most samples that are compared. More are subsampled.
    """

    def __init__(self, width: int, temperature: float = 0.5, anchors: int = 512) -> None:
        super().__init__()
        self.projection = torch.nn.Linear(width, width)
        self.temperature, self.anchors = temperature, anchors

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """The loss, a scalar, for two views `[samples, width]` of the same samples."""
        if len(first) > self.anchors:
            # Without replacement: a repeated anchor would be its own negative.
            chosen = torch.rand(len(first), device=first.device).topk(self.anchors).indices
            first, second = first.index_select(0, chosen), second.index_select(0, chosen)
        return info_nce(self.projection(first), self.projection(second), self.temperature)
