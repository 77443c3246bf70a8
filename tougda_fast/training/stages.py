"""TO-UGDA's three stages, as phases of the loop."""

import itertools
import math

import torch
from torch import Tensor

from ..objectives import (
    Alignment,
    Contrastive,
    MetaFeedback,
    PseudoLabels,
    semantic_clusters,
    weighted_cross_entropy,
)
from .loop import Phase, Plan, Step, Term, Update, View, constant, optimizer_for, ramp
from .network import Network
from .task import Task

CRITIC_LR = 0.005


def three_stages(task: Task) -> Plan:
    """Pre-train; adapt the teacher; then start the student and train the two together."""
    s, teacher = task.settings, task.new_network()
    modules, phases = torch.nn.ModuleDict({"teacher": teacher}), []
    if s.pretrain:
        modules["contrastive"] = Contrastive(teacher.encoded_width).to(task.labels.device)
        phases.append(_pretraining(task, teacher, modules["contrastive"]))
    view: View = "both" if s.align or s.meta else "source"
    alone = max(1, round(s.student_start * s.epochs)) if s.meta else s.epochs
    terms = [
        Term("source", lambda step: task.source_loss(step.output(teacher, view).logits, step.pair))
    ]
    optimizers = [optimizer_for(teacher, s.optimizer, s.lr, s.weight_decay)]
    if s.align:
        modules["adaptation"] = adaptation = Adaptation(task, teacher)
        terms += adaptation.terms("")
        optimizers.append(optimizer_for(adaptation, "adam", CRITIC_LR))
    last = _annealing if s.anneal else constant
    if not s.meta:
        return Plan(
            [*phases, Phase("adaptation", alone, [Update(terms, optimizers, last)], teacher)],
            modules,
        )

    modules["stage 3"] = meta = MetaPseudoLabels(task, teacher)
    phases.append(Phase("adaptation", alone, [Update(terms, optimizers)], teacher))
    if s.pretrain:  # the student is the pre-trained network, from before any label was seen
        phases[-1] = phases[-1]._replace(begin=meta.copy_teacher)
    student, student_terms = meta.student, [Term("pseudo-labels", meta.student_loss)]
    student_optimizers = [optimizer_for(student, "adam", s.student_lr, s.weight_decay)]
    clustering = Update([Term("clusters", meta.cluster_loss)], student_optimizers[:1])
    if s.align:
        modules["student adaptation"] = adaptation = Adaptation(task, student)
        student_terms += adaptation.terms("student ")
        student_optimizers.append(optimizer_for(adaptation, "adam", CRITIC_LR))
    terms = [term._replace(schedule=constant) for term in terms]  # they have ramped up by now
    terms += [
        Term("feedback", meta.feedback_loss, s.feedback_weight),
        Term("self-training", meta.teacher_loss, s.self_training, ramp),
    ]
    together = [Update(student_terms, student_optimizers, last), Update(terms, optimizers, last)]
    phases += [
        Phase("clustering", s.cluster_epochs, [clustering], student, meta.cluster),
        Phase("meta pseudo-labels", max(1, s.epochs - alone), together, student, meta.begin),
    ]
    plan = Plan(phases, modules)
    return plan._replace(finish=meta.calibrate) if s.calibrate else plan


def _annealing(progress: float) -> float:
    return min(1.0, 2.5 * (1 - progress))


def _pretraining(task: Task, network: Network, contrastive: torch.nn.Module) -> Phase:
    """Stage 1. Two passes over both domains differ in their gates, dropout and noise."""

    def loss(step: Step) -> Tensor:
        return contrastive(network.encode(step.pair.both), network.encode(step.pair.both))

    trained = torch.nn.ModuleList([network.encoder, contrastive])
    update = Update(
        [Term("contrastive", loss)], [optimizer_for(trained, "adam", task.settings.pretrain_lr)]
    )
    return Phase("pre-training", task.settings.pretrain_epochs, [update], network)


