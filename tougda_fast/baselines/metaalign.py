"""MetaAlign (Wei et al., 2021): the source loss is taken after a trial step of DANN's alignment."""

import torch
from torch import Tensor

from tougda_fast.baselines.dann import adversarial_loss, new_discriminator
from tougda_fast.baselines.plans import ADAPTING, adapt, source_only
from tougda_fast.training.loop import Plan, Step, Term, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.task import Task


class TrialStep(torch.nn.Module):
    """theta' = theta - rate * beta * gradient, with a learned beta for each layer of an encoder.

    The gradient is a constant, as in first-order MAML.
    """

    def __init__(self, encoder: torch.nn.Module, rate: float) -> None:
        super().__init__()
        self.trained = {name: p for name, p in encoder.named_parameters() if p.requires_grad}
        self.layers = list(dict.fromkeys(name.rpartition(".")[0] for name in self.trained))
        self.beta, self.rate = torch.nn.Parameter(torch.ones(len(self.layers))), rate

    def forward(self, loss: Tensor) -> dict[str, Tensor]:
        parameters = list(self.trained.values())
        grads = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
        rates = dict(zip(self.layers, self.rate * self.beta, strict=True))
        return {
            name: p - rates[name.rpartition(".")[0]] * grad
            for (name, p), grad in zip(self.trained.items(), grads, strict=True)
        }

    def budget(self) -> Tensor:
        """Holds the betas' sum where it began."""
        return (self.beta.sum() - len(self.beta)).abs()


def plan(task: Task) -> Plan:
    if not task.settings.align:
        return source_only(task)
    network = task.new_network()
    discriminator = new_discriminator(network.embedding_width)
    trial = TrialStep(network.encoder, task.settings.lr)

    def meta_train(step: Step) -> Tensor:
        return step.once(trial, lambda: adversarial_loss(network, discriminator, step))

    def meta_test(step: Step) -> Tensor:
        stepped = {f"encoder.{name}": p for name, p in trial(meta_train(step)).items()}
        out = torch.func.functional_call(network, stepped, (step.pair.source,))
        return task.source_loss(out.logits, step.pair)

    terms = [
        Term("source", meta_test),
        Term("domain", meta_train, 1.0, ramp),
        Term("budget", lambda step: trial.budget()),
    ]
    return adapt(task, network, terms, torch.nn.ModuleList([discriminator, trial]))


METAALIGN = Method("metaalign", plan, ADAPTING)
