"""From a user's domain to what a network reads: fitted once, then frozen."""

from dataclasses import dataclass

import numpy as np
import torch

from ..data import Domain, FeatureCoder
from ..data.batching import Prepared
from ..data.preparation import Chain
from ..data.transforms import dense
from ..errors import InputError


@dataclass(frozen=True)
class Pipeline:
    """The coding of node and edge columns, then the transforms with a domain's statistics.

    The very network that was the source gets the source's. Any other data gets the target's.
    """

    nodes: FeatureCoder
    edges: FeatureCoder | None
    whole_graphs: bool
    chain: Chain = ()
    source_digest: str = ""  # of the source once coded

    @classmethod
    def coding(cls, source: Domain, target: Domain, edge_features: bool) -> "Pipeline":
        """A pipeline that only codes the columns of these two."""
        if (source.ptr is None) != (target.ptr is None):
            network, graphs = (source, target) if source.ptr is None else (target, source)
            raise InputError(
                f"{network.name} is one network but {graphs.name} is a set of graphs. "
                "Source and target must be of one kind."
            )
        edges = FeatureCoder.fit([source.edge_attr, target.edge_attr]) if edge_features else None
        nodes = FeatureCoder.fit([source.x, target.x])
        return cls(nodes, edges if edges and edges.width else None, source.ptr is not None)

    def __call__(self, domain: Domain) -> Prepared:
        ptr = domain.ptr
        if self.whole_graphs and ptr is None:
            ptr = torch.tensor([0, domain.num_nodes])
        elif ptr is not None and not self.whole_graphs:
            raise InputError(f"{domain.name} is a set of graphs, but the model classifies nodes.")
        attributes = dense(self.edges.transform(domain.edge_attr)) if self.edges else None
        x = self.nodes.transform(domain.x)
        if isinstance(x, np.ndarray):
            x = np.require(x, requirements=["C", "W"])
        prepared = Prepared(x, domain.edge_index, domain.edge_weight, attributes, ptr)
        differ = any(for_source is not for_target for for_source, for_target in self.chain)
        is_source = differ and prepared.digest() == self.source_digest
        for for_source, for_target in self.chain:
            prepared = (for_source if is_source else for_target)(prepared)
        return prepared
