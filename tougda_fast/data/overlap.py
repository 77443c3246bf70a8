"""Which graphs of one set also occur in another."""

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.coding import FeatureCoder
from tougda_fast.data.domain import Domain

_ROUNDS = 4


def overlap_mask(source: Domain, target: Domain) -> Array:
    """For each target graph, whether the source holds one with its Weisfeiler-Lehman hash.

    The hash covers structure and node and edge attributes. The nodes of a network never overlap.
    """
    if source.ptr is None or target.ptr is None:
        return np.zeros(target.num_samples, bool)
    nodes = _colours(source.x, target.x)
    edges = _colours(source.edge_attr, target.edge_attr)
    known = _hashes(source, nodes[0], edges[0], source.ptr.numpy())
    return np.isin(_hashes(target, nodes[1], edges[1], target.ptr.numpy()), known)


def _colours(*domains: Attributes) -> list[Array]:
    """A uint64 for each row, equal where rows are equal."""
    coder = FeatureCoder.fit(domains)
    direction = np.random.default_rng(0).random(coder.width)
    return [_mix((sp.csr_array(coder.transform(a)) @ direction).view(np.uint64)) for a in domains]


def _hashes(domain: Domain, colour: Array, edge_colour: Array, ptr: Array) -> Array:
    senders, receivers = domain.edge_index.numpy()
    for _ in range(_ROUNDS):
        # A wrapping sum of mixed values hashes a multiset without sorting it.
        received = _mix(colour)
        np.add.at(received, receivers, _mix(colour[senders] * np.uint64(3) + edge_colour))
        colour = _mix(received)
    return np.add.reduceat(colour, ptr[:-1])


def _mix(bits: Array) -> Array:
    """SplitMix64's output function."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
