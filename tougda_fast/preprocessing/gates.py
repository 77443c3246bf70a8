"""Edge gates that act before any smoothing, so that a bad edge spreads nothing.

A graph's edges are taken for a mixture of real ones and a fraction `noise` that join random nodes.
A logistic regression tells edges from rewired ones by the similarity of their ends, and its odds
estimate p(similarity | edge) / p(similarity | random pair). By Bayes' rule, an edge is then real
with probability 1 - noise / odds. No label is needed, and a clean graph is left almost as it is.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from tougda_fast import ops
from tougda_fast.data.arrays import Array
from tougda_fast.data.blocks import by_columns, by_rows, column_moments
from tougda_fast.loaders.batching import Prepared
from tougda_fast.preprocessing.likelihood import fit_log_linear
from tougda_fast.preprocessing.transforms import Transform, graph_of

_SAMPLED_EDGES = 10_000
# Where similarity says nothing about the edges, all look random. They then keep even weights.
_MOST_NOISE, _LEAST_KEPT = 0.9, 0.05


@dataclass(frozen=True, eq=False)
class EdgeGates(Transform, saved_name="edge-gates"):
    """Multiplies each edge's weight by the probability that it is real, over the mean of those."""

    centre: Array  # [width]: the mean of the first columns, in which nodes are compared
    slopes: Array  # [2], of the log-odds
    intercept: float
    noise: float
    mean_kept: float

    def __call__(self, domain: Prepared) -> Prepared:
        ends = _Ends(domain, self.centre)
        return self._applied(domain, self._kept(domain, ends.of_edges()))

    @classmethod
    def fit(cls, domain: Prepared, width: int) -> tuple["EdgeGates", Prepared]:
        """Gates that compare the first `width` columns, and the domain as they leave it."""
        centre = column_moments(domain.x)[0][:width].astype(np.float32)
        if not (edges := domain.edge_index.shape[1]):
            open_gates = cls(centre, np.zeros(2, np.float32), 0.0, 0.0, 1.0)
            return open_gates, open_gates(domain)
        ends = _Ends(domain, centre)
        first, second = _drawn_edges(domain, (2, min(edges, _SAMPLED_EDGES)))
        real, rewired = ends.of_edges(), ends.of_rewired(first, second)

        similarities = torch.cat([real[:, first], rewired], dim=1)
        terms = torch.stack([torch.zeros_like(similarities), similarities], dim=1)
        evidence = torch.eye(2).flip(0).repeat_interleave(len(first), dim=1)
        slopes, bias = fit_log_linear(terms, evidence, torch.full((2,), 0.5))
        # Half of the random edges score below the rewired ones' median, and few real ones do.
        noise = 2 * float((slopes @ real < (slopes @ rewired).median()).float().mean())
        gates = cls(centre, slopes.numpy(), float(bias[1] - bias[0]), min(noise, _MOST_NOISE), 1.0)
        kept = gates._kept(domain, real)
        gates = replace(gates, mean_kept=float(kept.mean()))
        return gates, gates._applied(domain, kept)

    def _kept(self, domain: Prepared, similarities: Tensor) -> Tensor:
        log_odds = (torch.from_numpy(self.slopes) @ similarities + self.intercept).clamp(min=-30)
        kept = (1 - self.noise / log_odds.exp()).clamp(min=_LEAST_KEPT)
        return kept.masked_fill_(torch.eq(*domain.edge_index), 1)

    def _applied(self, domain: Prepared, kept: Tensor) -> Prepared:
        given = 1.0 if domain.edge_weight is None else domain.edge_weight
        return domain._replace(edge_weight=given * kept / self.mean_kept, edge_kept=kept)


def _drawn_edges(domain: Prepared, shape: tuple[int, int]) -> Tensor:
    """Places of random edges: the same edges, in whatever order the domain lists them."""
    keys = domain.edge_index[0] * domain.x.shape[0] + domain.edge_index[1]
    drawn = torch.randint(len(keys), shape)
    return drawn if (keys[:-1] <= keys[1:]).all() else keys.argsort(stable=True)[drawn]


class _Ends:
    """Two cosines for the ends of an edge: of their features, and of their neighbourhoods.

    Each end is left out of the other's neighbourhood, or every edge would vouch for itself.
    """

    def __init__(self, domain: Prepared, centre: Array) -> None:
        self._graph, (self._senders, self._receivers) = graph_of(domain), domain.edge_index
        x = domain.x[:, : len(centre)]
        own = by_rows(lambda rows: normalize(torch.from_numpy(rows - centre)).numpy(), x)
        around = by_columns(lambda part: ops.propagate(part, self._graph, norm="none"), own)
        self._own, self._around = torch.from_numpy(own), torch.from_numpy(around)

    def of_edges(self) -> Tensor:
        """`[2, edges]`, from dot products, so that no tensor has a row of features an edge."""
        own, around, graph = self._own, self._around, self._graph
        senders, receivers = self._senders, self._receivers
        own_own, own_around, around_around = (
            torch.einsum("ij,ij->i", a, b) for a, b in ((own, own), (own, around), (around, around))
        )
        direct = ops.edge_dot(own, own, graph)
        product = ops.edge_dot(around, around, graph).add_(direct)
        product.sub_(own_around[senders]).sub_(own_around[receivers])
        for end, other, crossed in (
            (receivers, senders, (around, own)),
            (senders, receivers, (own, around)),
        ):
            square = around_around[end] + own_own[other] - 2 * ops.edge_dot(*crossed, graph)
            product.div_(square.clamp_(min=1e-4).sqrt_())
        return torch.stack([direct, product.clamp_(-1, 1)])

    def of_rewired(self, first: Tensor, second: Tensor) -> Tensor:
        """`[2, pairs]`, for the senders of some edges and the receivers of others."""
        own, senders, receivers = self._own, self._senders[first], self._receivers[second]
        around_senders = self._around[senders] - own[self._receivers[first]]
        around_receivers = self._around[receivers] - own[self._senders[second]]
        pairs = (own[senders], own[receivers]), (around_senders, around_receivers)
        return torch.stack([cosine_similarity(*pair) for pair in pairs])
