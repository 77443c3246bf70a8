import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import torch

from tests.cli.commands import QUICK_FLAGS, outcome, predictions
from tests.fixtures.pairs import QUICK, discrete_set, write_pair, write_tables
from tougda_fast import TOUGDA
from tougda_fast.cli import train as train_command
from tougda_fast.data.generated import generated_pair


def test_a_run_keeps_predictions_under_the_users_ids_and_labels(train, tmp_path):
    ids = ["NA", "007", "größe", *map(str, range(42))]
    source, target = write_pair("table", tmp_path, ids=ids)
    result = json.loads(train("--out", "run", "--json").out)
    kept = predictions("run/predictions.csv")
    assert list(kept) == ["id", "label", "confidence", "p_cat", "p_dog", "p_eel"]
    assert list(kept.id) == ids
    model = TOUGDA(**QUICK).fit(source, target)
    assert list(kept.label) == list(model.predict(target))
    np.testing.assert_allclose(kept.iloc[:, 3:], model.predict_proba(target), rtol=1e-5)
    assert kept.confidence.equals(kept.iloc[:, 3:].max(axis=1))
    assert result == json.loads(Path("run/metrics.json").read_text())
    assert result["accuracy"] == np.mean(kept.label == predictions(target / "nodes.csv").label)
    names = {path.name for path in Path("run").glob("[!.]*")}
    assert names == {"predictions.csv", "metrics.json", "model", "report.html", "run.json"}


def test_the_summary_says_how_each_column_was_treated(train, tables):
    for folder in tables:
        nodes = predictions(folder / "nodes.csv")
        nodes.assign(name=folder.name + nodes.id).to_csv(folder / "nodes.csv", index=False)
    said = train().err
    assert "45 nodes" in said and "mass" in said and "colour" in said
    assert said.count("left out as nearly unique text: name") == 1


def test_the_batching_is_said_once_for_all_the_fits_of_a_command(train, tables):
    assert train("--runs", 2, "--out", "run").err.count("Full batch") == 1


def test_json_is_one_object_whatever_a_library_prints(tougda, monkeypatch):
    monkeypatch.setattr(train_command, "generated_pair", lambda: print("hi") or generated_pair(60))
    result = json.loads(tougda("train", "--json", *QUICK_FLAGS).out)
    assert result.keys() >= {"source", "target", "method", "recipe", "backend", "fit_seconds"}
    assert 0 <= result["accuracy"] <= 1 and 0 <= result["macro_f1"] <= 1


def test_the_targets_labels_change_the_scores_and_no_prediction(train, tables):
    train("--out", "with")
    nodes = predictions("target/nodes.csv")
    nodes.drop(columns="label").to_csv("target/nodes.csv", index=False)
    result = json.loads(train("--out", "without", "--json").out)
    assert result["accuracy"] is None and result["macro_f1"] is None
    assert outcome("with")["predictions.csv"] == outcome("without")["predictions.csv"]


def test_several_runs_report_their_mean_and_keep_the_first_seed(train, tables):
    several = train("--seed", 5, "--runs", 3, "--out", "several", "--json")
    train("--seed", 5, "--out", "one")
    result = json.loads(several.out)
    assert [run["seed"] for run in result["runs"]] == [5, 6, 7]
    assert result["macro_f1"] == pytest.approx(np.mean([run["macro_f1"] for run in result["runs"]]))
    assert result["kept_seed"] == 5 and "from seed 5" in several.err
    assert outcome("several")["predictions.csv"] == outcome("one")["predictions.csv"]


def test_one_graph_gives_the_same_predictions_in_every_format(train, tmp_path):
    from torch_geometric.data import Data

    random, graphs = np.random.default_rng(0), []
    for name in ("source", "target"):
        y, x = np.arange(40) % 3, random.integers(-99, 99, (40, 12)) / 8
        upper = np.triu(random.random((40, 40)) < 0.1, 1)
        once, both = np.argwhere(upper).T, np.argwhere(upper | upper.T).T
        nodes = {"id": range(40), "label": y, **{f"f{k}": column for k, column in enumerate(x.T)}}
        write_tables(tmp_path / name, nodes=nodes, edges={"source": once[1], "target": once[0]})
        np.savez(name, edge_index=both, x=x, y=y)
        network = sp.csc_array((upper | upper.T) * 1.0)
        scipy.io.savemat(f"{name}.mat", {"network": network, "attrb": x, "group": np.eye(3)[y]})
        shuffled = torch.tensor(random.permutation(both, axis=1))
        graphs.append(Data(torch.tensor(x).float(), shuffled, y=torch.tensor(y)))
    files = set()
    for suffix in ("", ".npz", ".mat"):
        train("--out", f"run{suffix}", source=f"source{suffix}", target=f"target{suffix}")
        files.add(outcome(f"run{suffix}")["predictions.csv"])
    assert len(files) == 1
    from_pyg = TOUGDA(**QUICK).fit(*graphs).predict_proba(graphs[1])
    np.testing.assert_allclose(predictions("run/predictions.csv").iloc[:, 3:], from_pyg, rtol=1e-5)


