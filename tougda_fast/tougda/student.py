"""Stage 3: the student, its labels (Eq. 9 to 11), and its feedback (Eq. 12 and 13)."""

from functools import partial

import torch
from torch import Tensor

from tougda_fast.objectives import (
    MetaFeedback,
    semantic_clusters,
)
from tougda_fast.tougda.adaptation import Embedded
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.loop import Step
from tougda_fast.training.network import Network
from tougda_fast.training.task import Task


class Student(torch.nn.Module):
    """The student trains on the target. It meets the source only in evaluation mode, in the pass
    that measures its feedback and gives its critic something to align the target to."""

    clusters: Tensor
    source_loss: Tensor  # these two are from the latest such pass
    source_embedding: Tensor

    def __init__(self, task: Task[TougdaSettings], teacher: Network) -> None:
        super().__init__()
        self.task, self.network = task, task.new_network()
        self._teacher = (teacher,)  # in a tuple, so that it is not saved a second time
        self.feedback = MetaFeedback()
        self.pseudo_labels = task.target_type.pseudo_labels(
            task.num_target, 0.0, 1.0, task.settings.label_balance
        )
        self.register_buffer("clusters", torch.zeros(task.num_target, dtype=torch.long))
        self.register_buffer("source_loss", torch.zeros(()))
        self.register_buffer(
            "source_embedding", torch.zeros(len(task.labels), self.network.embedding_width)
        )
        self.to(task.labels.device)

    def copy_teacher(self) -> None:
        self.network.load_state_dict(self._teacher[0].state_dict())

    def cluster(self) -> None:
        batches = partial(self.task.scheduler.in_order, "target")
        probabilities = self.task.target_type.probabilities(self._teacher[0].infer(batches()))
        self.clusters.copy_(
            semantic_clusters(self.network.infer(batches(), "encoded"), probabilities)
        )

    def cluster_loss(self, step: Step) -> Tensor:
        logits = step.output(self.network, "target").logits
        return torch.nn.functional.cross_entropy(logits, self.clusters[step.pair.target_index])

    def begin(self) -> None:
        self._meet_source(Step(next(self.task.scheduler.epoch(0))))

    def pseudo_label_loss(self, step: Step) -> Tensor:
        # In full batch, the pass after the last step's update is the one before this step's.
        if not (self.task.scheduler.repeats and self.task.settings.feedback_weight):
            self._meet_source(step)
        logits, (labels, weights) = step.output(self.network, "target").logits, self._labels(step)
        return self.task.target_type.loss(logits, labels, weights)

    def embed(self, step: Step) -> Embedded:
        out = step.output(self.network, "target")
        source = self.source_embedding[: len(step.pair.source_index)]
        return Embedded(source, out.embedding, out.structure_kl)

    def feedback_loss(self, step: Step) -> Tensor:
        before = self.source_loss.clone()
        self._meet_source(step)
        smoothing = self.task.settings.label_smoothing
        loss = self.task.target_type.loss(
            self._teacher_logits(step), *self._labels(step), smoothing
        )
        return self.feedback(before, self.source_loss) * loss

    def _meet_source(self, step: Step) -> None:
        embedding = self.network.infer([step.pair.source], "embedding")
        with torch.no_grad():
            self.source_embedding[: len(embedding)] = embedding
            self.source_loss.copy_(self.task.source_loss(self.network.head(embedding), step.pair))

    def _teacher_logits(self, step: Step) -> Tensor:
        out = step.output(self._teacher[0], "both")
        return out.logits[out.num_source :]

    def _labels(self, step: Step) -> tuple[Tensor, Tensor]:
        index = step.pair.target_index
        return step.once(self, lambda: self.pseudo_labels(self._teacher_logits(step), index))
