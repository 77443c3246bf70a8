"""Fits a graph's class priors, and how much a node's neighbours say of its class, without labels.

Let r_i(y) = p(y | x_i) / p(y) come from a calibrated model of a node's own features. A prior
pi_i(y) that depends on the other nodes alone is fitted to maximise sum_i log sum_y r_i(y) pi_i(y),
and r_i * pi_i is the posterior. With no edges this is the EM estimate of label shift (Saerens et
al., 2002). Propagation is in class space, so it is narrow.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from tougda_fast import ops
from tougda_fast.loaders.batching import Prepared
from tougda_fast.preprocessing.likelihood import fit_log_linear
from tougda_fast.preprocessing.transforms import graph_of

_FAR_STEPS = 6


class NeighbourPrior:
    """One graph, with its gated edge weights."""

    def __init__(self, domain: Prepared) -> None:
        self._graph, self._weight = graph_of(domain), domain.edge_weight
        self._sum = ops.normalized_adjacency(self._graph, self._weight, norm="none", loop_weight=0)
        degree = ops.aggregate(torch.ones(self._graph.num_nodes, 1), self._sum)
        self._inverse, self._trust = 1 / degree.clamp(min=1e-6), degree / (degree + 2)
        # The chance that a walk of two steps returns, if every edge has its reverse.
        squares = None if self._weight is None else self._weight.square()
        inverse = self._inverse * (degree > 0)
        back = ops.propagate(inverse, self._graph, squares, "none", self_loops=False)
        self._returning = back * inverse

    def posterior(self, own: Tensor, priors: Tensor) -> Tensor:
        """`[nodes, classes]`, from probabilities of that shape that assume these class priors."""
        terms = torch.stack([term.T for term in self._terms(own - own.mean(0))])
        evidence = ((own + 1e-7) / priors).T.contiguous()
        prior = fit_log_linear(terms, evidence, priors)
        return normalize((prior.logits(terms).softmax(0) * evidence).T.contiguous(), p=1)

    def smoothed(self, probabilities: Tensor) -> Tensor:
        """Each node's probabilities averaged with those nearby, by personalised PageRank."""
        adjacency = ops.normalized_adjacency(self._graph, self._weight, norm="mean")
        return normalize(ops.diffuse(probabilities, adjacency, steps=10, teleport=0.2), p=1)

    def _terms(self, centred: Tensor) -> list[Tensor]:
        """The neighbours' mean, for high and for low degrees; two hops; and beyond."""
        near = self._mean(centred)
        second = self._mean(near) - self._returning * centred
        # Longer walks return in too many ways to count. So each node hears only from the half of
        # the nodes that it is not in, and its own evidence cannot come back to it.
        half = torch.rand(len(centred), 1) < 0.5
        halves = torch.cat([centred * half, centred * ~half], dim=1)
        walk = self._mean(self._mean(halves))
        far = torch.zeros_like(walk)
        for _ in range(_FAR_STEPS):
            far += (walk := self._mean(walk))
        from_first, from_second = far.chunk(2, dim=1)
        beyond = torch.where(half, from_second, from_first)
        return [near * self._trust, near * (1 - self._trust), second, beyond]

    def _mean(self, x: Tensor) -> Tensor:
        return ops.aggregate(x, self._sum) * self._inverse
