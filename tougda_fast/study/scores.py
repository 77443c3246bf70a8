"""How well predictions match a target's labels."""

import numpy as np

from ..data import Domain, official_score
from ..data.arrays import Array


def truth_and_prediction(
    target: Domain, probabilities: Array, classes: Array
) -> tuple[Array, Array]:
    """Both for the labelled samples, as text, so that 1 in one domain matches "1" in the other."""
    assert target.y is not None
    predicted = classes[probabilities[target.labelled].argmax(axis=1)]
    return target.y[target.labelled].astype(str), predicted.astype(str)


def score(target: Domain, probabilities: Array, classes: Array) -> dict[str, float | None]:
    """Accuracy and macro-F1, None without labels; ROC-AUC for two classes; OGB's own figures."""
    if target.y is None:
        return {"accuracy": None, "macro_f1": None}
    from sklearn import metrics

    truth, predicted = truth_and_prediction(target, probabilities, classes)
    scores: dict[str, float | None] = {
        "accuracy": float(np.mean(truth == predicted)),
        "macro_f1": float(metrics.f1_score(truth, predicted, average="macro")),
    }
    if len(classes) == 2 and set(truth) == set(classes.astype(str)):
        positive = truth == classes.astype(str)[1]
        scores["roc_auc"] = float(
            metrics.roc_auc_score(positive, probabilities[target.labelled, 1])
        )
    official = official_score(target, probabilities, classes)
    return scores | {f"ogb_{name}": value for name, value in official.items()}
