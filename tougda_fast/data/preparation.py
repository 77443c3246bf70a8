"""Chooses and fits the transforms of a pair, from both domains' values and the source's labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..ops import propagate
from . import structure, transforms
from .arrays import Array, Matrix, owners
from .batching import Prepared
from .transforms import Transform, as_operand, dense, graph_of

MIN_BAG = 128  # fewer sparse columns than this are treated as ordinary numbers
BASIS_WIDTH = 128
MAX_VOCABULARY = 1 << 15
MAX_DEGREE = 256


class Preparation:
    """Both domains as the transforms so far leave them, and the target's chain of those."""

    def __init__(self, source: Prepared, target: Prepared, labels: Tensor) -> None:
        self.source, self.target, self.labels = source, target, labels  # the source's; -1: none
        self.chain: list[Transform] = []

    def apply(self, for_source: Transform, for_target: Transform | None = None) -> None:
        self.chain.append(for_target or for_source)
        self.source, self.target = for_source(self.source), self.chain[-1](self.target)

    def stacked(self) -> Matrix:
        parts = [self.source.x, self.target.x]
        return (
            sp.vstack(parts, format="csr")
            if any(map(sp.issparse, parts))
            else np.concatenate(parts)
        )

    def featureless(self) -> bool:
        low, high = column_range(self.stacked())
        return bool((low == high).all())


def column_range(x: Matrix) -> tuple[Array, Array]:
    if 0 in x.shape:
        return np.zeros(x.shape[1]), np.zeros(x.shape[1])
    return dense(x.min(axis=0)).ravel(), dense(x.max(axis=0)).ravel()


def inverse_frequency(occurrences: Array, rows: int) -> Array:
    return (np.log((1 + rows) / (1 + occurrences)) + 1).astype(np.float32)


