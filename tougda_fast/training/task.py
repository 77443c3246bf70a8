"""What a method is given to train on. There is no place here for target labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic

from torch import Tensor
from torch.nn import Module
from typing_extensions import TypeVar

from tougda_fast.loaders.batching import Pair, Scheduler
from tougda_fast.targets import TargetType
from tougda_fast.training.loop import Term, View
from tougda_fast.training.network import Network, Shape
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.settings import Settings

_Settings = TypeVar("_Settings", bound=Settings, default=Settings, covariant=True)


@dataclass(frozen=True)
class Task(Generic[_Settings]):
    """The data, settings and building blocks from which a method makes its `Plan`.

    Attributes:
        settings: every setting of this fit.
        shape: the numbers of features and classes, and the level.
        target_type: what is predicted. It has the loss.
        scheduler: serves each epoch's batches.
        new_network: returns an untrained model on the fit's device.
        labels: `[source samples]`, on that device: class numbers, with -1 for the unlabelled.
        num_target: the number of target samples.
        extras: whatever the recipe worked out for the plan.
    """

    settings: _Settings
    shape: Shape
    target_type: TargetType
    scheduler: Scheduler
    new_network: Callable[[], Network]
    labels: Tensor
    num_target: int
    extras: Any = None

    @cached_property
    def _weighted_labels(self) -> tuple[Tensor, Tensor]:
        return self.target_type.weighted(self.labels, self.settings.balance)

    def optimizer(self, module: Module) -> Optimizer:
        """An optimiser of this module's parameters, as the settings describe it."""
        s = self.settings
        return Optimizer(module, s.optimizer, s.lr, s.weight_decay)

    def source_labels(self, pair: Pair) -> Tensor:
        """The class numbers of the pair's source samples, with -1 for the unlabelled."""
        return self.labels.index_select(0, pair.source_index)

    def source_term(self, network: Network, view: View = "source") -> Term:
        """`source_loss` as a term.

        Args:
            network: the model to train.
            view: "source", or "both" to share the forward pass of terms that need the target.
        """
        return Term(
            "source", lambda step: self.source_loss(step.output(network, view).logits, step.pair)
        )

    def source_loss(self, logits: Tensor, pair: Pair) -> Tensor:
        """L_cla of Eq. 6, over the labelled ones among the pair's source samples.

        Args:
            logits: `[samples, classes]`, source rows first. Any further rows are ignored.
            pair: the step's samples.
        """
        labels, weights = (v.index_select(0, pair.source_index) for v in self._weighted_labels)
        if logits.shape[0] > labels.shape[0]:  # even a whole slice has a backward pass
            logits = logits[: labels.shape[0]]
        return self.target_type.loss(logits, labels, weights, self.settings.label_smoothing)
