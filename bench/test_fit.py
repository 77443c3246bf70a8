"""A whole fit, DBLPv8 to ACMv9, beside a plain PyG GCN on the source alone."""

import subprocess
import sys

import pytest
import torch
from torch.nn.functional import cross_entropy, dropout

from bench.report import Group
from tougda_fast import TOUGDA, load_pair

pytestmark = [pytest.mark.realdata, pytest.mark.large]
FITS = {
    "paper": Group("fit, paper recipe", floor=4, goal=7),
    "auto": Group("fit, auto recipe", floor=2, goal=4),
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


@pytest.mark.parametrize("recipe", FITS)
def test_the_yardstick(race, pair, recipe):
    race(FITS[recipe], "DBLPv8 to ACMv9", "PyG yardstick", lambda: yardstick(pair[0]), rounds=1)


@pytest.mark.parametrize("recipe", FITS)
def test_our_fit(race, pair, recipe):
    race(
        FITS[recipe],
        "DBLPv8 to ACMv9",
        "ours",
        lambda: TOUGDA(recipe, device="cpu").fit(*pair),
        rounds=3,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("recipe", FITS)
def test_the_command_from_a_cold_start(pair, recipe, capsys):
    program = (
        "import sys; from tougda_fast.cli import main; main(sys.argv[1:]);"
        "print(open('/proc/self/status').read())"
    )
    command = [sys.executable, "-c", program, "train", "--dataset", "ACMv9", "--recipe", recipe]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    seconds, peak = (
        next(line.split()[1] for line in lines if key in line) for key in ("fit_seconds", "VmHWM")
    )
    with capsys.disabled():
        print(
            f"\n--recipe {recipe}: fit in {seconds} s, peak memory {int(peak) * 1024 / 1e9:.2f} GB"
        )
