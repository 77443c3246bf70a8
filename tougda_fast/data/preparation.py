"""A pair on its way through the transforms, and the plain ones that every recipe may use."""

import copy
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from tougda_fast.data import structure, transforms
from tougda_fast.data.arrays import Array, Matrix
from tougda_fast.data.batching import Prepared
from tougda_fast.data.transforms import Transform, dense

MIN_BAG = 128  # fewer sparse columns than this are treated as ordinary numbers
MAX_DEGREE = 256

Chain = tuple[tuple[Transform, Transform], ...]  # each step, for the source and for the target


class Preparation:
    """Both domains as the transforms so far leave them, and the chain of those."""

    def __init__(self, source: Prepared, target: Prepared, labels: Tensor) -> None:
        self.source, self.target, self.labels = source, target, labels  # the source's; -1: none
        self.chain: Chain = ()

    def apply(self, for_source: Transform, for_target: Transform | None = None) -> None:
        for_target = for_target or for_source
        self.chain += ((for_source, for_target),)
        self.source, self.target = for_source(self.source), for_target(self.target)

    def fork(self) -> "Preparation":
        return copy.copy(self)

    def stacked(self) -> Matrix:
        parts = [self.source.x, self.target.x]
        return (
            sp.vstack(parts, format="csr")
            if any(map(sp.issparse, parts))
            else np.concatenate(parts)
        )

    def featureless(self) -> bool:
        """Whether no column tells one node of a domain from another."""
        return all(np.array_equal(*column_range(d.x)) for d in (self.source, self.target))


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
    # Outliers, such as a code for "missing", must not shrink everything else. Nor may a rare flag
    # become one.
    lowest, lower, median, upper, highest = np.quantile(
        rest[:: 1 + len(rest) // 20_000], [0.002, 0.25, 0.5, 0.75, 0.998], axis=0
    )
    rest = rest.clip(lowest, highest)
    spread = np.where(binary[~in_bag], 0.5, rest.std(axis=0))
    spread = np.where(spread > 0, spread, np.where(high > low, high - low, 1)[~in_bag])
    middle = 1.5 * (upper - lower)  # two standard deviations of a normal distribution
    swollen = (middle > 0) & (middle < spread)
    centre, spread = np.where(swollen, median, rest.mean(axis=0)), np.where(swollen, middle, spread)
    idf = inverse_frequency(used[in_bag], x.shape[0])
    return transforms.Scaling(in_bag, idf, centre, spread)


def as_given(p: Preparation) -> None:
    """The features as they are, or one-hot degrees if there are none."""
    if p.featureless():
        largest = max(
            structure.degrees(d.edge_index, d.x.shape[0]).max() for d in (p.source, p.target)
        )
        p.apply(transforms.OneHotDegree(min(int(largest) + 1, MAX_DEGREE)))


def scaled(p: Preparation) -> None:
    as_given(p)
    # Without a projection each word is seldom seen, and SGD learns it only from a larger value.
    p.apply(replace(fit_scaling(p.stacked()), bag_norm=30.0))


def scale_weights(p: Preparation) -> None:
    """To a mean of 1: in each of two networks, or over two sets together."""
    weights = [d.edge_weight for d in (p.source, p.target)]
    means = [float(w.double().mean()) if w is not None and w.any() else 1.0 for w in weights]
    if any(w is not None for w in weights):
        p.apply(*map(transforms.WeightScaling, means if p.source.ptr is None else [sum(means) / 2]))


def scale_edge_attributes(p: Preparation) -> None:
    if p.source.edge_attr is not None and p.target.edge_attr is not None:
        attributes = np.concatenate([p.source.edge_attr, p.target.edge_attr])
        if len(attributes):
            p.apply(transforms.EdgeScaling(**vars(fit_scaling(attributes, min_bag=np.inf))))
