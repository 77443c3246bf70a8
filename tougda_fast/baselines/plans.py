"""What the baselines' training has in common: one phase of a source loss and further terms."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tougda_fast.settings import Changes
from tougda_fast.training.loop import Phase, Plan, Step, Term, Update, constant
from tougda_fast.training.network import Network, Output
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.task import Task

# Kipf and Welling's, which stand wherever a method's authors give none for graphs.
SOURCE_ONLY: Changes = {
    "features": "standardised",
    "gates": False,
    "latent": 0,
    "dropout": 0.5,
    "optimizer": "adam",
    "lr": 0.01,
    "balance": 0.0,
    "pretrain": False,
    "align": False,
    "meta": False,
}
ADAPTING = SOURCE_ONLY | {"align": True}


def source_only(task: Task, lr_schedule: Callable[[float], float] = constant) -> Plan:
    """A plan of one phase, which trains a new model on the source loss alone."""
    network = task.new_network()
    update = Update([task.source_term(network)], [task.optimizer(network)], lr_schedule)
    phase = Phase("training", task.settings.epochs, [update], network)
    return Plan([phase], torch.nn.ModuleDict({"network": network}))


def adapt(
    task: Task,
    network: Network,
    terms: Sequence[Term],
    helper: torch.nn.Module | None = None,
    first: Sequence[Update] = (),
) -> Plan:
    """Train on the sum of the terms, of which only the first is kept when `align` is off.

    Args:
        task: what the method was given.
        network: the model to train, from `task.new_network()`.
        terms: the source loss, then the terms that adapt.
        helper: what the terms train besides the model, such as a discriminator. It gets Adam with
            no weight decay, so a term's weight and schedule hardly change the helper's own steps:
            they act as the coefficient of a gradient reversal layer.
        first: updates that each step begins with. If there are any, they alone train the helper.

    Returns:
        A plan of one phase, of `task.settings.epochs` epochs.
    """
    modules, optimizers = torch.nn.ModuleDict({"network": network}), [task.optimizer(network)]
    if not task.settings.align:
        terms, first = terms[:1], ()
    elif helper is not None:
        modules["helper"] = helper.to(task.labels.device)
        if not first:
            optimizers.append(Optimizer(helper, "adam", task.settings.lr))
    updates = [*first, Update(terms, optimizers)]
    return Plan([Phase("adaptation", task.settings.epochs, updates, network)], modules)


def sampled_rows(count: int, most: int, device: torch.device) -> Tensor:
    """Every row, or `most` of them drawn with replacement."""
    if count <= most:
        return torch.arange(count, device=device)
    return torch.randint(count, (most,), device=device)


def sampled_pass(step: Step, network: Network, most: int = 1024) -> tuple[Output, Tensor]:
    """The pass over both domains, cut to `most` samples of each, and the source rows kept."""
    out = step.output(network, "both")
    sizes = out.num_source, len(out.logits) - out.num_source
    source, target = (sampled_rows(size, most, out.logits.device) for size in sizes)
    rows = torch.cat([source, target + out.num_source])
    embedding, logits = out.embedding.index_select(0, rows), out.logits.index_select(0, rows)
    cut = out._replace(
        encoded=embedding, embedding=embedding, logits=logits, num_source=len(source)
    )
    return cut, source
