"""Each baseline that pygda also has: DBLPv8 to ACMv9, two layers of width 128, 200 epochs.

Our fit is timed whole. pygda's is timed for its set-up and five epochs, and the rest are taken at
the median of the last four. It needs torch-scatter, torch-sparse, torch-cluster and cvxpy.
"""

import sys
import time
from functools import partial

import numpy as np
import pytest
import torch

from bench.report import OURS, Group, Timing
from tougda_fast import TOUGDA, load_pair
from tougda_fast.baselines import METHODS, a2gnn

pytestmark = [pytest.mark.realdata, pytest.mark.large]
FIT = Group("baselines, fit", floor=10, each=10)
EPOCHS, TIMED_EPOCHS, WIDTH, LAYERS = 200, 5, 128, 2
RIVALS = {
    "gcn": ("GNN", {"gnn": "gcn"}),
    "gin": ("GNN", {"gnn": "gin"}),
    "adagcn": ("AdaGCN", {}),
    "udagcn": ("UDAGCN", {}),
    "grade": ("GRADE", {}),
    "a2gnn": ("A2GNN", {"t_pnums": METHODS["a2gnn"].settings["steps"]}),
}


@pytest.fixture(scope="module")
def pair():
    return load_pair("DBLPv8", "ACMv9")


@pytest.mark.parametrize("name", RIVALS)
def test_ours(race, pair, name):
    sizes = {"width": WIDTH, "out_width": WIDTH, "layers": LAYERS, "epochs": EPOCHS}
    race(FIT, name, OURS, lambda: TOUGDA(method=name, device="cpu", **sizes).fit(*pair), rounds=1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", RIVALS)
def test_pygda(estimate, pair, name, monkeypatch):
    rival = getattr(pytest.importorskip("pygda.models"), RIVALS[name][0])
    from torch_geometric.data import Data

    source, target = (
        Data(torch.from_numpy(d.x.numeric.toarray()), d.edge_index, y=torch.from_numpy(d.y))
        for d in pair
    )
    module, ends = sys.modules[rival.__module__], []
    monkeypatch.setattr(module, "logger", lambda **_: ends.append(time.perf_counter()))
    if name == "a2gnn":  # our sample: with its own, five draws of 1000, it needs 18 GB
        monkeypatch.setattr(module, "MMD", partial(module.MMD, sampling_num=a2gnn.SAMPLES, times=1))
    model = rival(
        source.num_features, WIDTH, int(source.y.max()) + 1, num_layers=LAYERS, epoch=TIMED_EPOCHS,
        dropout=METHODS[name].settings["dropout"], device="cpu", **RIVALS[name][1],
    )  # fmt: skip
    start = time.perf_counter()
    model.fit(source, target)
    low, median, high = np.quantile(np.diff(ends), [0.25, 0.5, 0.75])
    whole = ends[-1] - start + (EPOCHS - TIMED_EPOCHS) * median
    estimate(FIT, name, "pygda", Timing(float(whole), float((high - low) / median)))
