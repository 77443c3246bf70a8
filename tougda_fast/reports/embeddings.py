"""Fig. 6: a bounded sample of both domains' embeddings, flattened by t-SNE."""

from typing import NamedTuple

import numpy as np

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.estimator import TOUGDA
from tougda_fast.reports import figures
from tougda_fast.reports.page import Html

_POINTS = 200  # of each domain; t-SNE is most of a report's time
_DOMAIN_COLOURS = np.array([7, 6])  # unlike those of the first classes


class Sample(NamedTuple):
    """Samples of both domains in random order, so that neither is painted over the other."""

    points: Array
    labels: Array  # as text
    in_target: Array

    def flattened(self) -> "Sample":
        return self._replace(points=figures.flattened(self.points))

    def by_domain(self) -> Html:
        return figures.scatter(self.points, _DOMAIN_COLOURS[self.in_target.astype(int)])

    def by_class(self, classes: list[str]) -> Html:
        return figures.scatter(self.points, np.array([*map(classes.index, self.labels.tolist())]))


def domain_legend() -> Html:
    return figures.legend(zip(_DOMAIN_COLOURS, ("source", "target"), strict=True))


def sample(model: TOUGDA, source: Domain, target: Domain, predicted: bool) -> Sample:
    """The same samples for every model. The target's classes are `predicted`, or its labels."""
    random = np.random.default_rng(0)
    known = random.permutation(np.flatnonzero(source.labelled))[:_POINTS]
    other = random.permutation(np.flatnonzero(target.labelled | predicted))[:_POINTS]
    guesses = model.predict(target) if predicted else target.y
    assert source.y is not None and guesses is not None
    second = model.embed(target)[other]
    points = np.concatenate([model.embed(source)[known], second])
    labels = np.concatenate([source.y[known].astype(str), guesses[other].astype(str)])
    order = random.permutation(len(points))
    return Sample(points[order], labels[order], order >= len(known))
