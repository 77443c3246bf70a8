"""Classifiers whose out-of-fold predictions come free with one fit: ridge, kernel ridge, trees."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from tougda_fast.data.arrays import Array
from tougda_fast.data.blocks import row_blocks, spans
from tougda_fast.tougda.committee.members import Known, Member
from tougda_fast.tougda.committee.shift import class_aware_offset

# Ridge penalties are in units of the features' mean variance, so they hold at any scale and size.
PENALTIES = 0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0
_KERNEL_PENALTY = 0.3  # for a kernel whose diagonal is 1
_MOST_ROWS = 20_000
_TREES = 100
_LEAF_VALUES = 100_000  # of a tree. Leaves grow with the classes, so that memory does not.

Features = tuple[Array, Array]  # [samples, width], of the whole source and the whole target
# From a domain (0 for the source, 1 for the target) and rows of it, to [rows, known samples].
Kernel = Callable[[int, Tensor], Tensor]


class Ridge(NamedTuple):
    """A linear model of one-hot labels, in which every class counts the same."""

    weights: Tensor  # [width, classes]
    bias: Tensor  # [classes]
    left_out: Tensor  # [fitted samples, classes]: each one's scores from a fit without it

    @classmethod
    def fit(cls, x: Tensor, labels: Tensor, classes: int, penalties: Sequence[float]) -> "Ridge":
        """With the penalty whose leave-one-out error is least."""
        sizes = labels.bincount(minlength=classes)
        importance = 1 / (sizes[labels] * sizes.count_nonzero())  # adds up to 1
        y = one_hot(labels, classes).float()
        x_mean, y_mean = importance @ x, importance @ y
        x, y = x - x_mean, y - y_mean
        variances, axes = torch.linalg.eigh((x.T @ (importance[:, None] * x)).double())
        variances, axes = variances.float().clamp(min=0), axes.float()
        x = x @ axes
        covariances, squares = x.T @ (importance[:, None] * y), x.square()

        def fitted(penalty: float) -> tuple[float, Tensor, Tensor]:
            inverse = 1 / (variances + penalty * variances.mean() + 1e-9)
            leverage = (importance * (squares @ inverse + 1))[:, None]
            weights = inverse[:, None] * covariances
            left_out = (x @ weights - leverage * y) / (1 - leverage).clamp(min=1e-4)
            return float(importance @ (left_out - y).square().sum(1)), weights, left_out

        _, weights, left_out = min(map(fitted, penalties), key=lambda found: found[0])
        return cls(axes @ weights, -x_mean @ axes @ weights, left_out)

    def scores(self, x: Array) -> Tensor:
        """`[samples, classes]`."""
        blocks = [torch.from_numpy(rows) @ self.weights for rows in row_blocks(x)]
        return torch.cat(blocks).add_(self.bias)


def rows_at(x: Array, rows: Tensor) -> Tensor:
    return torch.from_numpy(x[rows.numpy()])


def some_rows(x: Array) -> Tensor:
    """The places of as many random rows as a mean or a linear fit has use for."""
    return torch.randperm(len(x))[:_MOST_ROWS]


def ridge_member(
    name: str, x: Features, known: Known, penalties: Sequence[float] = PENALTIES
) -> Member:
    """Ridge regression on the source's labels."""
    ridge = Ridge.fit(rows_at(x[0], known.rows), known.labels, len(known.priors), penalties)
    return known.calibrated(name, ridge.left_out, ridge.scores(x[1]))


def self_trained_member(
    name: str,
    x: Features,
    known: Known,
    teacher: Member,
    align: bool,
    penalties: Sequence[float] = PENALTIES,
) -> Member:
    """Ridge regression on the source's labels and on the teacher's labels for the target.

    Each target sample's own pseudo-label is left out of its prediction, so that it can be
    corrected. Pseudo-labels that mislead lower the member's skill on the source, and its weight.
    With `align`, the target's `class_aware_offset` is removed first.
    """
    taught = some_rows(x[1])
    # Halfway to even priors: a small class that the teacher overlooks could otherwise never grow.
    guesses = (teacher.target[taught] / teacher.target.mean(0).sqrt().clamp(min=1e-9)).argmax(1)
    source, target = rows_at(x[0], known.rows), rows_at(x[1], taught)
    offset = class_aware_offset(source, known, target, guesses) * align
    labels = torch.cat([known.labels, guesses])
    ridge = Ridge.fit(torch.cat([source, target - offset]), labels, len(known.priors), penalties)
    on_source, on_taught = ridge.left_out.tensor_split([len(source)])
    on_target = (ridge.scores(x[1]) - offset @ ridge.weights).index_copy_(0, taught, on_taught)
    return known.calibrated(f"{name}, self-trained", on_source, on_target)


def kernel_member(name: str, kernel: Kernel, num_target: int, known: Known) -> Member:
    """Kernel ridge regression."""
    gram = kernel(0, known.rows)
    gram.diagonal().add_(_KERNEL_PENALTY)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    y = known.one_hot - known.one_hot.mean(0)
    dual = inverse @ y
    places = torch.arange(num_target)
    target = torch.cat([kernel(1, places[span]) @ dual for span in spans(num_target, len(gram))])
    return known.calibrated(name, y - dual / inverse.diagonal()[:, None], target)


def forest_member(name: str, x: Features, known: Known, leaf_size: int) -> Member:
    """Extremely randomised trees, judged on the samples that each tree's bootstrap left out."""
    from sklearn.ensemble import ExtraTreesClassifier

    classes = len(known.priors)
    forest = ExtraTreesClassifier(
        _TREES,
        min_samples_leaf=max(leaf_size, len(known.rows) * classes // _LEAF_VALUES),
        bootstrap=True,
        oob_score=True,
        n_jobs=torch.get_num_threads(),
        random_state=int(torch.randint(2**31, ())),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of very few samples, or very many classes
        forest.fit(x[0][known.rows.numpy()], known.labels.numpy())
    forest.set_params(n_jobs=1)  # threads would add up the trees' votes in no fixed order

    def scores(fractions: Array) -> Tensor:
        votes = torch.zeros(len(fractions), classes)
        votes[:, forest.classes_] = torch.from_numpy(np.nan_to_num(fractions)).float()
        return (votes + 1 / _TREES).log()

    target = np.concatenate([forest.predict_proba(rows) for rows in row_blocks(x[1])])
    return known.calibrated(name, scores(forest.oob_decision_function_), scores(target))