class Adaptation(torch.nn.Module):
    """Stage 2 for one network: the terms that Eq. 8 and 11 add to a cross-entropy."""

    def __init__(self, task: Task, network: Network) -> None:
        super().__init__()
        self.task, self.output = task, lambda step: step.output(network, "both")
        self.feature_kl = network.bottleneck.kl if network.bottleneck else None
        self.alignment = Alignment(network.embedding_width).to(task.labels.device)

    def terms(self, prefix: str) -> list[Term]:
        s = self.task.settings
        return [
            Term(
                f"{prefix}structure",
                lambda step: self.output(step).structure_kl,
                s.beta * s.gates,
                ramp,
            ),
            Term(f"{prefix}features", self._features, s.feature_beta * bool(self.feature_kl), ramp),
            Term(f"{prefix}critic", self._critic, s.critic_weight, ramp),
        ]

    def _embeddings(self, step: Step) -> tuple[Tensor, ...]:
        out = self.output(step)
        return step.once(self, lambda: out.by_domain(out.embedding))

    def _features(self, step: Step) -> Tensor:
        assert self.feature_kl is not None
        source, target = self._embeddings(step)
        return self.feature_kl(source) + self.feature_kl(target)

    def _critic(self, step: Step) -> Tensor:
        weight = None
        if self.task.settings.match_shares:
            out = self.output(step)
            source, target = (logits.T.softmax(0) for logits in out.by_domain(out.logits.detach()))
            weight = (target.mean(1) / source.mean(1).clamp(min=1e-6)) @ source
        return self.alignment(*self._embeddings(step), weight)


class MetaPseudoLabels(torch.nn.Module):
    """Stage 3: the student, its labels (Eq. 9 to 11), and its feedback (Eq. 12 and 13)."""

    clusters: Tensor
    source_loss: Tensor  # the student's, after its latest step

    def __init__(self, task: Task, teacher: Network) -> None:
        super().__init__()
        s = task.settings
        self.task, self.student, self._teacher = task, task.new_network(), [teacher]
        self.view: View = "both" if s.align else "target"
        self.feedback = MetaFeedback()
        self.pseudo_labels = PseudoLabels(
            task.num_target,
            task.shape.classes,
            s.label_momentum,
            s.label_temperature,
            s.label_balance,
        )
        self.register_buffer("clusters", torch.zeros(task.num_target, dtype=torch.long))
        self.register_buffer("source_loss", torch.tensor(math.nan))
        self.to(task.labels.device)

    def copy_teacher(self) -> None:
        self.student.load_state_dict(self._teacher[0].state_dict())

    def cluster(self) -> None:
        batches = self.task.scheduler.target_batches
        probabilities = self._teacher[0].infer(batches()).softmax(1)
        self.clusters.copy_(
            semantic_clusters(self.student.infer(batches(), "encoded"), probabilities)
        )

    def cluster_loss(self, step: Step) -> Tensor:
        logits = step.output(self.student, "target").logits
        return torch.nn.functional.cross_entropy(logits, self.clusters[step.pair.target_index])

    def begin(self) -> None:
        self.source_loss.copy_(self._evaluate(Step(next(self.task.scheduler.epoch(0)))))

    def student_loss(self, step: Step) -> Tensor:
        if self.task.settings.feedback_weight and not self.task.scheduler.repeats:
            self.source_loss.copy_(self._evaluate(step))  # otherwise the last "after" serves
        out = step.output(self.student, self.view)
        return weighted_cross_entropy(out.logits[out.num_source :], *self._labels(step))

    def teacher_loss(self, step: Step) -> Tensor:
        return step.once(
            "teacher loss",
            lambda: weighted_cross_entropy(
                self._teacher_logits(step), *self._labels(step), self.task.settings.label_smoothing
            ),
        )

    def feedback_loss(self, step: Step) -> Tensor:
        after = self._evaluate(step)
        feedback = self.feedback(self.source_loss, after)
        self.source_loss.copy_(after)
        return feedback * self.teacher_loss(step)

    @torch.no_grad()
    def calibrate(self) -> None:
        """Hard labels leave the student too sure. Rescale its logits, which changes no prediction,
        until its mean confidence on the source equals its accuracy there."""
        pairs = list(itertools.islice(self.task.scheduler.epoch(0), 50))
        labels = self.task.labels[torch.cat([pair.source_index for pair in pairs])]
        logits = self.student.infer(pair.source for pair in pairs)[labels >= 0]
        accuracy = ((logits.argmax(1) == labels[labels >= 0]).sum() + 1) / (len(logits) + 2)
        gains = torch.logspace(-2, 0, 60).tolist()
        gain = min(gains, key=lambda g: abs((g * logits.T).softmax(0).amax(0).mean() - accuracy))
        for parameter in self.student.head.parameters():
            parameter.mul_(gain)

    def _teacher_logits(self, step: Step) -> Tensor:
        out = step.output(self._teacher[0], "both")
        return out.logits[out.num_source :]

    def _labels(self, step: Step) -> tuple[Tensor, Tensor]:
        return step.once(
            self, lambda: self.pseudo_labels(self._teacher_logits(step), step.pair.target_index)
        )

    def _evaluate(self, step: Step) -> Tensor:
        return self.task.source_loss(self.student.infer([step.pair.source]), step.pair)
