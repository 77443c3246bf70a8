"""All that the rest of the library may ask about labels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from torch import Tensor

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.objectives import PseudoLabels


class TargetType(ABC):
    """One kind of label, fitted to a source. "Target" is here scikit-learn's word for `y`.

    Labels pass through four forms: the user's own, in a `Domain`; *encoded*, for a loss; a head's
    *logits*; and *probabilities*, from which predictions are decoded and scored.

    Attributes:
        name: what saved models call this kind.
        main_score: the entry of `scores` that `TOUGDA.score` returns. Higher is better.
        classes: what each of the head's outputs stands for.
    """

    name: ClassVar[str]
    main_score: ClassVar[str]
    classes: Array

    @classmethod
    @abstractmethod
    def fit(cls, source: Domain) -> TargetType:
        """Learn the encoding from the source's labels, or raise `InputError` if they cannot do."""

    @property
    def outputs(self) -> int:
        """The width of the head."""
        return len(self.classes)

    @abstractmethod
    def encode(self, source: Domain) -> Tensor:
        """The source's labels as `loss` takes them, with a row for each sample."""

    @abstractmethod
    def is_labelled(self, labels: Tensor) -> Tensor:
        """`[samples]`: which of the encoded labels are known."""

    @abstractmethod
    def weighted(self, labels: Tensor, balance: float) -> tuple[Tensor, Tensor]:
        """The encoded labels with gaps filled in, and a weight for each that is 0 at the gaps.

        `balance`, from 0 to 1, is how far rare labels are made to count as much as common ones.
        """

    @abstractmethod
    def loss(
        self, logits: Tensor, labels: Tensor, weights: Tensor, smoothing: float = 0.0
    ) -> Tensor:
        """The weighted mean loss of `[samples, outputs]` logits."""

    @abstractmethod
    def pseudo_labels(
        self, samples: int, momentum: float, temperature: float, balance: float
    ) -> PseudoLabels:
        """A module that turns a teacher's logits into labels and weights for `loss`."""

    @abstractmethod
    def probabilities(self, logits: Tensor) -> Tensor:
        """`[samples, outputs]`, as `predict_proba` returns them."""

    @abstractmethod
    def decode(self, probabilities: Array) -> Array:
        """A prediction for each sample, in the user's own values. A row of NaN gets none."""

    @abstractmethod
    def scores(self, data: Domain, probabilities: Array) -> dict[str, float]:
        """How well the probabilities match the labels that `data` has, by name of the metric."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """What `from_json` needs."""

    @classmethod
    @abstractmethod
    def from_json(cls, saved: dict[str, Any]) -> TargetType:
        """The fitted type again."""
