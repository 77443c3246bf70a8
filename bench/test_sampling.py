"""Batches of 1,024 seeds with two hops of 10 neighbours, beside PyG's NeighborLoader.

Both sides shuffle, draw without replacement, renumber the nodes, and run in this process.
"""

import itertools

import numpy as np
import pytest
import torch

from bench import graphs
from bench.report import OURS, Group
from tougda_fast.loaders.batching import Prepared
from tougda_fast.loaders.sampling import SampledBatches, Sampling

pyg = pytest.importorskip("torch_geometric")
BATCHES, SAMPLING = 6, Sampling(seeds=1024, fanout=10, hops=2, steps=6)
GROUPS = {
    1: Group(f"sampling {BATCHES} batches, with 1 feature", floor=2, each=2),
    128: Group(f"sampling {BATCHES} batches and gathering 128 features"),
}
MILLION = pytest.param("power law, a million nodes", marks=pytest.mark.large)


def ours(x, edge_index):
    """This includes the terms that correct the degrees, which PyG does not work out."""
    domain, labelled = Prepared(x.numpy(), edge_index, None, None, None), np.ones(len(x), bool)
    batches = SampledBatches(domain, domain, labelled, torch.device("cpu"), SAMPLING, seed=0)
    numbers = itertools.count()
    return lambda: [pair.source.graph.num_edges for pair in batches.epoch(next(numbers))]


def theirs(x, edge_index):
    pytest.importorskip("torch_sparse")
    data, fanouts = pyg.data.Data(x, edge_index), [SAMPLING.fanout] * SAMPLING.hops
    loader = pyg.loader.NeighborLoader(
        data, fanouts, batch_size=SAMPLING.seeds, shuffle=True, drop_last=True
    )
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    return lambda: [batch.num_edges for batch in itertools.islice(batches, BATCHES)]


@pytest.mark.filterwarnings("ignore:Using 'NeighborSampler' without a 'pyg-lib'")
@pytest.mark.parametrize("side", [OURS, "NeighborLoader"])
@pytest.mark.parametrize("features", GROUPS)
@pytest.mark.parametrize("name", [*graphs.GRAPHS, MILLION])
def test_sampling(race, name, features, side):
    edge_index, nodes = graphs.power_law(10**6, 20) if name in MILLION.values else graphs.load(name)
    draw = (ours if side == OURS else theirs)(torch.rand(nodes, features), edge_index)
    draw()  # sorts the graph
    assert len(race(GROUPS[features], name, side, draw)) == BATCHES
