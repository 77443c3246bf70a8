"""From a user's domain to what a network reads: fitted once, then frozen."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch

from tougda_fast.data import Domain, FeatureCoder
from tougda_fast.data.arrays import Array
from tougda_fast.data.blocks import column_moments, in_row_order
from tougda_fast.data.column_names import check_column_names
from tougda_fast.data.structure import degrees
from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import Prepared
from tougda_fast.preprocessing.preparation import Chain
from tougda_fast.preprocessing.transforms import dense


@dataclass(frozen=True)
class Pipeline:
    """The coding of node and edge columns, then the transforms with a domain's statistics.

    Data whose means are nearer the source's gets the source's. Any other gets the target's.
    """

    nodes: FeatureCoder
    edges: FeatureCoder | None
    whole_graphs: bool
    chain: Chain = ()
    # Of the coded source and target: their `_summary`, and the spread of its columns.
    landmarks: Array = field(default_factory=lambda: np.zeros((3, 0)))

    @classmethod
    def coding(cls, source: Domain, target: Domain, edge_features: bool) -> "Pipeline":
        """A pipeline that only codes the columns of these two."""
        check_column_names([source, target])
        if (source.ptr is None) != (target.ptr is None):
            network, graphs = (source, target) if source.ptr is None else (target, source)
            raise InputError(
                f"{network.name} is one network but {graphs.name} is a set of graphs. "
                "Source and target must be of one kind."
            )
        try:
            edges = (
                FeatureCoder.fit([source.edge_attr, target.edge_attr]) if edge_features else None
            )
        except InputError as error:
            raise InputError(
                f"In the edge attributes, {error} Set edge_features to False to go without them."
            ) from None
        nodes = FeatureCoder.fit([source.x, target.x])
        return cls(nodes, edges if edges and edges.width else None, source.ptr is not None)

    def __call__(self, domain: Domain) -> Prepared:
        ptr = domain.ptr
        if self.whole_graphs and ptr is None:
            ptr = torch.tensor([0, domain.num_nodes])
        elif ptr is not None and not self.whole_graphs:
            raise InputError(f"{domain.name} is a set of graphs, but the model classifies nodes.")
        attributes = dense(self.edges.transform(domain.edge_attr)) if self.edges else None
        x = in_row_order(self.nodes.transform(domain.x))
        edges, weights = domain._stored("edge_index"), domain._stored("edge_weight")
        prepared = Prepared(x, edges, weights, attributes, ptr)
        is_source = self._is_like_the_source(prepared)
        for for_source, for_target in self.chain:
            prepared = (for_source if is_source else for_target)(prepared)
        return prepared

    def then(self, chain: Chain, source: Prepared, target: Prepared) -> "Pipeline":
        """With the transforms that were fitted to these two, as they were once coded."""
        if all(for_source is for_target for for_source, for_target in chain):
            return replace(self, chain=chain)
        means, variances = zip(_summary(source), _summary(target), strict=True)
        variance = np.mean(variances, axis=0) + np.var(means, axis=0)
        spread = np.sqrt(np.where(variance > 0, variance, 1))
        return replace(self, chain=chain, landmarks=np.stack([*means, spread]))

    def _is_like_the_source(self, prepared: Prepared) -> bool:
        if not self.landmarks.size:
            return False
        distances = np.linalg.norm(
            (self.landmarks[:2] - _summary(prepared)[0]) / self.landmarks[2], axis=1
        )
        # A set must be the source itself, or a graph's answer would depend on its company.
        return bool(distances[0] < (1e-4 if self.whole_graphs else 1) * distances[1])


def _summary(domain: Prepared) -> tuple[Array, Array]:
    """The mean and the variance of each column, and of the log of the degree."""
    mean, variance = column_moments(domain.x)
    degree = np.log1p(degrees(domain.edge_index, domain.x.shape[0]))
    return np.append(mean, degree.mean()), np.append(variance, degree.var())
