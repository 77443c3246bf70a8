import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.commands import predictions
from tests.fixtures.pairs import QUICK
from tougda_fast import TOUGDA

PREDICT = "predict", "model", "target", "--out", "p.csv"


@pytest.fixture
def model(tables, tmp_path):
    TOUGDA(**QUICK).fit(*tables).save(tmp_path / "model")


def test_new_data_is_read_as_the_training_data_was(tougda, train, tables):
    for folder in tables:
        nodes = predictions(folder / "nodes.csv").rename(columns={"id": "key", "label": "pet"})
        nodes.to_csv(folder / "nodes.csv", index=False)
    trained = train(
        "--id-column", "key", "--label-column", "pet", "--directed", "--out", "run", "--json"
    )
    command = "predict", "run/model", "target", "--out", "p.csv"
    result = json.loads(tougda(*command, "--json").out)
    assert Path("p.csv").read_bytes() == Path("run/predictions.csv").read_bytes()
    assert result["accuracy"] == json.loads(trained.out)["accuracy"]

    nodes = nodes.rename(columns={"key": "account"}).drop(columns="pet")
    nodes.iloc[:, ::-1].to_csv("target/nodes.csv", index=False)
    tougda(*command, "--id-column", "account")
    assert Path("p.csv").read_bytes() == Path("run/predictions.csv").read_bytes()


@pytest.mark.parametrize("flags", [[], ["--domain", "source"]], ids=str)
def test_the_targets_statistics_are_used_unless_the_sources_are_asked_for(tougda, model, flags):
    tougda("predict", "model", "source", "--out", "p.csv", *flags)
    loaded, written = TOUGDA.load("model"), predictions("p.csv").iloc[:, 3:]
    for domain, wanted in ("target", not flags), ("source", bool(flags)):
        probabilities = loaded.predict_proba("source", domain=domain)
        assert np.allclose(written, probabilities, atol=1e-5) == wanted


def test_one_molecule_alone_gets_the_probabilities_that_it_gets_among_others(tougda, train):
    pytest.importorskip("rdkit")
    for name, lengths in (("source", range(1, 7)), ("target", range(5, 10))):
        rows = [
            ("C" * n + end, label) for n in lengths for end, label in (("O", "ol"), ("N", "amine"))
        ]
        pd.DataFrame(rows, columns=["smiles", "label"]).to_csv(f"{name}.csv", index=False)
    flags = "--epochs=60", "--width=32", "--dropout=0", "--lr=0.01", "--student-lr=0.01"
    train(*flags, "--out", "run", source="source.csv", target="target.csv")
    Path("one.csv").write_text("id,smiles\nmine,CCCCCCN\n")
    tougda("predict", "run/model", "one.csv", "--out", "p.csv")
    alone, among = predictions("p.csv"), predictions("run/predictions.csv")[3:4]
    assert alone[["id", "label"]].values.tolist() == [["mine", "amine"]]
    np.testing.assert_allclose(alone.iloc[:, 2:], among.iloc[:, 2:], rtol=1e-4)


@pytest.mark.slow
@pytest.mark.realdata
def test_a_model_predicts_a_third_domain_that_it_never_saw(tougda):
    tougda("train", "--source", "Citationv1", "--target", "DBLPv7", "--out", "run")
    result = json.loads(
        tougda("predict", "run/model", "ACMv9-cdne", "--out", "p.csv", "--json").out
    )
    assert result["accuracy"] > 0.65  # the largest class is under a third


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [('"format_version": 2', '"format_version": 3', "newer"), ('"classes"', "", "corrupt")],
)
def test_a_model_that_cannot_be_opened_is_one_message(tougda, model, old, new, words):
    index = Path("model/model.json")
    index.write_text(index.read_text().replace(old, new))
    assert words in tougda(*PREDICT, fails=True).message


def test_a_missing_column_is_named(tougda, model):
    predictions("target/nodes.csv").drop(columns="age").to_csv("target/nodes.csv", index=False)
    assert "age" in tougda(*PREDICT, fails=True).message
    assert not Path("p.csv").exists()


@pytest.mark.parametrize("out", ["target/nodes.csv", "target"])
def test_only_earlier_predictions_are_replaced(tougda, model, out):
    assert "was not written by tougda" in tougda(*PREDICT[:-1], out, fails=True).message


def test_the_users_file_is_refused_before_anything_is_read(tougda, tables):
    command = "predict", "no-model", "no-data", "--out", "target/nodes.csv"
    assert "was not written by tougda" in tougda(*command, fails=True).message


def test_predictions_are_replaced_until_the_user_changes_them(tougda, model):
    tougda(*PREDICT)
    tougda("predict", "model", "source", "--out", "p.csv")
    predictions("p.csv").assign(checked="yes").to_csv("p.csv", index=False)
    assert "another --out" in tougda(*PREDICT, fails=True).message
    assert "checked" in predictions("p.csv")


def test_saving_a_model_removes_only_the_weights_that_it_replaces(tougda, model, tables):
    (replaced,) = Path("model").glob("weights-*")
    (backup := Path("model/weights-0123456789abcdef.safetensors")).write_text("kept by the user")
    TOUGDA(seed=1, **QUICK).fit(*tables).save("model")
    assert backup.exists() and not replaced.exists()


def test_bad_molecules_change_nothing_for_the_others_and_get_no_label(train):
    pytest.importorskip("rdkit")
    good = [f"{end}{n},{'C' * n}{end},{end}\n" for n in range(1, 7) for end in "ON"]
    Path("clean.csv").write_text("".join(["id,smiles,label\n", *good]))
    Path("mixed.csv").write_text("".join(["id,smiles,label\n", "a,C1,O\n", *good, "b,,S\n"]))
    clean, mixed = (
        json.loads(train("--out", name, "--json", source=f"{name}.csv", target=f"{name}.csv").out)
        for name in ("clean", "mixed")
    )
    for score in ("accuracy", "roc_auc", "source_only_agreement", "overlap"):
        assert mixed[score] == clean[score]
    header, *rows = Path("clean/predictions.csv").read_text().splitlines()
    assert Path("mixed/predictions.csv").read_text().split() == [header, "a,,,,", *rows, "b,,,,"]

    model = TOUGDA.load("mixed/model")
    assert model.predict("mixed.csv").tolist() == [None, *model.predict("clean.csv"), None]
    assert np.isnan(model.predict_proba("mixed.csv")[[0, -1]]).all()


def test_a_misspelt_column_stops_a_prediction(tougda, model):
    message = tougda(*PREDICT, "--label-column", "lable", fails=True).message
    assert "--label-column names 'lable'" in message
    assert not Path("p.csv").exists()


def test_the_word_none_may_mark_unlabelled_rows(tougda, model):
    nodes = predictions("target/nodes.csv")
    nodes.assign(label="None").to_csv("target/nodes.csv", index=False)
    result = json.loads(tougda(*PREDICT, "--json", "--unlabelled", "None").out)
    assert result["accuracy"] is None
    nodes.assign(label=["None", *nodes.label[1:]]).to_csv("target/nodes.csv", index=False)
    assert "label None means unlabelled (1 sample)" in tougda(*PREDICT, "--unlabelled", "None").err
