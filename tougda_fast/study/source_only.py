"""What can be known without target labels, from one more fit that does not adapt."""

from dataclasses import replace

import numpy as np

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.estimator import TOUGDA
from tougda_fast.evaluation.scores import score

_STAGES_OFF = {"pretrain": False, "align": False, "meta": False}


class SourceOnly:
    """The comparison model of a run's report. Fit `model` on `visible`, then call `figures`.

    Args:
        adapted: The estimator to compare with.
        source: Its source.

    Attributes:
        model: A clone of `adapted` with its three stages off.
        visible: The source with a fifth of each class's labels hidden, rounded down.
    """

    def __init__(self, adapted: TOUGDA, source: Domain) -> None:
        from sklearn.base import clone  # slow to import, and only a run with a report needs it

        self.model: TOUGDA = clone(adapted).set_params(**_STAGES_OFF)
        assert source.y is not None
        known = np.random.default_rng(adapted.seed).permutation(np.flatnonzero(source.labelled))
        hidden = np.zeros(source.num_samples, bool)
        for label in np.unique(source.y[known]):
            hidden[known[source.y[known] == label][4::5]] = True
        self.visible = replace(source, labelled=source.labelled & ~hidden)
        self._source, self._hidden = source, hidden

    def figures(self, target: Domain, adapted: Array) -> dict[str, float | None]:
        """Score the fitted model.

        Args:
            target: The run's target.
            adapted: The adapted model's `[samples, classes]` probabilities for it.

        Returns:
            Its accuracy on the hidden source labels, its agreement with the adapted model, and its
            accuracy on the target. An accuracy is None where there are no labels for it.
        """
        model, source, hidden = self.model, self._source, self._hidden
        assert source.y is not None
        right = model.predict(source, domain="source")[hidden] == source.y[hidden]
        own = model.predict_proba(target)
        return {
            "held_out_source_accuracy": float(right.mean()) if len(right) else None,
            "source_only_agreement": float(np.mean(own.argmax(axis=1) == adapted.argmax(axis=1))),
            "source_only_accuracy": score(target, own, model.model_.target_type)["accuracy"],
        }