def fit_scaling(x: Matrix, min_bag: float = MIN_BAG) -> transforms.Scaling:
    """A column may join the bag if it is binary, or is never negative and seldom set."""
    low, high = column_range(x)
    used, ones = (np.asarray(mask.sum(axis=0)).ravel() for mask in (x != 0, x == 1))
    binary = used == ones
    in_bag = binary | ((low >= 0) & (used < 0.1 * x.shape[0]))
    in_bag &= in_bag.sum() >= min_bag
    rest = dense(x[:, ~in_bag]).astype(np.float64)
    if not len(rest):
        rest = np.zeros((1, rest.shape[1]))
    # Outliers must not shrink everything else, nor may a rare flag become one.
    rest = rest.clip(*np.quantile(rest[:: 1 + len(rest) // 20_000], [0.002, 0.998], axis=0))
    spread = np.where(binary[~in_bag], 0.5, rest.std(axis=0))
    spread = np.where(spread > 0, spread, np.where(high > low, high - low, 1)[~in_bag])
    idf = inverse_frequency(used[in_bag], x.shape[0])
    return transforms.Scaling(in_bag, idf, rest.mean(axis=0), spread)


def as_given(p: Preparation) -> None:
    """The features as they are, or one-hot degrees if there are none."""
    if p.featureless():
        largest = max(
            structure.degrees(d.edge_index, d.x.shape[0]).max() for d in (p.source, p.target)
        )
        p.apply(transforms.OneHotDegree(min(int(largest) + 1, MAX_DEGREE)))


def scaled(p: Preparation) -> None:
    as_given(p)
    p.apply(fit_scaling(p.stacked()))


def scale_weights(p: Preparation) -> None:
    weights = [d.edge_weight for d in (p.source, p.target)]
    if any(w is not None for w in weights):
        means = (float(w.double().mean()) if w is not None and w.any() else 1.0 for w in weights)
        p.apply(*map(transforms.WeightScaling, means))


def scale_edge_attributes(p: Preparation) -> None:
    if p.source.edge_attr is not None and p.target.edge_attr is not None:
        attributes = np.concatenate([p.source.edge_attr, p.target.edge_attr])
        p.apply(transforms.EdgeScaling(**vars(fit_scaling(attributes, min_bag=np.inf))))


def for_networks(p: Preparation) -> bool:
    """Narrow, centred features over the depth that suits the source. True if that is deep."""
    if p.featureless():
        levels = (np.arange(256) + 0.5) / 256
        values = (structure.centralities(d.edge_index, d.x.shape[0]) for d in (p.source, p.target))
        p.apply(
            *(transforms.CentralityRanks(np.quantile(v, levels, axis=0).T.copy()) for v in values)
        )
    else:
        p.apply(fit_scaling(p.stacked()))
        if p.source.x.shape[1] > BASIS_WIDTH or sp.issparse(p.source.x):
            p.apply(_fit_projection(p))
        p.apply(*_fit_centring(p))

    deep, near = transforms.Smoothing(10, 0.1), transforms.Neighbours()
    smoothed = deep.features(p.source)
    deep = replace(deep, length=float(np.sqrt(np.square(smoothed).mean())))
    views = p.source.x, near.features(p.source), deep.features(p.source)
    scores = [_held_out_score(x, p.labels) for x in views]
    p.scores = scores  # RESEARCH
    best = int(np.argmax(scores))
    if best:
        p.apply((near, deep)[best - 1])
    return best == 2


def for_sets(p: Preparation, depth: int) -> bool:
    """Subtree names where nodes have discrete features or none; scaled values otherwise."""
    discrete = _discrete_columns(p.stacked())
    if discrete.size and not discrete.any():
        scaled(p)
        return False
    scaling = vars(fit_scaling(p.stacked()[:, ~discrete]))
    attrs = [d.edge_attr for d in (p.source, p.target) if d.edge_attr is not None]
    discrete_edges = _discrete_columns(np.concatenate(attrs)) if attrs else np.zeros(0, bool)
    namer = transforms.Subtrees(
        **scaling,
        discrete=discrete,
        discrete_edges=discrete_edges,
        depth=depth,
        vocabulary=np.zeros(0),
        rarity=np.zeros(0),
    )
    per_graph = []
    for domain in (p.source, p.target):
        assert domain.ptr is not None
        words, word = np.unique(namer.colours(domain), return_inverse=True)
        cells = owners(domain.ptr.numpy())[:, None] * len(words) + word.reshape(-1, depth + 1)
        per_graph.append(words[np.unique(cells) % len(words)])
    words, graphs = np.unique(np.concatenate(per_graph), return_counts=True)
    # A name that one graph alone holds can teach nothing about another.
    kept = np.sort(
        np.argsort(-graphs, kind="stable")[: np.clip((graphs > 1).sum(), 1, MAX_VOCABULARY)]
    )
    idf = inverse_frequency(graphs[kept], p.source.num_samples + p.target.num_samples)
    p.apply(replace(namer, vocabulary=words[kept], rarity=idf))
    return True


def _discrete_columns(x: Matrix, most: int = 16) -> Array:
    """Which columns take no more than a few values."""
    columns = sp.csc_array(x)
    values = np.split(columns.data, columns.indptr[1:-1])[: x.shape[1]]
    return np.array([len(np.unique(column)) <= most for column in values], bool)


def _fit_projection(p: Preparation, steps: int = 4) -> transforms.Projection:
    """The directions that vary most once averaged over neighbours, by subspace iteration.

    These tie the words of one domain to those of the other better than plain principal components.
    """
    parts = [
        (as_operand(d.x), as_operand(d.x.T), graph_of(d), d.edge_weight)
        for d in (p.source, p.target)
    ]

    def covariance_times(basis: Tensor) -> Any:
        def centred(z: Tensor) -> Tensor:
            return z - z.mean(0)

        return sum(
            x_t @ centred(propagate(centred(x @ basis), graph, w, steps=steps))
            for x, x_t, graph, w in parts
        )

    columns = p.source.x.shape[1]
    basis = torch.randn(columns, min(columns, BASIS_WIDTH + 16))
    for _ in range(4):
        basis = torch.linalg.qr(covariance_times(basis)).Q
    basis = (
        basis @ torch.linalg.eigh(basis.T @ covariance_times(basis)).eigenvectors[:, -BASIS_WIDTH:]
    )
    size = torch.cat([x @ basis for x, *_ in parts]).var(0).mean().sqrt()
    return transforms.Projection((basis / size.clamp(min=1e-12)).contiguous().numpy())


def _fit_centring(p: Preparation) -> tuple[Transform, Transform]:
    """Remove the gap between the domains' means, except what other class shares would explain.

    That part lies along the source's class means. It is trusted less the larger the rest of the gap
    is beside the distance between classes, since a real offset has a part along them too.
    """
    source, labels = p.source.x.astype(np.float64), p.labels.numpy()
    spread = source.std(axis=0) + 1e-6 * source.std() + 1e-12
    gap = (p.target.x.mean(axis=0, dtype=np.float64) - source.mean(axis=0)) / spread
    means = np.stack([source[labels == c].mean(axis=0) for c in range(labels.max() + 1)]) / spread
    means -= means.mean(axis=0)
    explained = means.T @ np.linalg.lstsq(means.T, gap, rcond=1e-6)[0]
    trust = np.exp(
        -np.square(gap - explained).sum() / (np.square(means).sum(axis=1).mean() + 1e-12)
    )
    offsets = source.mean(axis=0), source.mean(axis=0) + (gap - trust * explained) * spread
    return transforms.Centring(offsets[0].astype(np.float32)), transforms.Centring(
        offsets[1].astype(np.float32)
    )


def _held_out_score(features: Array, labels: Tensor, most: int = 20_000) -> float:
    """Leave-one-out, class-balanced accuracy of a ridge classifier on the labelled source."""
    known = (labels >= 0).nonzero()[:, 0]
    known = known[torch.randperm(len(known))[:most]]
    x, y = torch.from_numpy(features)[known].double(), labels[known]
    wanted = torch.nn.functional.one_hot(y).double()
    weight = 1 / wanted.sum(0)[y]
    weight /= weight.sum()
    x, wanted = x - weight @ x, wanted - weight @ wanted
    gram = x.T @ (weight[:, None] * x)
    gram += torch.eye(len(gram)) * (0.1 * gram.trace() / len(gram) + 1e-12)
    solved = torch.linalg.solve(gram, x.T).T * weight[:, None]
    leverage = ((solved * x).sum(1) + weight)[:, None]
    held_out = (x @ (solved.T @ wanted) - leverage * wanted) / (1 - leverage).clamp(min=1e-9)
    return float(weight @ (held_out.argmax(1) == y).double())
