"""Generated pairs that each vary one thing, and a way to plant noise in a graph."""

import numpy as np
import torch

from tougda_fast import Domain
from tougda_fast.data.generated import generated_network


def _pair(source=None, target=None, **both):
    return (
        generated_network(**{"seed": 101} | both | (source or {})),
        generated_network(**{"seed": 102} | both | (target or {})),
    )


def _dense_features():
    random = np.random.default_rng(0)
    means = random.normal(0, 0.35, (4, 16))
    return tuple(
        Domain(d.edge_index, random.normal(means[d.y] + offset), d.y)
        for d, offset in zip(_pair(), (0, 0.3), strict=True)
    )


def _ten_labels():
    source, target = _pair()
    rank = (np.eye(4)[source.y].cumsum(axis=0))[np.arange(source.num_nodes), source.y]
    return Domain(source.edge_index, source.x, np.where(rank <= 10, source.y, -1)), target


SCENARIOS = {
    "no shift": _pair,
    "label shift": lambda: _pair(target={"shares": (0.7, 0.15, 0.1, 0.05)}),
    "a class absent from the target": lambda: _pair(target={"shares": (1, 1, 1, 0)}),
    "a class of 2%": lambda: _pair(shares=(0.4, 0.3, 0.28, 0.02)),
    "heterophily": lambda: _pair(homophily=0.0),
    "uninformative edges": lambda: _pair(homophily=0.25),
    "uninformative features": lambda: _pair(signal=0.0),
    "dense continuous features": _dense_features,
    "a target ten times larger": lambda: _pair({"nodes": 400}, {"nodes": 4000}),
    "a target ten times smaller": lambda: _pair(target={"nodes": 150}),
    "ten labels a class": _ten_labels,
}


def with_noise_edges(domain, share=0.25, seed=0):
    """The network with random edges added after its own, and a mask of the real ones."""
    real = domain.edge_index.shape[1]
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randint(domain.num_nodes, (2, int(share * real / 2)), generator=generator)
    noise = noise[:, noise[0] != noise[1]]
    edges = torch.cat([domain.edge_index, noise, noise.flip(0)], dim=1)
    return Domain(edges, domain.x, domain.y), np.arange(edges.shape[1]) < real
