"""Stage 3: the student, its labels (Eq. 9 to 11), and its feedback (Eq. 12 and 13)."""

import itertools

import torch
from torch import Tensor

from tougda_fast.objectives import (
    MetaFeedback,
    ShareAnchor,
    semantic_clusters,
)
from tougda_fast.tougda.adaptation import Embedded, source_members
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
        s, self.task, self.network = task.settings, task, task.new_network()
        self._teacher = (teacher,)  # in a tuple, so that it is not saved a second time
        self.feedback = MetaFeedback()
        self.pseudo_labels = task.target_type.pseudo_labels(
            task.num_target, s.label_momentum, s.label_temperature, s.label_balance
        )
        self.anchor = ShareAnchor(task.shape.classes, s.label_anchor) if s.label_anchor else None
        self.register_buffer("clusters", torch.zeros(task.num_target, dtype=torch.long))
        self.register_buffer("source_loss", torch.zeros(()))
        self.register_buffer(
            "source_embedding", torch.zeros(len(task.labels), self.network.embedding_width)
        )
        self.to(task.labels.device)

    def train(self, mode: bool = True) -> "Student":
        """A second round of noise would blur what a distilled student is there to copy."""
        return super().train(mode and not self.task.settings.distil)

    def copy_teacher(self) -> None:
        self.network.load_state_dict(self._teacher[0].state_dict())

    def cluster(self) -> None:
        batches = self.task.scheduler.target_batches
        probabilities = self.task.target_type.probabilities(self._teacher[0].infer(batches()))
        self.clusters.copy_(
            semantic_clusters(self.network.infer(batches(), "encoded"), probabilities)
        )

    def cluster_loss(self, step: Step) -> Tensor:
        logits = step.output(self.network, "target").logits
        return torch.nn.functional.cross_entropy(logits, self.clusters[step.pair.target_index])

    def begin(self) -> None:
        if self.task.settings.distil:
            self.copy_teacher()
        self._meet_source(Step(next(self.task.scheduler.epoch(0))))

    def pseudo_label_loss(self, step: Step) -> Tensor:
        # In full batch, the pass after the last step's update is the one before this step's.
        if not (self.task.scheduler.repeats and self.task.settings.feedback_weight):
            self._meet_source(step)
        logits, (labels, weights) = step.output(self.network, "target").logits, self._labels(step)
        if self.task.settings.distil:
            return self.pseudo_labels.distillation_loss(logits, step.pair.target_index)
        return self.task.target_type.loss(logits, labels, weights)

    def embed(self, step: Step) -> Embedded:
        out = step.output(self.network, "target")
        source = self.source_embedding[: len(step.pair.source_index)]
        return Embedded(source, out.embedding, out.structure_kl)

    def teacher_loss(self, step: Step) -> Tensor:
        """The teacher's cross-entropy to the labels that it gave."""
        smoothing = self.task.settings.label_smoothing
        return step.once(
            "teacher loss",
            lambda: self.task.target_type.loss(
                self._teacher_logits(step), *self._labels(step), smoothing
            ),
        )

    def feedback_loss(self, step: Step) -> Tensor:
        before = self.source_loss.clone()
        self._meet_source(step)
        return self.feedback(before, self.source_loss) * self.teacher_loss(step)

    @torch.no_grad()
    def calibrate(self) -> None:
        """Scale the student's logits, which changes no prediction, until its mean confidence on the
        target equals its accuracy on the source, taken in the target's class proportions."""
        pairs = list(itertools.islice(self.task.scheduler.epoch(0), 50))
        labels = torch.cat([self.task.source_labels(pair) for pair in pairs])
        guesses = self.network.infer(pair.source for pair in pairs).argmax(1)
        logits, classes = (
            self.network.infer(self.task.scheduler.target_batches()),
            self.task.shape.classes,
        )
        right, seen, predicted = (
            values.bincount(minlength=classes)
            for values in (labels[labels == guesses], labels[labels >= 0], logits.argmax(1))
        )
        accuracy = ((right + 0.5) / (seen + 1) * predicted).sum() / len(logits)
        # Through its teacher, the student has seen a little of those labels.
        accuracy = accuracy.clamp(max=self.task.settings.confidence)
        gains = torch.logspace(-2, 1.5, 106).tolist()
        gain = min(gains, key=lambda g: abs((g * logits.T).softmax(0).amax(0).mean() - accuracy))
        for parameter in self.network.head.parameters():
            parameter.mul_(gain)

    def _meet_source(self, step: Step) -> None:
        embedding = self.network.infer([step.pair.source], "embedding")
        with torch.no_grad():
            self.source_embedding[: len(embedding)] = embedding
            self.source_loss.copy_(self.task.source_loss(self.network.head(embedding), step.pair))

    def _teacher_logits(self, step: Step) -> Tensor:
        out = step.output(self._teacher[0], "both")
        return out.logits[out.num_source :]

    def _labels(self, step: Step) -> tuple[Tensor, Tensor]:
        return step.once(self, lambda: self._draw_labels(step))

    def _draw_labels(self, step: Step) -> tuple[Tensor, Tensor]:
        teacher, pair = self._teacher[0], step.pair
        distil = self.task.settings.distil
        logits = teacher.infer([pair.both]) if distil else step.output(teacher, "both").logits
        source, target = logits.tensor_split([len(pair.source_index)])
        if self.anchor is not None:
            target = target + self.anchor(source, source_members(self.task, step))
        return self.pseudo_labels(target, pair.target_index)
