"""Tells an offset between two domains, to be removed, from a change in their class shares.

A row of `x` is one sample here.
"""

import numpy as np
import torch
from torch import Tensor

from tougda_fast.data.arrays import Array
from tougda_fast.data.blocks import deviations, group_means
from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.preprocessing.transforms import Centring, Transform
from tougda_fast.tougda.probes import some_labelled


def _class_means(p: Preparation) -> Array:
    """Of the source, around their own mean."""
    means = group_means(p.source.x, p.labels.numpy())
    return means - means.mean(axis=0)


def centrings(p: Preparation, change: Array) -> list[Centring]:
    """To move the source's mean to 0, and the target's to where that change of shares puts it."""
    source, target = (d.x.mean(axis=0, dtype=np.float64) for d in (p.source, p.target))
    offsets = source, target - change @ _class_means(p) if change.any() else target
    return [Centring(offset.astype(np.float32)) for offset in offsets]


def share_change(p: Preparation, depth: tuple[Transform, ...] = ()) -> Array:
    """How the class shares differ in the target, as far as the gap between the means shows.

    A gap along the class means is either other shares, to be kept, or an offset, to be removed.
    Offsets seldom lie along them alone, so the more of the gap is left over, the less is kept. Of
    that, as much is kept as leaves the two distributions about as alike as they can be.
    """
    of_columns, of_all = deviations(p.source.x)
    spread = of_columns + 1e-6 * of_all + 1e-12
    source, target = (d.x.mean(axis=0, dtype=np.float64) for d in (p.source, p.target))
    gap = (target - source) / spread
    means = _class_means(p) / spread
    change = np.linalg.lstsq(means.T, gap, rcond=1e-4)[0]
    left, distance = np.square(gap - change @ means).sum(), np.square(means).sum(axis=1).mean()
    change *= np.exp(-left / (distance + 1e-12))

    sizes = p.labels[p.labels >= 0].bincount().numpy()
    shares = [(sizes / sizes.sum() + part * change).clip(min=0) for part in np.linspace(0, 1, 9)]
    candidates = [s / s.sum() - sizes / sizes.sum() for s in shares]
    seen = p.fork()
    seen.apply(*centrings(seen, 0 * change))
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
    known = some_labelled(p.labels, most)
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
