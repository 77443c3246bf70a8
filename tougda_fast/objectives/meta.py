"""Stage 3's feedback from the student to the teacher (Eq. 12)."""

import torch
from torch import Tensor


class MetaFeedback(torch.nn.Module):
    """How much more than usual the student's source loss fell in a step on the teacher's labels.

    This is Eq. 12. The teacher adds `feedback * cross_entropy(its logits, those labels)` to its
    loss (Eq. 13), which makes labels that helped more likely.

    Args:
        momentum: of the running average that says what fall is usual.

    Examples:
        >>> MetaFeedback()(torch.tensor(1.0), torch.tensor(0.75)).item()
        0.25
    """

    usual: Tensor

    def __init__(self, momentum: float = 0.9) -> None:
        super().__init__()
        self.momentum = momentum
        self.register_buffer("usual", torch.zeros(()))

    @torch.no_grad()
    def forward(self, loss_before: Tensor, loss_after: Tensor) -> Tensor:
        """Score one step, and update the running average.

        Args:
            loss_before: a scalar, the student's source loss before the step, in evaluation mode.
            loss_after: the same after it, on the same batch.

        Returns:
            The feedback, a scalar with no gradient.
        """
        feedback = loss_before - loss_after - self.usual
        self.usual += (1 - self.momentum) * feedback
        return feedback
