"""Feature transforms. Each holds the statistics that it was fitted with, and never updates them."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch

from tougda_fast.data import structure
from tougda_fast.data.arrays import Array, Matrix, owners
from tougda_fast.data.blocks import by_columns, by_rows
from tougda_fast.graph import Graph
from tougda_fast.loaders.batching import Features, Prepared
from tougda_fast.ops import Adjacency, SparseFeatures, diffuse, normalized_adjacency

_TAIL = 3.0  # standard scores beyond about this grow logarithmically

TRANSFORMS: dict[str, type["Transform"]] = {}  # by the name under which a saved model lists each


@dataclass(frozen=True, eq=False)
class Transform:
    """Gives a domain new node features.

    A saved model holds its `saved_name` and its fields, which must be arrays or numbers. So a class
    may be renamed freely, but to change that name or a field's takes a migration.
    """

    saved_name: ClassVar[str]

    def __init_subclass__(cls, saved_name: str) -> None:
        cls.saved_name, TRANSFORMS[saved_name] = saved_name, cls

    def __call__(self, domain: Prepared) -> Prepared:
        return domain._replace(x=self.features(domain))

    def features(self, domain: Prepared) -> Matrix:
        raise NotImplementedError


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def columns_of(matrix: Matrix, mask: Array) -> Matrix:
    return matrix if mask.all() else matrix[:, mask]


def as_operand(matrix: Matrix) -> Features:
    """The matrix in a form that can multiply a tensor."""
    return SparseFeatures(matrix) if sp.issparse(matrix) else torch.from_numpy(matrix)


def graph_of(domain: Prepared) -> Graph:
    return Graph.from_edge_index(domain.edge_index, domain.x.shape[0])


def adjacency_of(domain: Prepared, **options: Any) -> Adjacency:
    return normalized_adjacency(graph_of(domain), domain.edge_weight, **options)


def diffused(x: Array, adjacency: Adjacency, steps: int = 1, teleport: float = 0.0) -> Array:
    return by_columns(partial(diffuse, adjacency=adjacency, steps=steps, teleport=teleport), x)


def beside(x: Array, more: Array) -> Array:
    return by_rows(lambda *parts: np.hstack(parts), x, more)


def tf_idf(counts: Matrix, idf: Array, norm: float) -> Matrix:
    """Damped counts times their columns' rarity, with each row scaled to a length of `norm`."""
    rows = sp.csr_array(counts, dtype=np.float32, copy=True)
    rows.data = np.sign(rows.data) * np.log1p(abs(rows.data)) * idf[rows.indices]
    row = owners(rows.indptr)
    lengths = np.sqrt(np.bincount(row, rows.data**2, rows.shape[0]))
    rows.data *= norm / np.maximum(lengths, 1e-12)[row]
    return rows


def standard_scores(x: Matrix, centre: Array, spread: Array) -> Array:
    """(x - centre) / spread in float32, with outliers drawn in by asinh."""
    scores = dense(x) - centre
    scores /= _TAIL * spread
    scores = scores.astype(np.float32, order="C")
    np.arcsinh(scores, out=scores)
    scores *= _TAIL
    return scores


@dataclass(frozen=True, eq=False)
class Standardisation(Transform, saved_name="standardisation"):
    """Standard scores for the columns that hold measurements. The others follow them, as given."""

    measured: Array  # bool [columns]
    centre: Array
    spread: Array

    def features(self, domain: Prepared) -> Matrix:
        return by_rows(self._standardise, domain.x)

    def _standardise(self, x: Matrix) -> Matrix:
        scores = standard_scores(columns_of(x, self.measured), self.centre, self.spread)
        others = x[:, ~self.measured]
        if sp.issparse(others):
            return sp.hstack([sp.csr_array(scores), others], format="csr")
        return np.hstack([scores, others])


@dataclass(frozen=True, eq=False)
class Scaling(Transform, saved_name="scaling"):
    """TF-IDF for the columns that form a bag of words; standard scores for the others."""

    in_bag: Array  # bool [columns]
    idf: Array
    centre: Array
    spread: Array
    bag_norm: float = 10.0  # this puts a bag's main components on the scale of a standard score

    def features(self, domain: Prepared) -> Matrix:
        return by_rows(self.scale, domain.x)

    def scale(self, x: Matrix) -> Matrix:
        scores = standard_scores(columns_of(x, ~self.in_bag), self.centre, self.spread)
        if not self.in_bag.any():
            return scores
        bag = tf_idf(sp.csr_array(x)[:, self.in_bag], self.idf, self.bag_norm)
        return sp.hstack([bag, sp.csr_array(scores)], format="csr")


@dataclass(frozen=True, eq=False)
class EdgeScaling(Scaling, saved_name="edge-scaling"):
    """The same for edge attributes."""

    def __call__(self, domain: Prepared) -> Prepared:
        return domain._replace(edge_attr=by_rows(self.scale, domain.edge_attr))


@dataclass(frozen=True, eq=False)
class WeightScaling(Transform, saved_name="weight-scaling"):
    """Puts edge weights on the scale of a self loop, whatever their unit."""

    mean: float

    def __call__(self, domain: Prepared) -> Prepared:
        weight = domain.edge_weight
        return domain._replace(edge_weight=None if weight is None else weight / self.mean)


