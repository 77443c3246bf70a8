import torch

from tougda_fast import TOUGDA
from tougda_fast.data.generated import generated_pair
from tougda_fast.training.task import Task


def test_source_labels_reach_the_student_only_without_a_gradient(monkeypatch):
    """Of the source losses in a step of stage 3, one is differentiable: the teacher's."""
    source_loss, differentiable, epochs = Task.source_loss, [], []

    def spy(task, logits, pair):
        differentiable.append(logits.requires_grad)
        return source_loss(task, logits, pair)

    def observe(epoch):
        epochs.append((epoch.phase.name, differentiable.copy()))
        differentiable.clear()

    monkeypatch.setattr(Task, "source_loss", spy)
    TOUGDA("paper", epochs=4, pretrain_epochs=1, cluster_epochs=1).fit(
        *generated_pair(100), observer=observe
    )
    assert dict(epochs) == {
        "pre-training": [],
        "adaptation": [True],
        "clustering": [],
        "meta pseudo-labels": [True, False],
    }


def test_feedback_moves_the_teacher_and_through_it_the_student():
    def weights(feedback_weight):
        model = TOUGDA("paper", epochs=12, pretrain_epochs=1, feedback_weight=feedback_weight)
        return model.fit(*generated_pair(100)).network_.head.weight

    assert not torch.equal(weights(1e-9), weights(100.0))
