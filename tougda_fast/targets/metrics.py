"""Scores of a classifier, as scikit-learn defines them. Importing its own takes about a second."""

import numpy as np

from tougda_fast.data.arrays import Array


def macro_f1(truth: Array, predicted: Array) -> float:
    """The mean F1 of the classes that occur in either argument. Both are int `[samples]`."""
    sizes = np.bincount(np.append(truth, predicted))
    hits = np.bincount(truth[truth == predicted], minlength=len(sizes))
    return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0]))


def roc_auc(is_positive: Array, scores: Array) -> float:
    """The chance that a positive sample scores above a negative one. A tie counts as half."""
    positives, negatives = _counts_by_score(is_positive, scores)
    above = positives.cumsum() - positives / 2
    return float(negatives @ above / positives.sum() / negatives.sum())


def average_precision(is_positive: Array, scores: Array) -> float:
    """The precision at each positive sample's score, averaged over those samples."""
    positives, negatives = _counts_by_score(is_positive, scores)
    precision = positives.cumsum() / (positives + negatives).cumsum()
    return float(positives @ precision / positives.sum())


def _counts_by_score(is_positive: Array, scores: Array) -> tuple[Array, Array]:
    """How many positive and negative samples have each distinct score, from the highest down."""
    _, rank = np.unique(-scores, return_inverse=True)
    return np.bincount(rank, is_positive), np.bincount(rank, ~is_positive)
