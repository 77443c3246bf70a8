"""One fit, watched from outside."""

import time
from dataclasses import asdict
from typing import Any

import torch

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.estimator import TOUGDA
from tougda_fast.evaluation.scores import Truth, calibration, score
from tougda_fast.reports.versions import versions


class Watched(TOUGDA):
    """Prepares a domain once, however many times in a row it is asked about it."""

    _last: tuple[Any, Any, Any] = None, None, None

    def _pack(self, data: Any) -> Any:
        pipeline = self.model_.pipeline
        if self._last[0] is not data or self._last[1] is not pipeline:
            self._last = data, pipeline, super()._pack(data)
        return self._last[2]


class _Curve:
    """An observer that keeps each epoch's target accuracy, and the time that this took."""

    def __init__(self, model: TOUGDA, target: Domain) -> None:
        self._model, self._target = model, target
        self._truth: Truth | None = None  # the model's classes are known once its fit has begun
        self.accuracy: list[float] = []
        self.seconds = 0.0

    def __call__(self, epoch: Any) -> None:
        start, model = time.perf_counter(), self._model
        truth = self._truth = self._truth or Truth(self._target, model.classes_)
        right = truth.predicted(model.predict_proba(self._target)) == truth.numbers
        self.accuracy.append(float(right.mean()))
        self.seconds += time.perf_counter() - start


def measure(model: Watched, source: Domain, target: Domain, shared: Array) -> dict[str, Any]:
    """Fit the model. Its scores are those of the last epoch; the oracle's, of the best."""
    curve, start = _Curve(model, target), time.perf_counter()
    model.fit(source, target, observer=curve)
    seconds = time.perf_counter() - start - curve.seconds
    probabilities = model.predict_proba(target)
    scores: dict[str, Any] = score(target, probabilities, model.classes_, shared)
    best = max([*curve.accuracy, scores["accuracy"]])
    return {
        "figures": {"fit_seconds": seconds, **scores, "oracle_accuracy": best},
        "calibration": calibration(Truth(target, model.classes_), probabilities),
        "backend": model.backend_,
        "device": str(model.device),
        "threads": torch.get_num_threads(),
        "settings": asdict(model.settings_),
        "versions": versions(),
        "curve": [round(value, 5) for value in curve.accuracy],
    }
