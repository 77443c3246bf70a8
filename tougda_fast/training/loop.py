"""The one training loop. A method gives it phases; a phase is updates; an update is loss terms."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import Pair, Scheduler
from tougda_fast.training import distributed
from tougda_fast.training.network import Network, Output
from tougda_fast.training.optimizer import Optimizer

_T = TypeVar("_T")
View = Literal["source", "target", "both"]
History = list[dict[str, Any]]  # each epoch's "phase", and its mean "losses" by term


class Step:
    """One pair of batches, and what has been worked out on it so far.

    Attributes:
        pair: the batches, as `pair.source`, `pair.target` and `pair.both`.
    """

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self._results: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """The result of `compute()`, which runs only the first time that this step sees `key`."""
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    def output(self, network: Network, view: View) -> Output:
        """A model's forward pass, which is made once a step and shared by all terms.

        Args:
            network: the model.
            view: the batch to run it on: "source", "target" or "both".

        Returns:
            `encoded`, `embedding` and `logits`, each with a row for each sample; and `num_source`,
            the number of source rows, which come first.
        """
        return self.once((network, view), lambda: network(getattr(self.pair, view)))


def constant(progress: float) -> float:
    """The schedule that is always 1."""
    return 1.0


def ramp(progress: float) -> float:
    """The schedule that rises from 0 towards 1, as in DANN."""
    return math.tanh(5 * progress)


class Term(NamedTuple):
    """A part of a loss.

    Attributes:
        name: what the history and the report call it.
        loss: a function from a `Step` to a scalar.
        weight: its factor in the sum. A term of weight 0 is never computed.
        schedule: a further factor, as a function of the fraction of the phase that is done.
    """

    name: str
    loss: Callable[[Step], Tensor]
    weight: float = 1.0
    schedule: Callable[[float], float] = constant


@dataclass
class Update:
    """One backward pass through the weighted terms, and a step of each optimiser.

    Attributes:
        terms: the parts of the loss.
        optimizers: those that step.
        lr_schedule: the factor on their learning rates, by the fraction of the phase that is done.
    """

    terms: Sequence[Term]
    optimizers: Sequence[Optimizer]
    lr_schedule: Callable[[float], float] = constant
    _weights: Tensor = field(init=False)

    def __post_init__(self) -> None:
        self.terms = [term for term in self.terms if term.weight]
        self._weights = self.optimizers[0].lr.new_zeros(len(self.terms))

    def advance(self, progress: float) -> None:
        """Set the weights and rates in place, so that a captured step sees them."""
        self._weights.copy_(torch.tensor([t.weight * t.schedule(progress) for t in self.terms]))
        for optimizer in self.optimizers:
            optimizer.lr.fill_(optimizer.full_lr * self.lr_schedule(progress))

    def runner(self) -> Callable[[Step], Tensor]:
        """A function that makes this update on a step, and returns each term's loss."""
        compute = distributed.in_parallel(
            lambda step: torch.stack([term.loss(step) for term in self.terms]),
            (parameter for optimizer in self.optimizers for parameter in optimizer.trained),
        )

        def run(step: Step) -> Tensor:
            losses = compute(step)
            for optimizer in self.optimizers:
                optimizer.clear_gradients()
            losses.dot(self._weights).backward()
            for optimizer in self.optimizers:
                optimizer.step()
            return losses.detach()

        return run


class Phase(NamedTuple):
    """A run of epochs with the same updates.

    Attributes:
        name: what the history and the progress bar call it.
        epochs: how many it has.
        updates: what every step runs, in order.
        network: the model that would predict if training ended here.
        begin: called before its first epoch, but not when a run resumes after that.
    """

    name: str
    epochs: int
    updates: Sequence[Update]
    network: Network
    begin: Callable[[], None] = lambda: None


class Plan(NamedTuple):
    """A method, ready to train.

    Attributes:
        phases: in order. The last one's model makes the predictions.
        modules: all that holds state, besides the optimisers. Checkpoints save it.
        members: if the model is taught by a committee, gives each member's weight after training.
    """

    phases: Sequence[Phase]
    modules: torch.nn.ModuleDict
    members: Callable[[], dict[str, float]] = dict


class Epoch(NamedTuple):
    """A finished epoch, as an observer gets it.

    Attributes:
        phase: the phase that it belongs to.
        number: from 1, through all phases.
        in_phase: from 1, within its phase.
        losses: each term's mean over the steps, before its weight.
    """

    phase: Phase
    number: int
    in_phase: int
    losses: dict[str, float]


def train(
    plan: Plan, scheduler: Scheduler, done: int = 0, cuda_graph: bool = False
) -> Iterator[Epoch]:
    """Run the plan from the end of epoch `done`, yielding after each."""
    start = 0
    plan.modules.train()
    encoders = [module.encoder for module in plan.modules.modules() if isinstance(module, Network)]
    for phase in plan.phases:
        names = [term.name for update in phase.updates for term in update.terms]
        run = _step_function(phase, scheduler, cuda_graph)
        for number in range(max(start, done), start + phase.epochs):
            if number == start:
                phase.begin()
            for update in phase.updates:
                update.advance((number - start) / phase.epochs)
            means = torch.stack([run(pair) for pair in scheduler.epoch(number)]).mean(0)
            distributed.share_buffers(encoders)
            losses = dict(zip(names, means.tolist(), strict=True))
            for name, value in losses.items():
                if not math.isfinite(value):
                    raise InputError(
                        f"Training diverged: the {name} loss became {value} in epoch {number + 1} "
                        f"({phase.name}). Lower `lr=`, or that term's weight."
                    )
            yield Epoch(phase, number + 1, number + 1 - start, losses)
        start += phase.epochs


def _step_function(
    phase: Phase, scheduler: Scheduler, cuda_graph: bool
) -> Callable[[Pair], Tensor]:
    updates = [update.runner() for update in phase.updates]

    def run(pair: Pair) -> Tensor:
        step = Step(pair)
        losses = [update(step) for update in updates]
        return torch.cat(losses) if len(losses) > 1 else losses[0]

    if not (cuda_graph and scheduler.repeats):
        return run
    from tougda_fast.training.capture import CapturedStep

    (only,) = scheduler.epoch(0)
    captured = CapturedStep(lambda: {"losses": run(only)}, only.source_index.device)
    return lambda pair: captured()["losses"]
