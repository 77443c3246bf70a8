import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.samples import accuracy, rings_and_paths
from tougda_fast import TOUGDA, Domain, InputError
from tougda_fast.data.generated import generated_network
from tougda_fast.nn import GCNConv, GIBConv, GIBEncoder

pyg = pytest.importorskip("torch_geometric.nn")


@pytest.fixture(scope="module")
def pair():
    return generated_network(400, signal=0.4, seed=1), generated_network(400, signal=0.4, seed=2)


def test_a_lazy_pyg_model_is_copied_trained_saved_and_loaded(pair, tmp_path):
    encoder = pyg.GCN(-1, 16, 2)
    model = TOUGDA(encoder=encoder, epochs=60).fit(*pair)
    assert accuracy(model, pair[1]) > 0.9
    assert encoder.convs[0].lin.weight.__class__.__name__ == "UninitializedParameter"
    model.save(tmp_path)
    loaded = TOUGDA.load(tmp_path, encoder=encoder)
    assert np.array_equal(loaded.predict_proba(pair[1]), model.predict_proba(pair[1]))


def test_a_function_is_told_the_prepared_width_and_gated_layers_report_their_bottleneck(pair):
    model = TOUGDA(encoder=lambda width: GIBConv(width, 16), epochs=5, distil_epochs=5).fit(*pair)
    assert model.network_.encoder.module.in_channels == model.model_.shape.features != 600
    assert model.history_[4]["losses"]["structure"] > 0


def test_a_users_encoder_classifies_whole_graphs():
    source, target = (rings_and_paths(100, seed, continuous=True) for seed in (0, 1))
    model = TOUGDA(encoder=GIBEncoder(2, 16), epochs=80).fit(source, target)
    assert accuracy(model, target) > 0.85


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (GCNConv(7, 4), "with 600 features"),
        (GCNConv(600, 4, cached=True), "cached=False"),
        (torch.nn.Linear(600, 4), r"encoder\(x, edge_index\)"),
    ],
)
def test_an_encoder_that_cannot_work_is_refused(pair, encoder, message):
    with pytest.raises(InputError, match=message):
        TOUGDA(encoder=encoder).fit(*pair)


def test_an_encoder_is_sized_by_the_dense_features_that_it_gets():
    x = sp.eye_array(2000, 20_000, format="csr")
    domain = Domain(np.array([[0], [1]]), x, np.arange(2000) % 2)
    with pytest.raises(InputError, match="too large"):
        TOUGDA(encoder=GCNConv(20_000, 2), memory_gb=0.1, device="cpu").fit(domain, domain)
