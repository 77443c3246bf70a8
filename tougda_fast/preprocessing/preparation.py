"""A pair on its way through the transforms, and the plain ones that every recipe may use."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tougda_fast.data import structure
from tougda_fast.data.arrays import Array, Matrix, offsets, owners
from tougda_fast.data.blocks import row_blocks, spans
from tougda_fast.loaders.batching import Prepared
from tougda_fast.preprocessing import transforms
from tougda_fast.preprocessing.normal_scores import LogWeights
from tougda_fast.preprocessing.transforms import Transform, columns_of, dense

MIN_BAG = 128  # fewer sparse columns than this are treated as ordinary numbers
MAX_DEGREE = 256
_MAX_WORD_COUNT = 1000  # a column with larger values is an amount, however seldom it is set

Chain = tuple[tuple[Transform, Transform], ...]  # each step, for the source and for the target


class Preparation:
    """Both domains as the transforms so far leave them, and the chain of those."""

    def __init__(self, source: Prepared, target: Prepared, labels: Tensor) -> None:
        self.source, self.target, self.labels = source, target, labels  # the source's; -1: none
        self.chain: Chain = ()

    def apply(self, for_source: Transform, for_target: Transform | None = None) -> None:
        for_target = for_target or for_source
        self.chain += ((for_source, for_target),)
        self.source = for_source(self.source)  # on its own, so that the old one is freed first
        self.target = for_target(self.target)

    def applied(self, transform: Transform, source: Matrix, target: Matrix) -> None:
        """In place of `apply`, where the features that it would give are at hand."""
        self.chain += ((transform, transform),)
        self.source, self.target = self.source._replace(x=source), self.target._replace(x=target)

    def fork(self) -> "Preparation":
        return copy.copy(self)

    def fit_each(
        self, fit: Callable[[Prepared], tuple[Transform, Prepared]], shared: bool = False
    ) -> None:
        """Apply a transform that yields its result as it is fitted: to each domain, or if it is
        `shared`, to the source alone."""
        for_source, self.source = fit(self.source)
        if shared:
            for_target, self.target = for_source, for_source(self.target)
        else:
            for_target, self.target = fit(self.target)
        self.chain += ((for_source, for_target),)

    def featureless(self) -> bool:
        """Whether no column tells one node of a domain from another."""
        for x in (self.source.x, self.target.x):
            row = dense(x[:1])[0]
            for block in row_blocks(x):
                if not all(np.array_equal(end, row) for end in column_range(block)):
                    return False
        return True

    @cached_property
    def graph_of_each(self) -> tuple[Array, Array]:
        """Node and edge of two sets, with graphs numbered through both."""
        nodes, edges = [], []
        for domain, first in ((self.source, 0), (self.target, self.source.num_samples)):
            assert domain.ptr is not None
            nodes.append(first + owners(domain.ptr.numpy()))
            edges.append(nodes[-1][domain.edge_index[0].numpy()])
        return np.concatenate(nodes), np.concatenate(edges)


def column_range(x: Matrix) -> tuple[Array, Array]:
    if 0 in x.shape:
        return np.zeros(x.shape[1]), np.zeros(x.shape[1])
    return dense(x.min(axis=0)).ravel(), dense(x.max(axis=0)).ravel()


def inverse_frequency(occurrences: Array, rows: int) -> Array:
    return (np.log((1 + rows) / (1 + occurrences)) + 1).astype(np.float32)


class _Columns(NamedTuple):
    """What each column holds, over the rows of some matrices."""

    parts: tuple[Matrix, ...]
    rows: int
    low: Array
    high: Array
    used: Array  # how often it is not 0
    binary: Array

    @classmethod
    def of(cls, *parts: Matrix) -> "_Columns":
        parts = tuple(x for x in parts if x.shape[0])
        lows, highs, *counts = zip(*map(_tally, chain(*map(row_blocks, parts))), strict=True)
        low, high, (used, ones) = np.min(lows, 0), np.max(highs, 0), np.sum(counts, axis=1)
        return cls(parts, sum(x.shape[0] for x in parts), low, high, used, used == ones)

    def bag_of_words(self, least: float) -> tuple[Array, Array]:
        """A column may join the bag if it is binary, or is never negative and seldom set."""
        in_bag = self.binary | ((self.low >= 0) & (self.used < 0.1 * self.rows))
        in_bag &= in_bag.sum() >= least
        return in_bag, inverse_frequency(self.used[in_bag], self.rows)

    def centre_and_spread(self, chosen: Array) -> tuple[Array, Array]:
        """For the columns of a mask: the mean and standard deviation, or robust stand-ins."""
        parts, rows, low, high = self.parts, self.rows, self.low, self.high
        # Outliers, such as a code for "missing", must not shrink everything else. Nor may a rare
        # flag become one.
        lowest, lower, median, upper, highest = _quantiles(parts, np.flatnonzero(chosen))
        sums, squares = np.zeros((2, len(median)))
        for block in chain(*map(row_blocks, parts)):
            rest = dense(columns_of(block, chosen)).clip(lowest, highest)
            rest -= median
            sums, squares = sums + rest.sum(axis=0), squares + np.einsum("ij,ij->j", rest, rest)
        mean, variance = median + sums / rows, (squares / rows - np.square(sums / rows)).clip(min=0)
        spread = np.where(self.binary[chosen], 0.5, np.sqrt(variance))
        spread = np.where(spread > 0, spread, np.where(high > low, high - low, 1)[chosen])
        middle = 1.5 * (upper - lower)  # two standard deviations of a normal distribution
        swollen = (middle > 0) & (middle < spread)
        return np.where(swollen, median, mean), np.where(swollen, middle, spread)


def fit_scaling(*parts: Matrix, min_bag: float = MIN_BAG) -> transforms.Scaling:
    """To the rows of all the parts."""
    columns = _Columns.of(*parts)
    in_bag, idf = columns.bag_of_words(min_bag)
    return transforms.Scaling(in_bag, idf, *columns.centre_and_spread(~in_bag))


def bag_of_words(*parts: Matrix) -> tuple[Array, Array]:
    """Which columns of these matrices form a bag of words, and their inverse frequencies."""
    return _Columns.of(*parts).bag_of_words(MIN_BAG)


def binary_columns(*parts: Matrix) -> Array:
    """Which columns of these matrices hold only 0 and 1."""
    return _Columns.of(*parts).binary


def _tally(x: Matrix) -> tuple[Array, ...]:
    """Each column's least and largest value, and how often it is not 0, and is 1."""
    counts = (np.asarray(mask.sum(axis=0)).ravel() for mask in (x != 0, x == 1))
    return *column_range(x), *counts


