import itertools

import pytest
import torch
from torch.nn.functional import cosine_similarity, cross_entropy

from tougda_fast.objectives import MetaFeedback, PseudoLabels, weighted_cross_entropy


@pytest.mark.parametrize("seed", range(3))
def test_feedback_points_the_teacher_along_the_exact_meta_gradient(seed):
    """A linear student takes one step on three drawn labels, so every draw can be enumerated."""
    torch.manual_seed(seed)
    x_target, x_source, y_source = torch.randn(3, 4), torch.randn(20, 4), torch.randint(2, (20,))
    student, teacher_logits = (
        torch.randn(4, 2, requires_grad=True),
        torch.randn(3, 2, requires_grad=True),
    )

    def loss_after(labels):
        (grad,) = torch.autograd.grad(
            cross_entropy(x_target @ student, torch.tensor(labels)), student
        )
        return cross_entropy(x_source @ (student - 0.5 * grad), y_source).detach()

    after = {labels: loss_after(labels) for labels in itertools.product(range(2), repeat=3)}
    p = teacher_logits.softmax(1)
    expected_loss = sum(p[range(3), labels].prod() * loss for labels, loss in after.items())
    (exact,) = torch.autograd.grad(expected_loss, teacher_logits)

    feedback, draw = MetaFeedback(), PseudoLabels(3, 2)
    before = cross_entropy(x_source @ student, y_source)
    for _ in range(1000):
        labels, weights = draw(teacher_logits, torch.arange(3))
        reward = feedback(before, after[tuple(labels.tolist())])
        (reward * weighted_cross_entropy(teacher_logits, labels, weights)).backward()
    assert cosine_similarity(teacher_logits.grad.flatten(), exact.flatten(), dim=0) > 0.95


def test_a_steady_improvement_stops_counting_as_feedback():
    feedback = MetaFeedback()
    rewards = [feedback(torch.tensor(1.0), torch.tensor(0.5)).item() for _ in range(100)]
    assert rewards[0] == 0.5 and rewards[-1] == pytest.approx(0, abs=1e-4)
