"""Rank-based scores, which no heavy tail, unit or outlier in a column can upset."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from tougda_fast.data.arrays import Array, Matrix
from tougda_fast.data.blocks import by_rows
from tougda_fast.loaders.batching import Prepared
from tougda_fast.preprocessing.transforms import Transform, columns_of, dense, tf_idf

_LIMIT = 3.0  # standard deviations; ranks beyond it rest on too few rows
_KNOTS = 65
_SAMPLED_ROWS = 10_000  # of each domain


def fit_normal_scores(source: Matrix, target: Matrix) -> tuple[Array, Array]:
    """Knots and their scores, each `[columns, knots]`, from the quantiles of both domains.

    Tied values share their middle rank. A column that is constant in the source, such as its year,
    can teach nothing, and scores 0 everywhere.
    """
    samples = [dense(x[:: 1 + x.shape[0] // _SAMPLED_ROWS]) for x in (source, target)]
    ordered = np.sort(np.concatenate(samples).T, axis=1)
    count = ordered.shape[1]
    levels = torch.special.ndtr(torch.linspace(-_LIMIT, _LIMIT, _KNOTS - 2)).numpy()
    knots = ordered[:, [0, *(levels * count).astype(int), count - 1]]
    ranks = [
        column.searchsorted(own, "left") + column.searchsorted(own, "right")
        for column, own in zip(ordered, knots, strict=True)
    ]
    middle = torch.tensor(np.reshape(ranks, knots.shape) / (2 * count))
    scores = torch.special.ndtri(middle).clamp(-_LIMIT, _LIMIT).float().numpy()
    return np.ascontiguousarray(knots), scores * (np.ptp(samples[0], axis=0) > 0)[:, None]


def normal_scores(x: Array, knots: Array, scores: Array) -> Array:
    """`[rows, columns]`: each value's score, interpolated between the knots of its column."""
    columns = [np.interp(*parts) for parts in zip(x.T.copy(), knots, scores, strict=True)]
    return np.stack(columns, axis=1, dtype=np.float32) if columns else x.astype(np.float32)


@dataclass(frozen=True, eq=False)
class NormalScores(Transform, saved_name="normal-scores"):
    """TF-IDF of unit length for a bag of words, followed by normal scores of the other columns."""

    in_bag: Array  # bool [columns]
    idf: Array
    knots: Array
    scores: Array

    def features(self, domain: Prepared) -> Matrix:
        return by_rows(self._scored, domain.x)

    def _scored(self, x: Matrix) -> Matrix:
        scores = normal_scores(dense(columns_of(x, ~self.in_bag)), self.knots, self.scores)
        if not self.in_bag.any():
            return scores
        bag = tf_idf(columns_of(sp.csr_array(x), self.in_bag), self.idf, 1.0)
        return sp.hstack([bag, sp.csr_array(scores)], format="csr")


@dataclass(frozen=True, eq=False)
class GraphColumns(Transform, saved_name="graph-columns"):
    """Gives every node the normal scores of its graph's size and of its graph's own columns."""

    knots: Array
    scores: Array

    @staticmethod
    def values(domain: Prepared) -> Array:
        """`[graphs, columns]`, before scoring."""
        assert domain.ptr is not None
        own = [] if domain.graph_attr is None else [domain.graph_attr]
        return np.column_stack([domain.ptr.diff().numpy(), *own]).astype(np.float32)

    def features(self, domain: Prepared) -> Matrix:
        assert domain.ptr is not None
        scores = normal_scores(self.values(domain), self.knots, self.scores)
        scores = scores.repeat(domain.ptr.diff().numpy(), axis=0)
        if sp.issparse(domain.x):
            return sp.hstack([domain.x, sp.csr_array(scores)], format="csr")
        return np.hstack([domain.x, scores])


@dataclass(frozen=True, eq=False)
class LogWeights(Transform, saved_name="log-weights"):
    """Edge weights as log2(1 + weight / median): the median edge counts as much as a self loop,
    and no single payment or message count drowns a node's other edges."""

    median: float

    def __call__(self, domain: Prepared) -> Prepared:
        if (weight := domain.edge_weight) is None:
            return domain
        return domain._replace(edge_weight=(1 + weight.double() / self.median).log2().float())
