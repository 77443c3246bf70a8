"""Stage 1: contrastive pre-training (Eq. 2)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize


def info_nce(first: Tensor, second: Tensor, temperature: float = 0.5) -> Tensor:
    """-log softmax_k(cos(first_i, second_k) / temperature) at k = i, averaged over i (Eq. 2)."""
    similarity = normalize(first) @ normalize(second).T / temperature
    return cross_entropy(similarity, torch.arange(len(first), device=first.device))


class Contrastive(torch.nn.Module):
    """InfoNCE between two views `[samples, width]`, on at most `anchors` samples of them.

    The views pass through a learned projection, which is not part of the encoder.
    """

    def __init__(self, width: int, temperature: float = 0.5, anchors: int = 512) -> None:
        super().__init__()
        self.projection = torch.nn.Linear(width, width)
        self.temperature, self.anchors = temperature, anchors

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        if len(first) > self.anchors:
            # Without replacement: a repeated anchor would be its own negative.
            chosen = torch.rand(len(first), device=first.device).topk(self.anchors).indices
            first, second = first.index_select(0, chosen), second.index_select(0, chosen)
        return info_nce(self.projection(first), self.projection(second), self.temperature)
