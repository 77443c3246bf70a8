"""Fig. 6: a bounded sample of both domains' embeddings, projected to two dimensions by t-SNE."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.estimator import TOUGDA
from tougda_fast.reports.charts import Panels, Scatter

_POINTS = 200  # of each domain; t-SNE is the largest part of a report's time
_SOURCE_COLOUR, _TARGET_COLOUR = 7, 6  # unlike those of the first classes


class Sample(NamedTuple):
    """Samples of both domains in random order, so that neither is painted over the other.

    Attributes:
        points: `[n, width]` embeddings, or `[n, 2]` once projected.
        labels: `[n]` classes, as text.
        in_target: `[n]`, true for the target's samples.
    """

    points: Array
    labels: Array
    in_target: Array

    def projected(self) -> "Sample":
        """The same samples in two dimensions."""
        return self._replace(points=tsne(self.points))


def sample(model: TOUGDA, source: Domain, target: Domain, predicted: bool) -> Sample:
    """Embed some samples of both domains. Every model gets the same ones.

    Args:
        model: A fitted model.
        source, target: Its domains.
        predicted: Whether the target's classes are the model's predictions, or its own labels.

    Returns:
        Up to 200 samples of each domain.
    """
    random = np.random.default_rng(0)
    of_source = random.permutation(np.flatnonzero(source.labelled))[:_POINTS]
    of_target = random.permutation(np.flatnonzero(target.labelled | predicted))[:_POINTS]
    classes = model.predict(target) if predicted else target.y
    assert source.y is not None and classes is not None
    target_points = model.embed(target)[of_target]
    points = np.concatenate([model.embed(source, domain="source")[of_source], target_points])
    labels = np.concatenate([source.y[of_source].astype(str), classes[of_target].astype(str)])
    order = random.permutation(len(points))
    return Sample(points[order], labels[order], order >= len(of_source))


def tsne(embeddings: Array) -> Array:
    """Project `[n, width]` embeddings to `[n, 2]`."""
    if embeddings.shape[1] < 2 or not np.ptp(embeddings, axis=0).any():  # t-SNE cannot start
        return embeddings[:, [0, 0]]
    from sklearn.manifold import TSNE

    # A few hundred points that start from their principal components settle in few steps.
    perplexity = min(20, len(embeddings) / 3)
    return TSNE(
        perplexity=perplexity, early_exaggeration=2, max_iter=300, angle=0.8, random_state=0
    ).fit_transform(embeddings)


def by_class(samples: Mapping[str, Sample], classes: Sequence[str]) -> Panels:
    """Plot projected samples, coloured by class.

    Args:
        samples: Each plot's samples, under its caption.
        classes: All their labels, in the order of the colours.

    Returns:
        A figure with a scatter plot for each caption.
    """
    charts = {
        caption: Scatter(shown.points, np.array([*map(classes.index, shown.labels.tolist())]))
        for caption, shown in samples.items()
    }
    return _panels(charts, list(enumerate(classes)))


def by_domain(samples: Mapping[str, Sample]) -> Panels:
    """Plot projected samples, coloured by domain.

    Args:
        samples: Each plot's samples, under its caption.

    Returns:
        A figure with a scatter plot for each caption.
    """
    charts = {
        caption: Scatter(shown.points, np.where(shown.in_target, _TARGET_COLOUR, _SOURCE_COLOUR))
        for caption, shown in samples.items()
    }
    return _panels(charts, [(_SOURCE_COLOUR, "source"), (_TARGET_COLOUR, "target")])


def _panels(charts: Mapping[str, Scatter], legend: Sequence[tuple[int, str]]) -> Panels:
    columns = 2 if len(charts) <= 2 else 3
    return Panels(charts, legend, columns, height=600 // columns)
