"""The `auto` features of a pair of networks: narrow, centred, and smoothed as far as helps."""

from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tougda_fast.data import structure
from tougda_fast.data.arrays import Array, Matrix
from tougda_fast.data.blocks import (
    by_columns,
    by_rows,
    column_moments,
    deviations,
    row_spans,
    rows_of,
)
from tougda_fast.loaders.batching import Prepared
from tougda_fast.ops import diffuse
from tougda_fast.preprocessing import transforms
from tougda_fast.preprocessing.preparation import Preparation, fit_scaling
from tougda_fast.preprocessing.transforms import Neighbours, Smoothing, Transform, as_operand
from tougda_fast.tougda.centring import centrings, share_change
from tougda_fast.tougda.probes import nearest_score, ridge_score, tell_nothing

BASIS_WIDTH = 128
MAX_DENSE_WIDTH = 768  # a projection could lose the one column that matters, so tables go without
_CLEARLY = 0.1  # the gain in accuracy for which a less transferable choice is made
Depth = tuple[Transform, ...]
_WIDE = Smoothing(10, 0.1)
# The ways to bring in neighbours, from none to a wide reach.
_DEPTHS: tuple[Depth, ...] = (
    (),
    (Neighbours(),),
    (Smoothing(10, 0.3),),
    (_WIDE,),
    (_WIDE, _WIDE),
)


def prepare_networks(p: Preparation) -> tuple[Literal["smoothed", "local", "curved"], float]:
    """Returns the kind of features, and their held-out accuracy on the source."""
    featureless, depths = p.featureless(), _DEPTHS
    if featureless:
        p.apply(*_fit_ranks(p, alone=True))
    else:
        p.apply(fit_scaling(p.source.x, p.target.x))
        # Smoothing turns even noise into a mark of each community, which no other network shares.
        if tell_nothing(p.source.x, p.labels):
            depths = _DEPTHS[:2]
        wide = sp.issparse(p.source.x) or p.source.x.shape[1] > MAX_DENSE_WIDTH
        p.apply(_fit_projection(p) if wide else _fit_gain(p))

    change = np.zeros(int(p.labels.max()) + 1)
    scores = _depth_scores(p.source_alone(), depths, change)
    depth, score = _DEPTHS[int(np.argmax(scores))], max(scores)
    kind: Any = "smoothed" if depth and isinstance(depth[0], Smoothing) else "local"
    # Not on smoothed features, where a node's nearest samples are just its neighbours.
    if (nearest := nearest_score(p.source.x, p.labels)) > score + _CLEARLY:
        depth, score, kind = _DEPTHS[scores[1] > scores[0]], nearest, "curved"
    if not featureless:
        ranks = _fit_ranks(p, alone=False)
        if (ranked := ridge_score(ranks[0].features(p.source), p.labels)) > score + _CLEARLY:
            p.apply(*ranks)
            depth, score, kind = (), ranked, "local"
        change = share_change(p, depth[:1])
    _deepen(p, depth, change)
    return kind, score


def _depth_scores(p: Preparation, depths: tuple[Depth, ...], change: Array) -> list[float]:
    """A depth that adds a step to the one before it goes on from that one's features."""
    scores, trial = [], p
    for before, depth in zip(((), *depths), depths, strict=False):
        goes_on = bool(before) and depth[:-1] == before
        trial = trial if goes_on else p.fork()
        _deepen(trial, depth[-1:] if goes_on else depth, change)
        scores.append(ridge_score(trial.source.x, p.labels))
    return scores


def _deepen(p: Preparation, depth: Depth, change: Array) -> None:
    if not depth:
        p.apply(*centrings(p, change))
    for step in depth:
        # Averaging would keep an offset whole, while all else shrinks.
        p.apply(*centrings(p, 0 * change))
        p.apply(step)
        p.apply(*centrings(p, change))
        if isinstance(step, Smoothing):
            p.apply(transforms.RowNormalisation(0.3 * deviations(p.source.x)[1] + 1e-12))


def _fit_ranks(p: Preparation, alone: bool) -> list[Transform]:
    levels = (np.arange(256) + 0.5) / 256
    values = (structure.centralities(d.edge_index, d.x.shape[0]) for d in (p.source, p.target))
    return [
        transforms.CentralityRanks(np.quantile(v, levels, axis=0).T.copy(), alone) for v in values
    ]


def _fit_gain(p: Preparation) -> Transform:
    """Scaling both domains together counted the gap between them as spread. This undoes that."""
    means, variances = zip(column_moments(p.source.x), column_moments(p.target.x), strict=True)
    within, between = np.mean(variances, axis=0), np.var(means, axis=0)
    gain = np.sqrt(1 + between / np.maximum(within, 1e-6))
    return transforms.Projection(np.diag(gain).astype(np.float32))


def _fit_projection(p: Preparation, steps: int = 4) -> Transform:
    """The directions that vary most once averaged over neighbours, by subspace iteration.

    These tie the words of one domain to those of the other better than plain principal components.
    """
    parts = [_Smoothed(d, steps) for d in (p.source, p.target)]

    def covariance_times(basis: Tensor) -> Any:
        return sum(part.covariance_times(basis) for part in parts)

    columns = p.source.x.shape[1]
    basis = torch.randn(columns, min(columns, BASIS_WIDTH + 16))
    for _ in range(4):
        basis = torch.linalg.qr(covariance_times(basis)).Q
    rotation = torch.linalg.eigh(basis.T @ covariance_times(basis)).eigenvectors
    basis = basis @ rotation[:, -BASIS_WIDTH:]
    # LAPACK's signs turn on rounding, so they would differ between machines and thread counts.
    basis *= torch.where(basis.pow(3).sum(0) < 0, -1, 1)
    variances = [column_moments(part.times(basis))[1].mean() for part in parts]
    size = np.sqrt(np.average(variances, weights=[p.source.num_samples, p.target.num_samples]))
    return transforms.Projection((basis / max(size, 1e-12)).contiguous().numpy())


class _Smoothed:
    """Products with one domain's features, whose covariance is taken across `steps` edges."""

    def __init__(self, domain: Prepared, steps: int) -> None:
        self._x, self._adjacency, self._steps = domain.x, transforms.adjacency_of(domain), steps
        # Arranging sparse rows costs more than a product. It is kept if there is only one block.
        self._arranged: dict[bool, Any] | None = {} if len(row_spans(domain.x)) == 1 else None

    def _operand(self, rows: Matrix, transposed: bool) -> Any:
        kept = {} if self._arranged is None else self._arranged
        if transposed not in kept:
            kept[transposed] = as_operand(rows.T if transposed else rows)
        return kept[transposed]

    def times(self, basis: Tensor) -> Array:
        return by_rows(lambda rows: (self._operand(rows, False) @ basis).numpy(), self._x)

    def covariance_times(self, basis: Tensor) -> Any:
        def smoothed(z: Tensor) -> Tensor:
            z = diffuse(z - z.mean(0), self._adjacency, self._steps)
            return z.sub_(z.mean(0))

        z = torch.from_numpy(by_columns(smoothed, self.times(basis)))
        return sum(
            self._operand(rows_of(self._x, span), True) @ z[span] for span in row_spans(self._x)
        )
