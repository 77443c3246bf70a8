"""Stage 2 for one model: the terms that Eq. 8 and 11 add to a cross-entropy."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from tougda_fast.objectives import Alignment, centroid_gap
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.loop import Step, Term, ramp
from tougda_fast.training.network import Network
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.task import Task

CRITIC_LR = 0.005
_SHARPNESS = 4.0  # unsharpened, soft labels would blur every class's centroid into the others


class Embedded(NamedTuple):
    """A step's samples, as one model sees them."""

    source: Tensor
    target: Tensor
    structure_kl: Tensor


def embed_both(network: Network, step: Step) -> Embedded:
    out = step.output(network, "both")
    source, target = out.embedding.tensor_split([out.num_source])
    return Embedded(source, target, out.structure_kl)


class Adaptation(torch.nn.Module):
    """Holds the model's critic."""

    def __init__(
        self, task: Task[TougdaSettings], network: Network, embed: Callable[[Step], Embedded]
    ) -> None:
        super().__init__()
        self.settings, self._task, self._embed = task.settings, task, embed
        # Methods, not modules: the network is saved and trained elsewhere.
        self._classify = network.head.forward
        self._feature_kl = network.bottleneck.kl if network.bottleneck else None
        self.alignment = Alignment(network.embedding_width).to(task.labels.device)

    def optimizer(self) -> Optimizer:
        return Optimizer(self, "adam", CRITIC_LR)

    def terms(self, prefix: str = "") -> list[Term]:
        s = self.settings
        return [
            Term(f"{prefix}structure", self._structure, s.beta * s.gates, ramp),
            Term(f"{prefix}features", self._features, s.feature_beta * bool(s.latent), ramp),
            Term(f"{prefix}critic", self._critic, s.critic_weight, ramp),
            Term(f"{prefix}centroids", self._centroids, s.centroid_weight, ramp),
        ]

    def _embedded(self, step: Step) -> Embedded:
        return step.once(self, lambda: self._embed(step))

    def _structure(self, step: Step) -> Tensor:
        return self._embedded(step).structure_kl

    def _features(self, step: Step) -> Tensor:
        assert self._feature_kl is not None
        source, target, _ = self._embedded(step)
        return self._feature_kl(source) + self._feature_kl(target)

    def _critic(self, step: Step) -> Tensor:
        source, target, _ = self._embedded(step)
        return self.alignment(source, target)

    def _centroids(self, step: Step) -> Tensor:
        source, target, _ = self._embedded(step)
        with torch.no_grad():
            guessed = (_SHARPNESS * self._classify(target).T).softmax(0)
        return centroid_gap(source, target, source_members(self._task, step), guessed)


def source_members(task: Task[TougdaSettings], step: Step) -> Tensor:
    """`[classes, samples]`: 1 where a source sample of this step has that label."""
    labels = task.source_labels(step.pair)
    return (labels == torch.arange(task.shape.classes, device=labels.device)[:, None]).float()
