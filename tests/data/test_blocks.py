import errno
import os
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.samples import mapped
from tougda_fast import TOUGDA, Domain, InputError, memory
from tougda_fast.data import blocks
from tougda_fast.data.generated import generated_network
from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.preprocessing.preprocessor import Preprocessor
from tougda_fast.preprocessing.transforms import dense
from tougda_fast.targets import Classification
from tougda_fast.tougda import recipes
from tougda_fast.training.recipe import RecipeInput

BRIEF = {"epochs": 2, "pretrain_epochs": 1, "cluster_epochs": 1, "distil_epochs": 2}
CAPS_ON_SAMPLED_ROWS = (
    "preprocessing.normal_scores._SAMPLED_ROWS",
    "tougda.committee.nodes._MOST_KNOWN",
    "tougda.committee.models._MOST_ROWS",
)


def network(kind, seed, nodes=300):
    graph, random = generated_network(nodes, seed=seed), np.random.default_rng(seed)
    x = random.normal(graph.y[:, None] * 0.2 + seed, 1, (nodes, 800 if kind == "wide" else 40))
    x[:, 1], x[::50, 2] = 0.1, -999
    x = np.hstack([dense(graph.x.numeric), x]) if kind == "bag" else x
    return graph.edge_index, x.astype(np.float32), graph.y


def prepared(source, target, recipe):
    torch.manual_seed(0)
    coding = Preprocessor.coding(source, target, False)
    pair = Preparation(coding(source), coding(target), torch.from_numpy(source.y))
    recipes.RECIPES[recipe].prepare(RecipeInput(pair, coding, Classification.fit(source), {}, 0))
    return pair.source.x, pair.target.x


@pytest.mark.parametrize("recipe", ["auto", "paper"])
@pytest.mark.parametrize("kind", ["table", "wide", "bag"])
def test_mapped_features_prepared_in_blocks_equal_those_prepared_whole(
    kind, recipe, tmp_path, monkeypatch
):
    parts = [network(kind, seed) for seed in (0, 1)]
    wanted = prepared(*(Domain(*part) for part in parts), recipe)
    monkeypatch.setattr(blocks, "BLOCK", 1 << (11 if kind == "table" else 13))
    domains = (Domain(e, mapped(x, tmp_path / str(k)), y) for k, (e, x, y) in enumerate(parts))
    for ours, whole in zip(prepared(*domains, recipe), wanted, strict=True):
        assert blocks.is_mapped(ours) and not blocks.is_mapped(whole)
        assert sp.issparse(ours) == sp.issparse(whole)
        # A projection's basis is settled only up to rotation.
        ours, whole = (dense(x @ x.T) / x.shape[1] for x in (ours, whole))
        np.testing.assert_allclose(ours, whole, atol=2e-3 * abs(whole).max())


@pytest.mark.parametrize("form", [np.float16, np.float64, np.int8, "fortran"])
def test_a_mapping_of_another_type_or_order_is_converted_outside_memory(form, tmp_path):
    edges, x, y = network("table", 0)
    x = np.asfortranarray(x) if form == "fortran" else x.clip(-9, 9).astype(form)
    domain = Domain(edges, mapped(x, tmp_path / "x"), y)
    coded = Preprocessor.coding(domain, domain, False)(domain).x
    assert blocks.is_mapped(coded) and coded.flags.c_contiguous and coded.dtype == np.float32
    np.testing.assert_array_equal(coded, x.astype(np.float32))


def test_a_value_that_is_not_finite_is_found_in_a_later_block(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 1 << 11)
    edges, x, y = network("table", 0)
    x[277, 3] = np.inf
    with pytest.raises(InputError, match="not finite in row 277"):
        Domain(edges, mapped(x, tmp_path / "x"), y)


def test_a_result_leaves_memory_when_there_is_little_of_it(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 1 << 11)
    x = np.ones((1000, 100), np.float32)
    assert not blocks.is_mapped(blocks.by_rows(np.negative, x))
    with memory.planning_for(0.001):
        out = blocks.by_rows(np.negative, x)
    assert blocks.is_mapped(out) and (out == -1).all()


def test_a_full_disk_is_reported(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", refuse, raising=False)
    with pytest.raises(InputError, match=r"No space left on device.*TMPDIR"):
        blocks.by_rows(np.negative, mapped(np.ones((9, 9), np.float32), tmp_path / "x"))


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_statistics_over_blocks_are_numpys(form, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 1 << 11)
    _, x, y = network("table", 3)
    exact = x.astype(float)
    wanted = exact.mean(0), exact.var(0)
    np.testing.assert_allclose(blocks.column_moments(form(x)), wanted, atol=1e-9)
    assert blocks.deviations(form(x))[1] == pytest.approx(exact.std())
    wanted = [exact[y == c].mean(0) for c in (1, 2, 3)]
    np.testing.assert_allclose(blocks.group_means(x, y - 1), wanted, rtol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["tougda", "gcn"])
def test_a_fit_and_a_prediction_never_hold_an_array_near_the_size_of_mapped_features(
    method, tmp_path, monkeypatch
):
    """This sees numpy's memory. `tests/test_large_pairs.py` has the system enforce a cap on all."""
    nodes, width = 6000, 256
    graph, x = generated_network(nodes, degree=3), np.random.default_rng(0).random((nodes, width))
    x = mapped((x + graph.y[:, None]).astype(np.float32), tmp_path / "x")
    model = TOUGDA(method=method, sampling="on", batch_size=8, hops=1, **BRIEF)
    model.fit(small := Domain(*network("table", 0)), small)  # imports would count too
    monkeypatch.setattr(blocks, "BLOCK", 1 << 15)
    for cap in CAPS_ON_SAMPLED_ROWS:
        monkeypatch.setattr(f"tougda_fast.{cap}", 200)
    tracemalloc.start()
    try:
        domain = Domain(graph.edge_index, x, graph.y)
        model.fit(domain, domain, checkpoint=tmp_path / "checkpoint").predict(domain)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 2
