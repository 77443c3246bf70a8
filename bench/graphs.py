"""The graphs that are timed. Each is `(edge_index, num_nodes)`, undirected and sorted by sender."""

import functools
import os

import pytest
import torch

from tougda_fast import InputError
from tougda_fast.data import load_domain

WIDTHS = (16, 64, 128, 256)
GRAPHS = ("ACMv9", "Twitch-DE", pytest.param("power law", marks=pytest.mark.large))
MAX_MESSAGES = 2**28  # edges times width: an edge-list peer needs about 20 bytes for each


@functools.cache
def domain(name):
    """A benchmark from TOUGDA_DATA. Without it, the test is skipped."""
    if not os.environ.get("TOUGDA_DATA"):
        pytest.skip(f"needs {name}: set TOUGDA_DATA")
    try:
        return load_domain(name)
    except InputError as error:
        pytest.skip(str(error))


@functools.cache
def power_law(nodes, degree=14):
    """Ends are drawn with weight rank ** -0.5, which gives exponent 3. Ranks are shuffled."""
    generator = torch.Generator().manual_seed(0)
    ranks = (torch.rand(2, nodes * degree // 2, generator=generator).double() ** 2 * nodes).long()
    ends = torch.randperm(nodes, generator=generator)[ranks[:, ranks[0] != ranks[1]]]
    keys = torch.cat([ends[0] * nodes + ends[1], ends[1] * nodes + ends[0]]).unique()
    return torch.stack([keys // nodes, keys % nodes]), nodes


@functools.cache
def load(name):
    if name == "power law":
        return power_law(170_000)
    edge_index, nodes = domain(name).edge_index, domain(name).num_nodes
    edge_index = edge_index[:, edge_index[0] != edge_index[1]]
    return edge_index[:, (edge_index[0] * nodes + edge_index[1]).argsort()], nodes


def check_room_for_messages(edge_index, width):
    if edge_index.shape[1] * width > MAX_MESSAGES:
        pytest.skip("an edges-by-width tensor would take too much memory")
