"""One class for each sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.data.labels import spelled_as
from tougda_fast.errors import InputError
from tougda_fast.objectives import PseudoLabels, weighted_cross_entropy
from tougda_fast.targets.base import TargetType
from tougda_fast.targets.metrics import average_precision, macro_f1, roc_auc


@dataclass(frozen=True, eq=False)
class Classification(TargetType):
    """An encoded label is its place among the sorted `classes`, or -1 if it is unknown."""

    name = "classification"
    main_score = "accuracy"
    classes: Array

    @classmethod
    def fit(cls, source: Domain) -> Classification:
        if source.y is None:
            raise InputError(f"The source, {source.name}, has no labels.")
        if len(classes := source.classes) < 2:
            raise InputError(
                f"The source, {source.name}, has only one class, {classes[0]}. "
                "It needs two or more."
            )
        return cls(classes)

    def encode(self, source: Domain) -> Tensor:
        assert source.y is not None
        labels = np.full(source.num_samples, -1)
        labels[source.labelled] = self.classes.searchsorted(source.y[source.labelled])
        return torch.from_numpy(labels)

    def is_labelled(self, labels: Tensor) -> Tensor:
        return labels >= 0

    def weighted(self, labels: Tensor, balance: float) -> tuple[Tensor, Tensor]:
        known, filled = self.is_labelled(labels), labels.clamp(min=0)
        class_sizes = labels[known].bincount().float()
        return filled, known * class_sizes[filled] ** -balance

    def loss(
        self, logits: Tensor, labels: Tensor, weights: Tensor, smoothing: float = 0.0
    ) -> Tensor:
        return weighted_cross_entropy(logits, labels, weights, smoothing)

    def pseudo_labels(
        self, samples: int, momentum: float, temperature: float, balance: float
    ) -> PseudoLabels:
        return PseudoLabels(samples, self.outputs, momentum, temperature, balance)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)

    def decode(self, probabilities: Array) -> Array:
        labels, missing = self.classes[probabilities.argmax(axis=1)], np.isnan(probabilities[:, 0])
        if missing.any():
            labels = labels.astype(object)
            labels[missing] = None
        return labels

    def scores(self, data: Domain, probabilities: Array) -> dict[str, float]:
        """Accuracy and macro-F1. For two classes that `data` both has, two scores of the ranking.

        Those are ROC-AUC, and the average precision for the class that is rarer in `data`.
        """
        known = Truth(data, self.classes)
        truth, predicted = known.numbers, known.predicted(probabilities)
        scores = {
            "accuracy": float(np.mean(truth == predicted)),
            "macro_f1": macro_f1(truth, predicted),
        }
        if self.outputs == 2 and np.unique(truth).tolist() == [0, 1]:
            scored, rarer = probabilities[data.labelled], int(truth.mean() <= 0.5)
            scores["roc_auc"] = roc_auc(truth == 1, scored[:, 1])
            scores["average_precision"] = average_precision(truth == rarer, scored[:, rarer])
        return scores

    def to_json(self) -> dict[str, Any]:
        return {"classes": self.classes.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Classification:
        return cls(np.array(saved["classes"]))


class Truth:
    """A domain's labels as numbers: the model's classes first, then any that only it has.

    Labels are matched by meaning, so that 1 in one domain is "1" or True in the other.

    Attributes:
        names: the text of each class.
        numbers: `[labelled samples]`, each one's place in `names`.
        labelled: `[samples]`, which have a label.
    """

    def __init__(self, data: Domain, classes: Array) -> None:
        assert data.y is not None
        values, places = np.unique(data.y[data.labelled], return_inverse=True)
        texts, self.labelled = spelled_as(classes, values), data.labelled
        self.names: list[str] = list(dict.fromkeys([*classes.astype(str).tolist(), *texts]))
        self.numbers = np.array([self.names.index(text) for text in texts])[places]

    def predicted(self, probabilities: Array) -> Array:
        """The numbers of the likeliest classes, for the labelled samples."""
        return probabilities.argmax(axis=1)[self.labelled]