def test_reordering_columns_changes_nothing(train, tmp_path):
    source, target = write_pair("edge_columns", tmp_path)
    for folder in (source, target):
        nodes = pd.read_csv(folder / "nodes.csv")
        nodes.assign(g=nodes.f**2, h=np.resize([*"ab"], 45)).to_csv(
            folder / "nodes.csv", index=False
        )
    train("--out", "before")
    for path in (source / "edges.csv", target / "nodes.csv"):
        pd.read_csv(path, dtype=str).iloc[:, ::-1].to_csv(path, index=False)
    train("--out", "after")
    assert outcome("before")["predictions.csv"] == outcome("after")["predictions.csv"]


def test_accuracy_is_also_given_without_the_graphs_that_both_domains_hold(train, tmp_path):
    source, target = discrete_set(tmp_path / "source", 0), discrete_set(tmp_path / "target", 1)
    for name in ("nodes.csv", "edges.csv"):  # the first five graphs become the source's
        parts = pd.read_csv(source / name)[:30], pd.read_csv(target / name)[30:]
        pd.concat(parts).to_csv(target / name, index=False)
    result = json.loads(train("--out", "run", "--json").out)
    right = predictions("run/predictions.csv").label == predictions(target / "graphs.csv").label
    assert result["overlap"] == 5
    assert result["accuracy_without_overlap"] == right[5:].mean()
    assert "Accuracy without overlap" in Path("run/report.html").read_text()


def appended(path, line):
    return lambda: Path(path).write_text(Path(path).read_text() + line + "\n")


def changed(path, change):
    return lambda: change(predictions(path)).to_csv(path, index=False)


def with_weights(edges):
    return edges.assign(weight=np.where(edges.index == 1, -2, 1))


def only_an_archive(**arrays):
    def write():
        shutil.rmtree("target")
        np.savez_compressed("target.npz", edge_index=[[0], [1]], **arrays)

    return write


MISTAKES = {
    "unknown id": (appended("target/edges.csv", "000,nobody"), "edges.csv, line 137", "nobody"),
    "repeated id": (appended("source/nodes.csv", "003,cat,1,1,red"), "nodes.csv, line 47", "003"),
    "other features": (changed("target/nodes.csv", lambda t: t.drop(columns="mass")), "mass"),
    "one class": (changed("source/nodes.csv", lambda t: t.assign(label="cat")), "one class"),
    "continuous label": (
        changed("source/nodes.csv", lambda t: t.assign(label=t.index / 7)),
        "continuous",
    ),
    "empty file": (lambda: Path("source/edges.csv").write_text(""), "edges.csv is empty"),
    "infinity": (appended("target/nodes.csv", "x,cat,inf,1,red"), "nodes.csv, line 47", "inf"),
    "negative weight": (changed("target/edges.csv", with_weights), "edges.csv, line 3", "negative"),
    "absurd node count": (only_an_archive(num_nodes=10**12), "more than the limit"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_the_files_is_one_message(train, tables, mistake):
    make, *words = MISTAKES[mistake]
    make()
    message = train("--out", "run", target=next(Path().glob("target*")), fails=True).message
    assert all(word in message for word in words), message


def test_an_archive_that_claims_to_expand_hugely_is_one_message(train, tables):
    archive = Path(shutil.make_archive("target", "zip", "target"))
    content = bytearray(archive.read_bytes())
    size = content.rindex(b"PK\x01\x02") + 24  # of the last member, in the directory
    content[size : size + 4] = (2**31).to_bytes(4, "little")
    archive.write_bytes(content)
    assert "past the limit" in train(target=archive, fails=True).message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--runs", 0], "--runs must be"),
        (["--resume"], "add --out"),
        (["--dataset", "ACMv9"], "both name the target"),
        (["--dropout", 2], "--dropout must be"),
        (["--recipe", "paper", "--lr", 1e30], "loss became"),
    ],
)
def test_a_mistake_in_the_flags_is_one_message(train, tables, flags, words):
    assert words in train(*flags, fails=True).message


def test_the_reports_notes_name_flags(train, tables):
    for folder in tables:
        nodes = predictions(folder / "nodes.csv")
        nodes["seen"] = [f"2020-{1 + k % 12:02}-{1 + k % 28:02}" for k in range(len(nodes))]
        nodes.to_csv(folder / "nodes.csv", index=False)
    train("--out", "run")
    page = Path("run/report.html").read_text()
    assert "pass --categorical" in page and "categorical=" not in page
