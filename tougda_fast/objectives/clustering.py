"""The student's first labels: semantic clustering of the target."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

_MOST_POINTS = 100_000  # that the centres are fitted to


@torch.no_grad()
def semantic_clusters(embeddings: Tensor, probabilities: Tensor, rounds: int = 10) -> Tensor:
    """Assign each embedding a class, by k-means on the unit sphere.

    Cluster c starts at the mean that `probabilities` gives class c, which matches clusters to
    classes and leaves no class without one.

    Args:
        embeddings: `[samples, width]`.
        probabilities: `[samples, classes]`, from a classifier.
        rounds: the number of k-means iterations.

    Returns:
        Class numbers `[samples]`.

    Examples:
        >>> embeddings = torch.tensor([[-2.0], [-1.0], [1.0], [2.0]])
        >>> probabilities = torch.tensor([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.1, 0.9]])
        >>> semantic_clusters(embeddings, probabilities).tolist()
        [0, 0, 1, 1]
    """
    middle, stride = embeddings.mean(0), 1 + len(embeddings) // _MOST_POINTS
    points = normalize(embeddings[::stride] - middle)
    centres = normalize(probabilities[::stride].T @ points)
    for _ in range(rounds):
        members = one_hot((points @ centres.T).argmax(1), len(centres)).to(points.dtype)
        centres = normalize(members.T @ points + 1e-3 * centres)  # an empty cluster stays put
    return (embeddings @ centres.T - middle @ centres.T).argmax(1)
