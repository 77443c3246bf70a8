import csv

import numpy as np
import pandas as pd
import pytest

from tougda_fast.cli.predictions import write_predictions

FORMULAS = ["=1+1", "+A1", "-A1", "-1+A1", "@SUM(A1)", "\t=1", '=HYPERLINK("x","y")']
PLAIN = ["007", "NA", "-1", "-0.5", "a=b", 'say "a, b"', "two\nlines", "猫", "x;=1+1", "<script>"]


def written(tmp_path, text):
    path = tmp_path / "p.csv"
    write_predictions(path, np.array([text]), np.array([text, "z"]), np.array([[0.75, 0.25]]))
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", FORMULAS + PLAIN)
def test_only_a_formula_is_marked_as_text(tmp_path, text):
    cell = f"'{text}" if text in FORMULAS else text
    assert written(tmp_path, text) == [
        ["id", "label", "confidence", f"p_{text}", "p_z"],
        [cell, cell, "0.75", "0.75", "0.25"],
    ]


@pytest.mark.parametrize(("text", "cell"), [("x;=1", "x;=1"), ("=1", "'=1")])
def test_a_cell_that_a_spreadsheet_might_split_is_quoted(tmp_path, text, cell):
    written(tmp_path, text)
    assert f'\n"{cell}","{cell}",' in (tmp_path / "p.csv").read_text()


@pytest.mark.parametrize("ids", [np.array(["@user", "007"], object), np.array([7, 2**60 + 1])])
@pytest.mark.parametrize("classes", [["=a", "b"], [3, 4]])
def test_parquet_keeps_ids_and_labels_exactly(tmp_path, ids, classes):
    probabilities = np.array([[0.75, 0.25], [0.375, 0.625]], np.float32)
    write_predictions(tmp_path / "p.parquet", ids, np.array(classes), probabilities)
    assert pd.read_parquet(tmp_path / "p.parquet").to_dict("list") == {
        "id": ids.tolist(),
        "label": classes,
        "confidence": [0.75, 0.625],
        f"p_{classes[0]}": [0.75, 0.375],
        f"p_{classes[1]}": [0.25, 0.625],
    }


@pytest.mark.parametrize(("name", "read"), [("p.csv", pd.read_csv), ("p.parquet", pd.read_parquet)])
def test_a_sample_without_probabilities_keeps_its_row(tmp_path, name, read):
    probabilities = np.array([[np.nan, np.nan], [0.25, 0.75]])
    write_predictions(tmp_path / name, np.array(["a", "b"]), np.array(["x", "y"]), probabilities)
    table = read(tmp_path / name).set_index("id")
    assert table.loc["a"].isna().all() and table.loc["b"].tolist() == ["y", 0.75, 0.25, 0.75]
