"""A whole fit, DBLPv8 to ACMv9, beside a plain PyG GCN on the source alone."""

import pytest
import torch
from torch.nn.functional import cross_entropy, dropout

from bench.report import Group
from tougda_fast import TOUGDA, load_pair

pytestmark = [pytest.mark.realdata, pytest.mark.large]
FITS = {
    "paper": Group("Fit, paper recipe", floor=4, goal=7),
    "auto": Group("Fit, auto recipe", floor=10, goal=20),
}


def yardstick(source, epochs=200):
    """Two cached GCNConv layers of width 128, dropout 0.5, dense features and Adam."""
    from torch_geometric.nn import GCNConv

    x, y = torch.from_numpy(source.x.numeric.toarray()), torch.from_numpy(source.y)
    layers = torch.nn.ModuleList(
        [GCNConv(x.shape[1], 128, cached=True), GCNConv(128, int(y.max()) + 1, cached=True)]
    )
    optimizer = torch.optim.Adam(layers.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(epochs):
        optimizer.zero_grad()
        hidden = dropout(layers[0](x, source.edge_index).relu(), 0.5)
        cross_entropy(layers[1](hidden, source.edge_index), y).backward()
        optimizer.step()


@pytest.fixture(scope="module")
def pair():
    source, target = load_pair("DBLPv8", "ACMv9")
    yardstick(source, epochs=2)  # both sides are timed once torch's optimisers have been imported
    return source, target


def test_the_yardstick(race, pair):
    race([*FITS.values()], "DBLPv8 to ACMv9", "PyG yardstick", lambda: yardstick(pair[0]), rounds=1)


@pytest.mark.parametrize("recipe", FITS)
def test_our_fit(race, pair, recipe):
    race(
        FITS[recipe],
        "DBLPv8 to ACMv9",
        "ours",
        lambda: TOUGDA(recipe, device="cpu").fit(*pair),
        rounds=3,
    )
