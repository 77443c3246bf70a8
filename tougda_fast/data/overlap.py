"""Which graphs of one set also occur in another."""

import numpy as np

from tougda_fast.data.arrays import Array
from tougda_fast.data.coding import FeatureCoder
from tougda_fast.data.domain import Domain
from tougda_fast.data.structure import subtree_colours

_ROUNDS = 4


def overlap_mask(source: Domain, target: Domain) -> Array:
    """For each target graph, whether the source holds one with its Weisfeiler-Lehman hash.

    The hash covers structure and node and edge attributes. The nodes of one graph never overlap.
    """
    if source.ptr is None or target.ptr is None:
        return np.zeros(target.num_samples, bool)
    nodes = FeatureCoder.fit([source.x, target.x])
    edges = FeatureCoder.fit([source.edge_attr, target.edge_attr])

    def hashes(domain: Domain, ptr: Array) -> Array:
        """Of the graphs that have nodes."""
        values = nodes.transform(domain.x), edges.transform(domain.edge_attr)
        *_, colour = subtree_colours(*values, domain.edge_index, _ROUNDS)
        return np.add.reduceat(colour, ptr[:-1][~domain.is_empty])

    shared, known = ~target.is_empty, hashes(source, source.ptr.numpy())
    shared[~target.is_empty] = np.isin(hashes(target, target.ptr.numpy()), known)
    return shared
