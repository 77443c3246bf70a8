"""Cutting one set of graphs into domains that differ in structure."""

from typing import Literal

import numpy as np

from tougda_fast.data.arrays import Array, owners
from tougda_fast.data.domain import Domain
from tougda_fast.errors import InputError


def ranked(domain: Domain, by: str) -> Array:
    """The graphs in ascending order of density, 2|E| / (n(n-1)), or size. Ties keep their order."""
    if domain.ptr is None:
        raise InputError(f"{domain.name} is one graph. Only a set of graphs can be split.")
    if by not in ("density", "size"):
        raise InputError(f"graphs are split by density or by size, not by {by!r}.")
    ptr = domain.ptr.numpy()
    sizes = np.diff(ptr)
    entries = np.bincount(owners(ptr)[domain.edge_index[0].numpy()], minlength=len(sizes))
    density = entries / np.maximum(sizes * (sizes - 1), 1)
    return np.argsort(sizes if by == "size" else density, kind="stable")


def split_domains(
    domain: Domain, parts: int, by: Literal["density", "size"] = "density"
) -> list[Domain]:
    """Equal blocks of graphs, from the sparsest or smallest up. The last takes the remainder."""
    order = ranked(domain, by)
    if not 1 <= parts <= len(order):
        raise InputError(f"the {len(order):,} graphs of {domain.name} cannot make {parts} parts.")
    blocks = np.split(order, len(order) // parts * np.arange(1, parts))
    return [
        domain.subset(np.sort(block)).renamed(f"{domain.name}:{by}:{i}/{parts}")
        for i, block in enumerate(blocks)
    ]
