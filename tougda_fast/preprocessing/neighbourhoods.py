"""A node's features beside those of its neighbourhood, at three reaches."""

from dataclasses import dataclass

import numpy as np

from tougda_fast.data.arrays import Array
from tougda_fast.data.blocks import by_rows, column_moments
from tougda_fast.loaders.batching import Prepared
from tougda_fast.preprocessing.transforms import (
    Projection,
    RowNormalisation,
    Transform,
    adjacency_of,
    diffused,
)

_STEPS, _TELEPORT = 10, 0.1  # personalised PageRank as in APPNP (Gasteiger et al., 2019)
# Under weight decay, a model then prefers a node's own features where they say as much. Those still
# hold when a later graph's class proportions, and so every neighbourhood, have changed.
_SCALE = 0.3
_SHORT = 0.3  # rows under this fraction of the usual length hold noise, and are not stretched


@dataclass(frozen=True, eq=False)
class Neighbourhoods(Transform, saved_name="neighbourhoods"):
    """Appends one step of smoothing, personalised PageRank, and PageRank of that again.

    Smoothing keeps a domain's offset whole while it shrinks all else, and shrinks more in a denser
    graph. So the two PageRank blocks are centred, and their rows normalised.
    """

    basis: Array  # [columns, width]: the directions that are smoothed
    offsets: Array  # [3, width]: before PageRank, and after each round of it
    floors: Array  # [2], as in `RowNormalisation`

    @classmethod
    def fit(cls, domain: Prepared, basis: Array) -> tuple["Neighbourhoods", Prepared]:
        """The transform with this domain's statistics, and the domain as it leaves it."""
        fitted = cls(basis, np.zeros((3, basis.shape[1]), np.float32), np.zeros(2, np.float32))
        return fitted, domain._replace(x=fitted.features(domain, fitting=True))

    def features(self, domain: Prepared, fitting: bool = False) -> Array:
        def centred(x: Array, stage: int) -> Array:
            if fitting:
                self.offsets[stage] = column_moments(x)[0]
            return by_rows(lambda rows: rows - self.offsets[stage], x)

        adjacency, x = adjacency_of(domain), Projection(self.basis).features(domain)
        blocks, x = [diffused(x, adjacency)], centred(x, 0)
        for stage in range(2):
            x = centred(diffused(x, adjacency, _STEPS, _TELEPORT), stage + 1)
            if fitting:
                self.floors[stage] = _SHORT * np.sqrt(column_moments(x)[1].mean()) + 1e-6
            x = RowNormalisation(float(self.floors[stage])).features(domain._replace(x=x))
            blocks.append(x)
        return by_rows(
            lambda own, *parts: np.hstack([own, *(_SCALE * p for p in parts)]), domain.x, *blocks
        )