def _quantiles(parts: Sequence[Matrix], columns: Array, most: int = 20_000) -> Array:
    """`[5, columns]`, from at most so many rows, evenly spaced through the parts."""
    starts = offsets([x.shape[0] for x in parts])
    step = 1 + starts[-1] // most
    spaced = [x[-start % step :: step] for x, start in zip(parts, starts, strict=False)]
    samples = (
        np.concatenate([dense(x[:, columns[span]]) for x in spaced], dtype=float)
        for span in spans(len(columns), most)
    )
    return np.hstack([np.quantile(x, [0.002, 0.25, 0.5, 0.75, 0.998], axis=0) for x in samples])


def as_given(p: Preparation) -> None:
    """The features as they are, or one-hot degrees if there are none."""
    if p.featureless():
        largest = max(
            structure.degrees(d.edge_index, d.x.shape[0]).max() for d in (p.source, p.target)
        )
        p.apply(transforms.OneHotDegree(min(int(largest) + 1, MAX_DEGREE)))


def standardise(p: Preparation) -> None:
    """Standard scores for measurements, in place of their units.

    Binary and one-hot columns stay as given. So does a bag of words: `MIN_BAG` or more columns of
    small values, each of which is 0 in most rows.
    """
    columns = _Columns.of(p.source.x, p.target.x)
    small = np.maximum(columns.high, -columns.low) <= _MAX_WORD_COUNT
    words = small & (columns.used < columns.rows / 2)
    measured = ~columns.binary & ~(words & (words.sum() >= MIN_BAG))
    if measured.any():
        p.apply(transforms.Standardisation(measured, *columns.centre_and_spread(measured)))


def scaled(p: Preparation) -> None:
    """TF-IDF for a bag of words, and standard scores for all other columns."""
    as_given(p)
    # Without a projection each word is seldom seen, and SGD learns it only from a larger value.
    p.apply(replace(fit_scaling(p.source.x, p.target.x), bag_norm=30.0))


def scale_weights(p: Preparation) -> None:
    """To a mean of 1: in each of two networks, or over two sets together."""
    weights = [d.edge_weight for d in (p.source, p.target)]
    means = [float(w.double().mean()) if w is not None and w.any() else 1.0 for w in weights]
    if any(w is not None for w in weights):
        p.apply(*map(transforms.WeightScaling, means if p.source.ptr is None else [sum(means) / 2]))


def log_weights(p: Preparation) -> None:
    """Relative to the median weight: of each of two graphs, or of two sets together."""
    weights = [d.edge_weight for d in (p.source, p.target)]
    if any(w is not None for w in weights):
        medians = [float(w[w > 0].median()) if w is not None and w.any() else 1.0 for w in weights]
        p.apply(*map(LogWeights, medians if p.source.ptr is None else [sum(medians) / 2]))


def scale_edge_attributes(p: Preparation) -> None:
    if p.source.edge_attr is not None and p.target.edge_attr is not None:
        attributes = p.source.edge_attr, p.target.edge_attr
        if any(map(len, attributes)):
            p.apply(transforms.EdgeScaling(**vars(fit_scaling(*attributes, min_bag=np.inf))))