@dataclass(frozen=True, eq=False)
class Projection(Transform, saved_name="projection"):
    """Coordinates in a narrower basis."""

    basis: Array  # [columns, width]

    def features(self, domain: Prepared) -> Matrix:
        basis = torch.from_numpy(self.basis)
        return by_rows(lambda x: (as_operand(x) @ basis).numpy(), domain.x)


@dataclass(frozen=True, eq=False)
class Centring(Transform, saved_name="centring"):
    """Removes a domain's offset."""

    offset: Array

    def features(self, domain: Prepared) -> Matrix:
        return by_rows(lambda x: x - self.offset, domain.x)


@dataclass(frozen=True, eq=False)
class Smoothing(Transform, saved_name="personalised-pagerank"):
    """Personalised PageRank."""

    steps: int
    teleport: float

    def features(self, domain: Prepared) -> Matrix:
        return diffused(domain.x, adjacency_of(domain), self.steps, self.teleport)


@dataclass(frozen=True, eq=False)
class RowNormalisation(Transform, saved_name="row-normalisation"):
    """Brings rows towards a root mean square of 1. Those shorter than `floor` stay short."""

    floor: float

    def features(self, domain: Prepared) -> Matrix:
        return by_rows(
            lambda x: x / np.sqrt(np.square(x).mean(1, keepdims=True) + self.floor**2), domain.x
        )


@dataclass(frozen=True, eq=False)
class Neighbours(Transform, saved_name="neighbour-mean"):
    """Each node's features beside the mean of its neighbours'."""

    def features(self, domain: Prepared) -> Matrix:
        mean = diffused(domain.x, adjacency_of(domain, norm="mean", loop_weight=0.0))
        return beside(domain.x, mean)


@dataclass(frozen=True, eq=False)
class EdgeMeans(Transform, saved_name="edge-means"):
    """Adds the mean weight and attributes of a node's edges, which a gate can only keep or drop."""

    def features(self, domain: Prepared) -> Matrix:
        receivers, count = domain.edge_index[1].numpy(), domain.x.shape[0]
        weight = torch.ones(len(receivers)) if domain.edge_weight is None else domain.edge_weight
        values = np.column_stack(
            [weight, *([] if domain.edge_attr is None else [domain.edge_attr])]
        )
        share = 1 / structure.degrees(domain.edge_index, count)[receivers].astype(np.float32)
        edges = np.arange(len(receivers))
        means = sp.csr_array((share, (receivers, edges)), (count, len(edges))) @ values
        if sp.issparse(domain.x):
            return sp.hstack([domain.x, sp.csr_array(means)], format="csr")
        return np.hstack([domain.x, means])


@dataclass(frozen=True, eq=False)
class OneHotDegree(Transform, saved_name="one-hot-degree"):
    """The customary features of a graph that has none. The last column takes all larger degrees."""

    width: int

    def features(self, domain: Prepared) -> Matrix:
        count = domain.x.shape[0]
        column = structure.degrees(domain.edge_index, count).clip(max=self.width - 1)
        return sp.csr_array(
            (np.ones(count, np.float32), column, np.arange(count + 1)), (count, self.width)
        )


@dataclass(frozen=True, eq=False)
class CentralityRanks(Transform, saved_name="centrality-ranks"):
    """Where a node's centralities rank in its domain, which holds across graphs of any size."""

    quantiles: Array  # [centralities, knots]
    alone: bool  # in place of the features, not beside them

    def features(self, domain: Prepared) -> Matrix:
        values = structure.centralities(domain.edge_index, domain.x.shape[0])
        ranks = [
            knots.searchsorted(column, "left") + knots.searchsorted(column, "right")
            for knots, column in zip(self.quantiles, values.T, strict=True)
        ]
        uniform = np.stack(ranks, axis=1) / self.quantiles.shape[1] - 1
        scores = (3**0.5 * uniform).astype(np.float32)
        return scores if self.alone else beside(domain.x, scores)


@dataclass(frozen=True, eq=False)
class WeisfeilerLehmanLabels(Transform, saved_name="weisfeiler-lehman"):
    """Each node's labels from rounds 0 to `depth`, weighted to average to its graph's TF-IDF."""

    depth: int
    vocabulary: Array  # sorted hashes, as int64
    idf: Array

    def colours(self, domain: Prepared) -> Array:
        """int64 `[nodes, depth + 1]`."""
        none = np.zeros((domain.edge_index.shape[1], 0))
        edges = none if domain.edge_attr is None else domain.edge_attr
        rounds = structure.subtree_colours(domain.x, edges, domain.edge_index, self.depth)
        return np.stack(list(rounds), axis=1).view(np.int64)

    def features(self, domain: Prepared) -> Matrix:
        return self.named(domain, self.colours(domain))

    def named(self, domain: Prepared, colours: Array) -> Matrix:
        """The features, from the domain's colours to this depth or beyond."""
        assert domain.ptr is not None
        colours, ptr, width = colours[:, : self.depth + 1], domain.ptr.numpy(), len(self.vocabulary)
        word = self.vocabulary.searchsorted(colours).clip(max=width - 1)
        node, level = np.nonzero(self.vocabulary[word] == colours)
        word, graph = word[node, level], owners(ptr)[node]
        cells, cell, count = np.unique(
            graph * width + word, return_inverse=True, return_counts=True
        )
        counts = sp.csr_array((count, np.divmod(cells, width)), (len(ptr) - 1, width))
        share = (tf_idf(counts, self.idf, 1.0).data / count)[cell] * np.diff(ptr)[graph]
        return sp.csr_array((share.astype(np.float32), (node, word)), (len(colours), width))
