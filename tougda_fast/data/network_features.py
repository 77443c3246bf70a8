"""The `auto` features of a pair of networks: narrow, centred, and smoothed as far as helps."""

from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tougda_fast.data import structure, transforms
from tougda_fast.data.arrays import Array
from tougda_fast.data.centring import centrings, share_change
from tougda_fast.data.preparation import Preparation, fit_scaling
from tougda_fast.data.probes import nearest_score, ridge_score
from tougda_fast.data.transforms import Neighbours, Smoothing, Transform, as_operand, graph_of
from tougda_fast.ops import propagate

BASIS_WIDTH = 128
MAX_DENSE_WIDTH = 768  # a projection could lose the one column that matters, so tables go without
_CLEARLY = 0.1  # the gain in accuracy for which a less transferable choice is made
# The ways to bring in neighbours, from none to a wide reach.
_DEPTHS: tuple[tuple[Transform, ...], ...] = (
    (),
    (Neighbours(),),
    (Smoothing(10, 0.3),),
    (Smoothing(10, 0.1),),
    (Smoothing(10, 0.1), Smoothing(10, 0.1)),
)


def prepare_networks(p: Preparation) -> tuple[Literal["smoothed", "local", "curved"], float]:
    """Returns the kind of features, and their held-out accuracy on the source."""
    featureless = p.featureless()
    if featureless:
        p.apply(*_fit_ranks(p, alone=True))
    else:
        p.apply(fit_scaling(p.stacked()))
        wide = sp.issparse(p.source.x) or p.source.x.shape[1] > MAX_DENSE_WIDTH
        p.apply(_fit_projection(p) if wide else _fit_gain(p))

    change = np.zeros(int(p.labels.max()) + 1)
    scores = [ridge_score(_deepened(p, depth, change).source.x, p.labels) for depth in _DEPTHS]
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
    vars(p).update(vars(_deepened(p, depth, change)))
    return kind, score


def _deepened(p: Preparation, depth: tuple[Transform, ...], change: Array) -> Preparation:
    p = p.fork()
    if not depth:
        p.apply(*centrings(p, change))
    for step in depth:
        # Averaging would keep an offset whole, while all else shrinks.
        p.apply(*centrings(p, 0 * change))
        p.apply(step)
        p.apply(*centrings(p, change))
        if isinstance(step, Smoothing):
            p.apply(transforms.Levelling(0.3 * float(p.source.x.std()) + 1e-12))
    return p


def _fit_ranks(p: Preparation, alone: bool) -> list[Transform]:
    levels = (np.arange(256) + 0.5) / 256
    values = (structure.centralities(d.edge_index, d.x.shape[0]) for d in (p.source, p.target))
    return [
        transforms.CentralityRanks(np.quantile(v, levels, axis=0).T.copy(), alone) for v in values
    ]


def _fit_gain(p: Preparation) -> Transform:
    """Scaling both domains together counted the gap between them as spread. This undoes that."""
    within = (p.source.x.var(axis=0) + p.target.x.var(axis=0)) / 2
    between = np.square(p.source.x.mean(axis=0) - p.target.x.mean(axis=0)) / 4
    gain = np.sqrt(1 + between / np.maximum(within, 1e-6))
    return transforms.Projection(np.diag(gain).astype(np.float32))


def _fit_projection(p: Preparation, steps: int = 4) -> Transform:
    """The directions that vary most once averaged over neighbours, by subspace iteration.

    These tie the words of one domain to those of the other better than plain principal components.
    """
    parts = [
        (as_operand(d.x), as_operand(d.x.T), graph_of(d), d.edge_weight)
        for d in (p.source, p.target)
    ]

    def centred(z: Tensor) -> Tensor:
        return z - z.mean(0)

    def covariance_times(basis: Tensor) -> Any:
        return sum(
            transposed @ centred(propagate(centred(x @ basis), graph, weight, steps=steps))
            for x, transposed, graph, weight in parts
        )

    columns = p.source.x.shape[1]
    basis = torch.randn(columns, min(columns, BASIS_WIDTH + 16))
    for _ in range(4):
        basis = torch.linalg.qr(covariance_times(basis)).Q
    rotation = torch.linalg.eigh(basis.T @ covariance_times(basis)).eigenvectors
    basis = basis @ rotation[:, -BASIS_WIDTH:]
    size = torch.cat([centred(x @ basis) for x, *_ in parts]).square().mean().sqrt()
    return transforms.Projection((basis / size.clamp(min=1e-12)).contiguous().numpy())
