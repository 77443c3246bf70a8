"""TO-UGDA's three stages, as phases of the loop."""

from functools import partial

import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.nn.encoder import GIBEncoder
from tougda_fast.objectives import Contrastive, edge_contrast
from tougda_fast.tougda.adaptation import Adaptation, embed_both
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.tougda.student import Student
from tougda_fast.training.distributed import own_draws
from tougda_fast.training.loop import Phase, Plan, Step, Term, Update, View, constant, ramp
from tougda_fast.training.network import Network
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.task import Task


def three_stages(task: Task[TougdaSettings]) -> Plan:
    """Pre-train; adapt the teacher; then start the student and train the two together."""
    s, teacher = task.settings, task.new_network()
    modules, phases = torch.nn.ModuleDict({"teacher": teacher}), []
    if s.pretrain:
        modules["contrastive"] = Contrastive(teacher.encoded_width).to(task.labels.device)
        phases.append(_pretraining(task, teacher, modules["contrastive"]))

    view: View = "both" if s.align or s.meta else "source"
    terms = [task.source_term(teacher, view), *_gate_terms(task, teacher, view)]
    optimizers = [task.optimizer(teacher)]
    if s.align:
        modules["adaptation"] = adaptation = Adaptation(task, teacher, partial(embed_both, teacher))
        terms += adaptation.terms()
        optimizers.append(adaptation.optimizer())
    ending = _annealing if s.anneal else constant
    if not s.meta:
        phases.append(Phase("adaptation", s.epochs, [Update(terms, optimizers, ending)], teacher))
        return Plan(phases, modules)

    modules["student"] = student = Student(task, teacher)
    student_terms = [Term("pseudo-labels", student.pseudo_label_loss)]
    student_terms += _gate_terms(task, student.network, "target", "student ")
    decay = 0.0 if s.distil else s.weight_decay  # it would outweigh a faint teacher's soft labels
    student_optimizers = [Optimizer(student.network, "adam", s.student_lr, decay)]
    clustering = Update([Term("clusters", student.cluster_loss)], student_optimizers[:1])
    if s.align and not s.distil:  # a copy of the teacher is aligned already
        modules["student adaptation"] = adaptation = Adaptation(
            task, student.network, student.embed
        )
        student_terms += adaptation.terms("student ")
        student_optimizers.append(adaptation.optimizer())
    later_terms = [
        *(term._replace(schedule=constant) for term in terms),  # they have ramped up by then
        Term("feedback", student.feedback_loss, s.feedback_weight),
        Term("self-training", student.teacher_loss, s.self_training, ramp),
    ]
    together = [
        Update(student_terms, student_optimizers, ending),
        Update(later_terms, optimizers, ending),
    ]
    alone = max(1, round(s.student_start * s.epochs))
    phases.append(
        Phase("adaptation", alone, [Update(terms, optimizers)], teacher, student.copy_teacher)
    )
    if not s.distil:
        phases.append(
            Phase("clustering", s.cluster_epochs, [clustering], student.network, student.cluster)
        )
    phases.append(
        Phase(
            "meta pseudo-labels", max(1, s.epochs - alone), together, student.network, student.begin
        )
    )
    return Plan(phases, modules, student.calibrate) if s.confidence else Plan(phases, modules)


def _gate_terms(
    task: Task[TougdaSettings], network: Network, view: View, prefix: str = ""
) -> list[Term]:
    """Stage 1's contrast of edges. It stays on, since the gates read features that keep moving."""
    s, encoder = task.settings, network.encoder
    if not (s.pretrain and s.gates and isinstance(encoder, GIBEncoder)):
        return []

    def loss(step: Step) -> Tensor:
        batch = getattr(step.pair, view)
        if not isinstance(batch.x, Tensor):
            raise InputError("Contrasting edges needs dense features. Pass `edge_contrast=0`.")
        with own_draws(batch.share):
            return edge_contrast(encoder, batch.x, batch.graph, batch.edge_attr)

    return [Term(f"{prefix}edges", loss, s.edge_contrast)]


def _annealing(progress: float) -> float:
    return min(1.0, 2.5 * (1 - progress))


def _pretraining(
    task: Task[TougdaSettings], network: Network, contrastive: torch.nn.Module
) -> Phase:
    """Stage 1. Two passes over both domains differ in their gates, dropout and noise."""

    def loss(step: Step) -> Tensor:
        with torch.no_grad():  # the views are alike in law, so one of them can carry the gradient
            keys = network.encode(step.pair.both)
        return contrastive(network.encode(step.pair.both), keys)

    trained = torch.nn.ModuleList([network.encoder, contrastive])
    optimizer = Optimizer(trained, "adam", task.settings.pretrain_lr)
    update = Update([Term("contrastive", loss), *_gate_terms(task, network, "both")], [optimizer])
    return Phase("pre-training", task.settings.pretrain_epochs, [update], network)
