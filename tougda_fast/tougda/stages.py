"""TO-UGDA's three stages, as phases of the loop."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from tougda_fast.objectives import Contrastive
from tougda_fast.tougda.adaptation import Adaptation, embed_both
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.tougda.student import Student
from tougda_fast.training.loop import Phase, Plan, Step, Term, Update, View, constant
from tougda_fast.training.network import Network
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.task import Task


class Teaching(NamedTuple):
    """The start of a plan: any pre-training, and the teacher's terms and optimisers for stage 2."""

    modules: torch.nn.ModuleDict
    phases: list[Phase]
    terms: list[Term]
    optimizers: list[Optimizer]


def first_two_stages(task: Task[TougdaSettings], teacher: Network) -> Teaching:
    """What both recipes' teachers have in common."""
    s, modules, phases = task.settings, torch.nn.ModuleDict({"teacher": teacher}), []
    if s.pretrain:
        modules["contrastive"] = Contrastive(teacher.encoded_width).to(task.labels.device)
        phases.append(_pretraining(task, teacher, modules["contrastive"]))

    view: View = "both" if s.align or s.meta else "source"
    terms, optimizers = [task.source_term(teacher, view)], [task.optimizer(teacher)]
    if s.align:
        modules["adaptation"] = adaptation = Adaptation(task, teacher, partial(embed_both, teacher))
        terms += adaptation.terms()
        optimizers.append(adaptation.optimizer())
    return Teaching(modules, phases, terms, optimizers)


def three_stages(task: Task[TougdaSettings]) -> Plan:
    """Pre-train; adapt the teacher; then start the student and train the two together."""
    s, teacher = task.settings, task.new_network()
    modules, phases, terms, optimizers = first_two_stages(task, teacher)
    if not s.meta:
        phases.append(Phase("adaptation", s.epochs, [Update(terms, optimizers)], teacher))
        return Plan(phases, modules)

    modules["student"] = student = Student(task, teacher)
    student_terms = [Term("pseudo-labels", student.pseudo_label_loss)]
    student_optimizers = [Optimizer(student.network, "adam", s.student_lr, s.weight_decay)]
    clustering = Update([Term("clusters", student.cluster_loss)], student_optimizers[:1])
    if s.align:
        modules["student adaptation"] = adaptation = Adaptation(
            task, student.network, student.embed
        )
        student_terms += adaptation.terms("student ")
        student_optimizers.append(adaptation.optimizer())
    later_terms = [
        *(term._replace(schedule=constant) for term in terms),  # they have ramped up by then
        Term("feedback", student.feedback_loss, s.feedback_weight),
    ]
    together = [Update(student_terms, student_optimizers), Update(later_terms, optimizers)]
    alone = max(1, round(s.student_start * s.epochs))
    rest = max(1, s.epochs - alone)
    phases += [
        Phase("adaptation", alone, [Update(terms, optimizers)], teacher, student.copy_teacher),
        Phase("clustering", s.cluster_epochs, [clustering], student.network, student.cluster),
        Phase("meta pseudo-labels", rest, together, student.network, student.begin),
    ]
    return Plan(phases, modules)


def _pretraining(task: Task, network: Network, contrastive: torch.nn.Module) -> Phase:
    """Stage 1. Two passes over both domains differ in their gates, dropout and noise."""

    def loss(step: Step) -> Tensor:
        with torch.no_grad():  # the views are alike in law, so one of them can carry the gradient
            keys = network.encode(step.pair.both)
        return contrastive(network.encode(step.pair.both), keys)

    trained = torch.nn.ModuleList([network.encoder, contrastive])
    optimizer = Optimizer(trained, "adam", task.settings.pretrain_lr)
    update = Update([Term("contrastive", loss)], [optimizer])
    return Phase("pre-training", task.settings.pretrain_epochs, [update], network)
