"""Training under `auto`: the network joins the committee, and a student learns their joint vote."""

from dataclasses import replace

import torch
from torch import Tensor

from tougda_fast.tougda.committee.members import Committee, Member, weigh
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.tougda.stages import first_two_stages
from tougda_fast.training.distributed import from_first
from tougda_fast.training.loop import Phase, Plan, Step, Term, Update, ramp
from tougda_fast.training.network import Network
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.task import Task

NETWORK = "TO-UGDA network"  # its name among the members
_HELD_OUT = 5  # one in so many labels of each class is kept from the network, to judge it by
_MOMENTUM, _TEMPERATURE = 0.8, 0.1  # pseudo-labels are the running average's, almost greedily
_SOURCE_WEIGHT = 0.2  # enough to serve later data, and too little to compete with the target


def distilled_committee(task: Task[TougdaSettings]) -> Plan:
    """Train the network member by the paper's stages; then distil the committee into a student."""
    s, committee = task.settings, task.extras
    held_out = _every_nth_of_each_class(committee.known.labels, _HELD_OUT)
    hidden = committee.known.rows[held_out].to(task.labels.device)
    teaching = replace(task, labels=task.labels.index_fill(0, hidden, -1))

    teacher = task.new_network()
    modules, phases, terms, optimizers = first_two_stages(teaching, teacher)
    if s.meta:
        modules["self-training"] = self_training = _SelfTraining(task, teacher, committee.joint)
        weight = s.self_training * committee.separation
        terms.append(Term("self-training", self_training.loss, weight, ramp))
    phases.append(Phase("adaptation", s.epochs, [Update(terms, optimizers, _annealing)], teacher))

    modules["student"] = student = _Student(task, teacher, committee, held_out)
    lessons = [
        Term("target votes", student.target_loss),
        Term("source votes", student.source_loss, _SOURCE_WEIGHT),
    ]
    update = Update(lessons, [Optimizer(student.network, "adam", s.student_lr)], _annealing)
    phases.append(Phase("distillation", s.distil_epochs, [update], student.network, student.begin))
    return Plan(phases, modules, student.member_weights)


def _annealing(progress: float) -> float:
    return min(1.0, 2.5 * (1 - progress))


def _every_nth_of_each_class(labels: Tensor, n: int) -> Tensor:
    """Their places. A class with fewer than `n` samples keeps them all."""
    shuffled = torch.randperm(len(labels))
    ordered, order = labels[shuffled].sort(stable=True)
    rank = torch.arange(len(labels)) - torch.searchsorted(ordered, ordered)
    return shuffled[order[rank % n == n - 1]]


class _SelfTraining(torch.nn.Module):
    """The network's loss on pseudo-labels, in which it and the other members have an equal say."""

    others: Tensor

    def __init__(self, task: Task[TougdaSettings], network: Network, others: Member) -> None:
        super().__init__()
        self._task, self._network = task, (network,)  # in a tuple, so that it is not saved twice
        self.pseudo_labels = task.target_type.pseudo_labels(
            task.num_target, _MOMENTUM, _TEMPERATURE, task.settings.label_balance
        )
        self.register_buffer("others", from_first(others.target), persistent=False)
        self.to(task.labels.device)

    def loss(self, step: Step) -> Tensor:
        out, index = step.output(self._network[0], "both"), step.pair.target_index
        logits = out.logits[out.num_source :]
        own = logits.detach().T.softmax(0).T
        labels, weights = self.pseudo_labels(
            (own + self.others.index_select(0, index)).log(), index
        )
        smoothing = self._task.settings.label_smoothing
        return self._task.target_type.loss(logits, labels, weights, smoothing)


class _Student(torch.nn.Module):
    """Starts as the network member's copy, and learns the probabilities of the whole committee."""

    votes: Tensor  # [target samples, classes]
    source_votes: Tensor  # [source samples, classes]; 0 where members made no prediction
    network_weight: Tensor

    def __init__(
        self, task: Task[TougdaSettings], teacher: Network, committee: Committee, held_out: Tensor
    ) -> None:
        super().__init__()
        self._task, self._teacher = task, (teacher,)
        self._committee, self._held_out = committee, held_out
        self.network = task.new_network()
        self.register_buffer("votes", torch.zeros_like(committee.joint.target))
        self.register_buffer("network_weight", torch.zeros(()))
        source = torch.zeros(len(task.labels), task.shape.classes)
        source[committee.known.rows] = committee.joint.source
        self.register_buffer("source_votes", from_first(source), persistent=False)
        self.to(task.labels.device)

    def train(self, mode: bool = True) -> "_Student":
        """Noise, dropout and drawn gates would only blur what the student is there to copy."""
        return super().train(False)

    def begin(self) -> None:
        self.network.load_state_dict(self._teacher[0].state_dict())
        others, votes = self._committee.joint, self._committee.joint.target
        if len(self._held_out):
            known, scheduler = self._committee.known.part(self._held_out), self._task.scheduler
            source, target = (
                self._teacher[0].infer(scheduler.in_order(domain)).cpu()
                for domain in ("source", "target")
            )
            members = [
                known.calibrated(NETWORK, source[known.rows], target),
                others._replace(source=others.source[self._held_out]),
            ]
            # All that the recipe allows, unless it does worse than the others on unseen labels.
            as_good = (2 * weigh(members, known, by_agreement=False)[0]).clamp(max=1)
            s = self._task.settings
            trust = self._committee.separation if s.meta else 1.0
            weight = from_first(s.network_weight * as_good * trust)
            self.network_weight.copy_(weight)
            votes = votes.lerp(members[0].target, weight)
        self.votes.copy_(from_first(votes))

    def member_weights(self) -> dict[str, float]:
        """Each member's part in the vote."""
        weight = float(self.network_weight)
        others = {name: (1 - weight) * own for name, own in self._committee.weights.items()}
        return {NETWORK: weight} | others

    def target_loss(self, step: Step) -> Tensor:
        out = step.output(self.network, "both")
        wanted = self.votes.index_select(0, step.pair.target_index)
        return _cross_entropy(out.logits[out.num_source :], wanted)

    def source_loss(self, step: Step) -> Tensor:
        out = step.output(self.network, "both")
        wanted = self.source_votes.index_select(0, step.pair.source_index)
        return _cross_entropy(out.logits[: out.num_source], wanted)


def _cross_entropy(logits: Tensor, probabilities: Tensor) -> Tensor:
    """The mean over all rows. Classes go first, where torch's softmax is fastest."""
    return -(probabilities.T * logits.T.log_softmax(0)).sum() / len(logits)
