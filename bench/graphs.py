"""The graphs that are timed. Each is `(edge_index, num_nodes)`, undirected and sorted by sender."""

import functools
import os

import pytest
import torch

from tougda_fast import InputError
from tougda_fast.data import load_domain

WIDTHS, QUICK_WIDTHS = (16, 64, 128, 256), (16, 128)
_REAL = "ACMv9", "Twitch-DE"
GRAPHS = (*_REAL, pytest.param("power law", marks=pytest.mark.large))
MAX_MESSAGES = 2**28  # edges times width: an edge-list peer needs about 20 bytes for each


def _undirected(ends, nodes):
    """Without loops or repeats."""
    ends = ends[:, ends[0] != ends[1]]
    keys = torch.cat([ends[0] * nodes + ends[1], ends[1] * nodes + ends[0]]).unique()
    return torch.stack([keys // nodes, keys % nodes]), nodes


@functools.cache
def power_law(nodes, degree=14):
    """Ends are drawn with weight rank ** -0.5, which gives exponent 3. Ranks are shuffled."""
    generator = torch.Generator().manual_seed(0)
    ranks = (torch.rand(2, nodes * degree // 2, generator=generator).double() ** 2 * nodes).long()
    return _undirected(torch.randperm(nodes, generator=generator)[ranks], nodes)


def road(side):
    """A square grid that has lost three tenths of its streets."""
    grid = torch.arange(side * side).view(side, side)
    ends = torch.cat([torch.stack([g[:-1], g[1:]]).flatten(1) for g in (grid, grid.T)], dim=1)
    kept = torch.rand(ends.shape[1], generator=torch.Generator().manual_seed(0)) < 0.7
    return _undirected(ends[:, kept], side * side)


def dense(nodes):
    """Half of all pairs."""
    chance = torch.rand(nodes, nodes, generator=torch.Generator().manual_seed(0))
    return _undirected((chance < 0.5).triu().nonzero().T, nodes)


def star(nodes):
    leaves = torch.arange(nodes)
    return _undirected(torch.stack([torch.zeros_like(leaves), leaves]), nodes)


SHAPES = {
    "power law": lambda: power_law(170_000),
    "road": lambda: road(200),
    "dense": lambda: dense(800),
    "star": lambda: star(40_000),
}


@functools.cache
def read(name):
    """One of `SHAPES`, a benchmark, or a user's files."""
    if name in SHAPES:
        return SHAPES[name]()
    domain = load_domain(name)
    graph = _undirected(domain.edge_index, domain.num_nodes)
    if not graph[0].numel():
        raise InputError(f"{name} has no edges to time.")
    return graph


def load(name):
    """As `read`, but the test is skipped if a usual graph is not at hand."""
    if name in _REAL and not os.environ.get("TOUGDA_DATA"):
        pytest.skip(f"needs {name}: set TOUGDA_DATA")
    try:
        return read(name)
    except InputError as error:
        pytest.skip(str(error))


def check_room_for_messages(edge_index, width):
    if edge_index.shape[1] * width > MAX_MESSAGES:
        pytest.skip("an edges-by-width tensor would take too much memory")
