"""Models of format 1. tests/fixtures/test_saved.py checks the probabilities that they give."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.fixtures.pairs import KINDS
from tests.fixtures.regenerate import FORMAT_1, data_of
from tougda_fast import TOUGDA, InputError
from tougda_fast.persistence.migrations import RETIRED_SETTINGS


@pytest.mark.parametrize("kind", KINDS)
def test_one_that_is_saved_again_has_format_2_and_the_same_answers(kind, tmp_path):
    old, data = TOUGDA.load(FORMAT_1 / kind / "model"), data_of(kind)
    old.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == 2
    new = TOUGDA.load(tmp_path)
    for domain in "source", "target":
        np.testing.assert_array_equal(
            new.predict_proba(data, domain=domain), old.predict_proba(data, domain=domain)
        )


def test_each_domain_keeps_its_own_statistics():
    chains = TOUGDA.load(FORMAT_1 / "edge_columns/model").model_.preprocessor.transforms
    assert [round(chains[domain][0].mean, 2) for domain in ("source", "target")] == [26.39, 24.76]


DAMAGE = {
    "swapped classes": lambda saved: saved["classes"].reverse(),
    "a lost class": lambda saved: saved["classes"].pop(),
    "a setting that was given": lambda saved: saved["settings"].update(epochs=5),
    "swapped columns": lambda saved: saved["node_coding"]["names"].reverse(),
    "swapped categories": lambda saved: saved["node_coding"]["categories"][0][1].reverse(),
    "a lost step": lambda saved: saved["chain"].pop(),
    "swapped domains": lambda saved: saved["chain"][2].reverse(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_that_shows_without_a_checksum_is_refused(damage, tmp_path):
    index = shutil.copytree(FORMAT_1 / "table/model", tmp_path / "model") / "model.json"
    saved = json.loads(index.read_text())
    DAMAGE[damage](saved)
    index.write_text(json.dumps(saved))
    with pytest.raises(InputError, match="corrupt"):
        TOUGDA.load(index.parent)


def test_columns_and_labels_that_are_now_read_otherwise_keep_their_meaning(tmp_path):
    old = shutil.copytree(FORMAT_1 / "edge_columns", tmp_path / "old")
    expected = TOUGDA.load(old / "model").predict_proba(old / "data")

    # The same model and data, had they held Gephi's edge type, vectors and a class NA.
    saved = json.loads((old / "model/model.json").read_text())
    nodes, edges = (pd.read_csv(old / f"data/{name}.csv", dtype=str) for name in ("nodes", "edges"))
    name, levels = category = saved["edge_coding"]["categories"][0]
    category[:] = "type", ["directed", *(f"kind {i}" for i in range(1, len(levels)))]
    edges["type"] = edges.pop(name).map(dict(zip(levels, category[1], strict=True)))
    saved["node_coding"]["notes"] = ["left out as nearly unique text: tags"]
    nodes["tags"] = [str(list(range(row + 1))) for row in range(len(nodes))]
    saved["classes"] = ["AS", "EU", "NA"]
    nodes["label"] = np.resize(saved["classes"], len(nodes))
    (old / "model/model.json").write_text(json.dumps(saved))
    nodes.to_csv(old / "data/nodes.csv", index=False)
    edges.to_csv(old / "data/edges.csv", index=False)

    np.testing.assert_array_equal(TOUGDA.load(old / "model").predict_proba(old / "data"), expected)


def test_one_that_was_given_settings_since_retired_predicts_as_before_and_can_be_refitted(tmp_path):
    index = shutil.copytree(FORMAT_1 / "table/model", tmp_path / "model") / "model.json"
    saved = json.loads(index.read_text())
    for part in "arguments", "settings":
        saved[part] |= dict.fromkeys(RETIRED_SETTINGS, 0.5)
    index.write_text(json.dumps(saved))
    model, data = TOUGDA.load(index.parent), data_of("table")
    expected = np.loadtxt(FORMAT_1 / "table/probabilities.txt")
    np.testing.assert_allclose(model.predict_proba(data), expected, atol=1e-5)
    assert model.set_params(distil_epochs=1).fit(data, data).members_
