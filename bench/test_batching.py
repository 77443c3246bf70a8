"""An epoch on a set of graphs, in batches of 128 and loading included, beside PyG's DataLoader."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from bench.graphs import power_law
from bench.report import OURS, Group
from bench.steps import noise
from bench.test_layers import GatedMessagePassing
from tougda_fast import nn
from tougda_fast.data import FeatureCoder, load_domain
from tougda_fast.loaders.batching import GraphBatches, Limits, Prepared
from tougda_fast.loaders.levels import GRAPHS
from tougda_fast.targets import Classification
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.tougda.stages import three_stages
from tougda_fast.training.loop import train
from tougda_fast.training.method import gated_network
from tougda_fast.training.network import Shape
from tougda_fast.training.task import Task

pyg = pytest.importorskip("torch_geometric")
SETS = [pytest.param(name, marks=pytest.mark.realdata) for name in ("Letter-med", "NCI1")]
EPOCH = Group("An epoch on a set of graphs", floor=5, goal=10)
UNEVEN = Group("An epoch on tiny and huge graphs together", each=1)
LOADING = Group("An epoch's loading alone")
CPU, LIMITS = torch.device("cpu"), Limits(128, 10**6, 10**7)


def read(name):
    domain = load_domain(name)
    x = FeatureCoder.fit([domain.x]).transform(domain.x)
    y = torch.from_numpy(np.unique(domain.y, return_inverse=True)[1])
    return Prepared(x, domain.edge_index, None, None, domain.ptr), y


def uneven():
    """500 graphs of 3 to 6 nodes, and two of 10,000."""
    sizes = [3, 4, 5, 6] * 125 + [10_000] * 2
    ptr = torch.tensor([0, *sizes]).cumsum(0)
    edges = [power_law(size, 4)[0] + start for size, start in zip(sizes, ptr, strict=False)]
    data = Prepared(noise(int(ptr[-1]), 7).numpy(), torch.cat(edges, dim=1), None, None, ptr)
    return data, torch.arange(len(sizes)) % 2


def data_loader(data, y):
    senders, graphs = data.edge_index[0].contiguous(), []
    for g, (start, end) in enumerate(zip(data.ptr[:-1], data.ptr[1:], strict=True)):
        edges = data.edge_index[:, (senders >= start) & (senders < end)] - start
        graphs.append(pyg.data.Data(torch.from_numpy(data.x[start:end]), edges, y=y[g : g + 1]))
    return pyg.loader.DataLoader(graphs, batch_size=LIMITS.graphs, shuffle=True)


def our_epoch(data, y, width):
    """The library's own loop, with the stages off."""
    off = {"pretrain": False, "align": False, "meta": False, "latent": 0}
    settings = TougdaSettings(
        width=width, dropout=0.5, optimizer="adam", lr=0.01, epochs=10**6, **off
    )
    classes = Classification(y.unique().numpy())
    shape = Shape(data.x.shape[1], 0, classes.outputs, GRAPHS)
    batches = GraphBatches(data, data, CPU, LIMITS, seed=0)
    task = Task(
        settings, shape, classes, batches, lambda: gated_network(shape, settings), y, len(y)
    )
    return train(three_stages(task), batches).__next__


def pyg_epoch(data, y, width):
    first = GatedMessagePassing(nn.GIBConv(data.x.shape[1], width, dropout=0.5))
    second, head = (
        GatedMessagePassing(nn.GIBConv(width, width)),
        torch.nn.Linear(width, int(y.max()) + 1),
    )
    parameters = torch.nn.ModuleList([first, second, head]).parameters()
    optimizer, loader = (
        torch.optim.Adam(parameters, 0.01, weight_decay=5e-4, fused=True),
        data_loader(data, y),
    )

    def epoch():
        for batch in loader:
            z, _ = second(first(batch.x, batch.edge_index)[0], batch.edge_index)
            optimizer.zero_grad()
            cross_entropy(head(pyg.nn.global_mean_pool(z, batch.batch)), batch.y).backward()
            optimizer.step()

    return epoch


@pytest.mark.parametrize("side", [OURS, "PyG"])
@pytest.mark.parametrize("width", [64, 128])
@pytest.mark.parametrize("name", SETS)
def test_epoch(race, name, width, side):
    race(
        EPOCH,
        f"{name}, {width}",
        side,
        (our_epoch if side == OURS else pyg_epoch)(*read(name), width),
    )


@pytest.mark.parametrize("side", [OURS, "PyG"])
@pytest.mark.parametrize("name", SETS)
def test_loading(race, name, side):
    data, y = read(name)
    if side == OURS:
        batches = GraphBatches(data, data, CPU, LIMITS, seed=0)
        race(LOADING, name, side, lambda: [pair.source.num_source for pair in batches.epoch(0)])
    else:
        loader = data_loader(data, y)
        race(LOADING, name, side, lambda: [batch.num_graphs for batch in loader])


@pytest.mark.parametrize("side", [OURS, "PyG"])
def test_uneven_epoch(race, side):
    race(UNEVEN, "width 100", side, (our_epoch if side == OURS else pyg_epoch)(*uneven(), 100))
