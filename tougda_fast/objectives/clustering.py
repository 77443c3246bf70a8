"""The student's first labels: semantic clustering of the target."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

_MOST_POINTS = 100_000  # that the centres are fitted to


@torch.no_grad()
def semantic_clusters(embeddings: Tensor, probabilities: Tensor, rounds: int = 10) -> Tensor:
    """A class for each embedding, from k-means on the unit sphere.

    Cluster c starts at the mean that `probabilities` gives class c, which matches clusters to
    classes and leaves no class without one.
    """
    middle, stride = embeddings.mean(0), 1 + len(embeddings) // _MOST_POINTS
    points = normalize(embeddings[::stride] - middle)
    centres = normalize(probabilities[::stride].T @ points)
    for _ in range(rounds):
        members = one_hot((points @ centres.T).argmax(1), len(centres)).to(points.dtype)
        centres = normalize(members.T @ points + 1e-3 * centres)  # an empty cluster stays put
    return (embeddings @ centres.T - middle @ centres.T).argmax(1)
