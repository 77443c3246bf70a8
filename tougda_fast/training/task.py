"""What a method is given to train on. There is no place here for target labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor
from torch.nn import Module

from tougda_fast.loaders.batching import Pair, Scheduler
from tougda_fast.objectives import weighted_cross_entropy
from tougda_fast.training.loop import Term, View
from tougda_fast.training.network import Network, Shape
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.settings import Settings


@dataclass
class Task:
    settings: Settings
    shape: Shape
    scheduler: Scheduler
    new_network: Callable[[], Network]
    labels: Tensor  # of the source: class numbers, or -1
    num_target: int

    @cached_property
    def class_sizes(self) -> Tensor:
        return self.labels[self.labels >= 0].bincount().float()

    @cached_property
    def _classes_and_weights(self) -> tuple[Tensor, Tensor]:
        classes = self.labels.clamp(min=0)
        return classes, (self.labels >= 0) * self.class_sizes[classes] ** -self.settings.balance

    def optimizer(self, module: Module) -> Optimizer:
        """For this module's parameters, as the settings describe it."""
        s = self.settings
        return Optimizer(module, s.optimizer, s.lr, s.weight_decay)

    def source_labels(self, pair: Pair) -> Tensor:
        """The class numbers of the pair's source samples, with -1 for the unlabelled."""
        return self.labels.index_select(0, pair.source_index)

    def source_term(self, network: Network, view: View = "source") -> Term:
        """`source_loss` as a term. With "both" it shares the pass of terms that need the target."""
        return Term(
            "source", lambda step: self.source_loss(step.output(network, view).logits, step.pair)
        )

    def source_loss(self, logits: Tensor, pair: Pair) -> Tensor:
        """L_cla of Eq. 6, over the labelled ones among the pair's source samples."""
        classes, weights = (v.index_select(0, pair.source_index) for v in self._classes_and_weights)
        if logits.shape[0] > classes.shape[0]:  # even a whole slice has a backward pass
            logits = logits[: classes.shape[0]]
        return weighted_cross_entropy(logits, classes, weights, self.settings.label_smoothing)
