import csv
import io

import pytest

from tests.study.records import record
from tougda_fast.reports.page import Table
from tougda_fast.study import formats
from tougda_fast.study.tables import Results


def test_pairs_are_averaged_within_a_seed_and_a_seed_that_lacks_one_is_left_out():
    runs = [(0, "ab", 0.5), (0, "ba", 0.7), (1, "ab", 0.7), (1, "ba", 0.7), (2, "ab", 0.3)]
    results = Results([record(*pair, seed, value) for seed, pair, value in runs], "ab")
    accuracy, oracle = results.tables()["methods"]
    assert dict(zip(accuracy.header, *accuracy.rows, strict=True)) == {
        "Method": "gcn",
        "a → b": "50.0 ± 20.0",
        "b → a": "70.0 ± 0.0",
        "Mean": "65.0 ± 7.1",
        "Oracle mean": "75.0 ± 7.1",
        "Fit (s)": "2.0",
        "Seeds": "2 to 3",
    }
    assert oracle.title.startswith("Oracle") and oracle.rows[0][1] == "60.0 ± 20.0"


def test_a_method_that_lacks_a_pair_has_no_mean():
    runs = [record("a", "b", 0, 0.9, "mine"), record("a", "b", 0, 0.5), record("b", "a", 0, 0.5)]
    assert Results(runs, "ab").tables()["methods"][0].rows[1][:4] == ["mine", "90.0", "-", "-"]


def test_the_csv_holds_numbers_and_no_formula():
    runs = [
        record("=cmd()", 'a,"b"', seed, value, "@mine") for seed, value in enumerate([0.2, 0.4])
    ]
    text = formats.csv(*Results(runs, ["=cmd()", 'a,"b"']).flat())
    (line,) = csv.DictReader(io.StringIO(text))
    assert [line[name] for name in ("label", "source", "target")] == ["'@mine", "'=cmd()", 'a,"b"']
    assert float(line["accuracy"]) == pytest.approx(0.3)
    assert float(line["accuracy_std"]) == pytest.approx(0.02**0.5, abs=1e-6)


@pytest.mark.parametrize(
    ("write", "name", "line"),
    [
        (formats.markdown, "a|<b>\n[c](d)_", r"| a\|\<b\> \[c\](d)\_ | 1 ± 2 |"),
        (
            formats.latex,
            "[\\x{y}\n\n5% & $_",
            r"{[}\textbackslash{}x\{y\} 5\% \& \$\_ & 1 $\pm$ 2 \\",
        ),
    ],
    ids=["markdown", "latex"],
)
def test_a_name_stays_text(write, name, line):
    text = write(Table(name, name, [name, "Mean"], [[name, "1 ± 2"]]))
    assert line in text.splitlines() and name.splitlines()[0] not in text


def test_an_analysis_compares_its_rows_on_the_same_seeds():
    runs = [record("a", "b", 0, 0.5), record("a", "b", 1, 0.9)]
    runs.append(record("a", "b", 0, 0.6) | {"analysis": "ablations", "variation": "without"})
    (table,) = Results(runs, "ab").tables()["ablations"]
    assert [row[:2] for row in table.rows] == [["complete", "50.0"], ["without", "60.0"]]


def test_a_table_that_is_wider_than_a_page_is_split_and_keeps_every_column():
    header = ["Method", *(f"M{k} → M{k + 1}" for k in range(12))]
    text = formats.latex(Table("T", "", header, [["gcn", *(f"{k}0.0 ± 1.0" for k in range(12))]]))
    rows = [line for line in text.splitlines() if line.startswith("gcn")]
    assert [row.count("&") for row in rows] == [6, 6] and "T, continued." in text
