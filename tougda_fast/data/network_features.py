"""The `auto` features of a pair of networks: narrow, centred, and smoothed as far as helps."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..ops import propagate
from . import structure, transforms
from .arrays import Array
from .preparation import Preparation, fit_scaling
from .transforms import Neighbours, Smoothing, Transform, as_operand, graph_of

BASIS_WIDTH = 128
# The ways to bring in neighbours, from none to a wide reach.
_DEPTHS: tuple[tuple[Transform, ...], ...] = (
    (),
    (Neighbours(),),
    (Smoothing(10, 0.3),),
    (Smoothing(10, 0.1),),
    (Smoothing(10, 0.1), Smoothing(10, 0.1)),
)


def prepare_networks(p: Preparation) -> tuple[bool, float]:
    """Returns whether the features were smoothed, and their held-out, balanced source accuracy."""
    featureless = p.featureless()
    if featureless:
        levels = (np.arange(256) + 0.5) / 256
        values = (structure.centralities(d.edge_index, d.x.shape[0]) for d in (p.source, p.target))
        p.apply(
            *(transforms.CentralityRanks(np.quantile(v, levels, axis=0).T.copy()) for v in values)
        )
    else:
        p.apply(fit_scaling(p.stacked()))
        if p.source.x.shape[1] > BASIS_WIDTH or sp.issparse(p.source.x):
            p.apply(_fit_projection(p))
        else:
            p.apply(_fit_gain(p))

    same_shares = np.zeros(int(p.labels.max()) + 1)
    scores = [
        _held_out_score(_deepened(p, depth, same_shares).source.x, p.labels) for depth in _DEPTHS
    ]
    depth = _DEPTHS[int(np.argmax(scores))]
    change = same_shares if featureless else _share_change(p, depth[:1])
    vars(p).update(vars(_deepened(p, depth, change)))
    return any(isinstance(step, Smoothing) for step in depth), max(scores)


def _deepened(p: Preparation, depth: tuple[Transform, ...], change: Array) -> Preparation:
    p = p.fork()
    if not depth:
        _centre(p, change)
    for step in depth:
        _centre(p, 0 * change)  # averaging would keep an offset whole, while all else shrinks
        p.apply(step)
        _centre(p, change)
        if isinstance(step, Smoothing):
            p.apply(transforms.Levelling(0.3 * float(p.source.x.std()) + 1e-12))
    return p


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


def _class_means(p: Preparation) -> Array:
    """Of the source, around their own mean."""
    labels = p.labels.numpy()
    means = np.stack([p.source.x[labels == c].mean(axis=0) for c in range(labels.max() + 1)])
    return means - means.mean(axis=0)


def _centre(p: Preparation, change: Array) -> None:
    """Move the source's mean to 0, and the target's to where that change of shares puts it."""
    source, target = (d.x.mean(axis=0, dtype=np.float64) for d in (p.source, p.target))
    offsets = source, target - change @ _class_means(p) if change.any() else target
    p.apply(*(transforms.Centring(offset.astype(np.float32)) for offset in offsets))


def _share_change(p: Preparation, depth: tuple[Transform, ...]) -> Array:
    """How the class shares differ in the target, as far as the gap between the means shows.

    A gap along the class means is either other shares, to be kept, or an offset, to be removed.
    Offsets seldom lie along them alone, so the more of the gap is left over, the less is kept. Of
    that, as much is kept as leaves the two distributions about as alike as they can be.
    """
    spread = p.source.x.std(axis=0) + 1e-6 * p.source.x.std() + 1e-12
    gap = (p.target.x.mean(axis=0) - p.source.x.mean(axis=0)) / spread
    means = _class_means(p) / spread
    change = np.linalg.lstsq(means.T, gap, rcond=1e-4)[0]
    left, distance = np.square(gap - change @ means).sum(), np.square(means).sum(axis=1).mean()
    change *= np.exp(-left / (distance + 1e-12))

    sizes = p.labels[p.labels >= 0].bincount().numpy()
    shares = [(sizes / sizes.sum() + part * change).clip(min=0) for part in np.linspace(0, 1, 9)]
    candidates = [s / s.sum() - sizes / sizes.sum() for s in shares]
    seen = p.fork()
    _centre(seen, 0 * change)
    for step in depth:
        seen.apply(step)
    mismatches = np.nan_to_num(_mismatches(seen, candidates))
    return candidates[np.flatnonzero(mismatches <= 1.25 * mismatches.min())[-1]]


def _mismatches(p: Preparation, changes: list[Array], most: int = 4000) -> list[float]:
    """For each change of shares, how unlike the target the source is once it has those shares.

    Both are centred and seen along the class means, and compared by random Fourier features.
    """
    _, strength, rows = np.linalg.svd(_class_means(p), full_matrices=False)
    axes = torch.from_numpy(rows[strength >= 1e-3 * strength[0]].T)
    known = (p.labels >= 0).nonzero()[:, 0]
    known = known[torch.randperm(len(known))[:most]]
    source, labels = torch.from_numpy(p.source.x)[known] @ axes, p.labels[known]
    target = torch.from_numpy(p.target.x)[torch.randperm(len(p.target.x))[:most]] @ axes
    waves = torch.randn(axes.shape[1], 256) * 1.5 / (source.var(0).sum().sqrt() + 1e-12)

    def signature(x: Tensor, weight: Tensor) -> Tensor:
        phase = (x - weight @ x) @ waves
        return weight @ torch.cat([phase.cos(), phase.sin()], dim=1)

    wanted = signature(target, torch.full((len(target),), 1 / len(target)))
    sizes = labels.bincount(minlength=len(changes[0]))
    weights = ((1 / len(labels) + torch.from_numpy(c).float() / sizes)[labels] for c in changes)
    return [float((signature(source, w / w.sum()) - wanted).square().mean()) for w in weights]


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
