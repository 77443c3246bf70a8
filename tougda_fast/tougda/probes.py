"""Quick classifiers whose leave-one-out, class-balanced source accuracy guides a choice."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tougda_fast.data.arrays import Array, Matrix
from tougda_fast.data.blocks import row_spans


def some_labelled(labels: Tensor, most: int) -> Tensor:
    """The places of at most this many labelled samples, drawn at random."""
    known = (labels >= 0).nonzero()[:, 0]
    return known[torch.randperm(len(known))[:most]]


def _sample(features: Array, labels: Tensor, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """Features, labels, and weights that add up to 1 and give each class the same share."""
    known = some_labelled(labels, most)
    y = labels[known]
    weight = 1 / y.bincount()[y].double()
    return torch.from_numpy(features)[known].double(), y, weight / weight.sum()


def ridge_score(features: Array, labels: Tensor) -> float:
    x, y, weight = _sample(features, labels, 20_000)
    wanted = torch.nn.functional.one_hot(y).double()
    x, wanted = x - weight @ x, wanted - weight @ wanted
    gram = x.T @ (weight[:, None] * x)
    gram += torch.eye(len(gram)) * (0.1 * gram.trace() / len(gram) + 1e-12)
    solved = torch.linalg.solve(gram, x.T).T * weight[:, None]
    leverage = ((solved * x).sum(1) + weight)[:, None]
    held_out = (x @ (solved.T @ wanted) - leverage * wanted) / (1 - leverage).clamp(min=1e-9)
    return min(1.0, float(weight @ (held_out.argmax(1) == y).double()))


def nearest_score(features: Array, labels: Tensor) -> float:
    """By a vote of the nearest samples, which sees classes that no plane separates."""
    x, y, weight = _sample(features, labels, 2000)
    nearest = (
        torch.cdist(x, x).fill_diagonal_(torch.inf).topk(min(9, len(y) - 1), largest=False).indices
    )
    votes = x.new_zeros(len(y), int(y.max()) + 1).scatter_add_(1, y[nearest], weight[nearest])
    return float(weight @ (votes.argmax(1) == y).double())


def tell_nothing(features: Matrix, labels: Tensor, shuffles: int = 16) -> bool:
    """Whether the class means lie no farther apart than under shuffled labels, of which there are
    enough to be sure."""
    known = some_labelled(labels, 20_000)
    y = labels[known]
    sizes, ones = y.bincount().clamp(min=1).numpy(), np.ones(len(y), np.float32)

    def spread(y: Tensor) -> float:
        members = sp.csc_array((ones, (y.numpy(), known.numpy())), (len(sizes), len(labels)))
        sums: Any = sum(members[:, span] @ features[span] for span in row_spans(features))
        return float((sums * sums).sum(axis=1, dtype=np.float64) @ (1 / sizes))

    chance = [spread(y[torch.randperm(len(y))]) for _ in range(shuffles)]
    return len(y) >= 100 * len(sizes) and bool(spread(y) < np.mean(chance) + 3 * np.std(chance))
