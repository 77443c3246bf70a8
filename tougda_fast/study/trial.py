"""One run of a study: a fit, scored against the target's labels after each epoch."""

import time
from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.estimator import TOUGDA
from tougda_fast.evaluation.scores import calibration, score
from tougda_fast.reports.versions import versions
from tougda_fast.targets.classification import Truth
from tougda_fast.training.loop import Epoch
from tougda_fast.training.model import Packed


class _Curve:
    """An observer that keeps each epoch's target accuracy, and the time that this took."""

    def __init__(self, model: TOUGDA, target: Domain) -> None:
        self._model, self._target = model, target
        self.accuracy: list[float] = []
        self.seconds = 0.0

    @cached_property
    def packed_and_truth(self) -> tuple[Packed, Truth]:
        """Made once, when the fit has begun: its preprocessing is fixed by then."""
        return self._model.model_.pack(self._target), Truth(self._target, self._model.classes_)

    def __call__(self, epoch: Epoch) -> None:
        start = time.perf_counter()
        packed, truth = self.packed_and_truth
        right = truth.predicted(self._model.model_.probabilities(packed)) == truth.numbers
        self.accuracy.append(float(right.mean()))
        self.seconds += time.perf_counter() - start


def measure(model: TOUGDA, source: Domain, target: Domain, shared: Array) -> dict[str, Any]:
    """Fit a model and score it. The target's labels do not reach the fit.

    Args:
        model: The estimator to fit.
        source, target: Two labelled domains.
        shared: `[samples]`, true for the target's graphs that the source holds too.

    Returns:
        The measured part of the run's record. Its scores are those of the last epoch, and the
        oracle's accuracy is that of the best.
    """
    curve, start = _Curve(model, target), time.perf_counter()
    model.fit(source, target, observer=curve)
    seconds = time.perf_counter() - start - curve.seconds
    packed, truth = curve.packed_and_truth
    probabilities = model.model_.probabilities(packed)
    scores: dict[str, Any] = score(target, probabilities, model.model_.target_type, shared)
    best = max([*curve.accuracy, scores["accuracy"]])
    return {
        "figures": {"fit_seconds": seconds, **scores, "oracle_accuracy": best},
        "calibration": calibration(truth, probabilities),
        "backend": model.backend_,
        "device": str(model.device_),
        "threads": torch.get_num_threads(),
        "settings": asdict(model.settings_),
        "versions": versions(),
        "curve": [round(value, 5) for value in curve.accuracy],
    }
