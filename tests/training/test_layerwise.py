import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.samples import mapped, tangled_network
from tougda_fast.data import blocks
from tougda_fast.loaders.batching import Pack, Unpacked
from tougda_fast.loaders.levels import NODES
from tougda_fast.training import layerwise
from tougda_fast.training.method import gated_network
from tougda_fast.training.network import Shape
from tougda_fast.training.settings import Settings

CPU = torch.device("cpu")
RICH = {"input_layer": True, "steps": 3, "teleport": 0.2, "root_weight": True, "pair_width": 4}


@pytest.mark.parametrize("form", ["dense", "sparse", "mapped"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"gates": False}, RICH, RICH | {"norm": "mean"}, {"norm": "none"}]
)
def test_chunks_give_the_whole_graphs_outputs_and_gates(
    settings, weighted, form, tmp_path, monkeypatch
):
    monkeypatch.setattr(blocks, "BLOCK", 1 << 11)
    attributes = "steps" in settings
    domain = tangled_network(210, weighted, attributes)
    network = gated_network(Shape(5, 2 * attributes, 3, NODES), Settings(width=40, **settings))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)  # some start at zero
    pack = Pack([domain], CPU)
    forms = {
        "dense": np.array,
        "sparse": sp.csr_array,
        "mapped": lambda x: mapped(x, tmp_path / "x"),
    }
    domain = domain._replace(x=forms[form](domain.x))

    wanted = network.infer([pack.whole()])
    ours = network.infer([Unpacked(domain, CPU)])
    torch.testing.assert_close(ours, wanted, rtol=1e-4, atol=1e-5 * float(wanted.abs().max()))
    if form == "dense":
        with network.evaluating():
            gates = network.encoder.keep_probability(*pack.whole()[:4])
        ours = layerwise.keep_probability(network.encoder, domain)[:, pack.edge_order]
        torch.testing.assert_close(ours, gates, rtol=1e-3, atol=1e-4)
    assert network.training and network.encoder.convs[0].weight.requires_grad
