import subprocess
import sys

import numpy as np
import pytest

from tests.data.samples import write
from tougda_fast.data import Domain, load_domain, load_pair, official_score
from tougda_fast.errors import InputError

ARXIV = {
    "edge": "1,0\n3,2\n4,3\n4,0\n",
    "node-feat": "0.5\n1.5\n2.5\n3.5\n4.5\n",
    "node-label": "3\n5\n3\n5\n3\n",
    "node_year": "2015\n2017\n2018\n2019\n2020\n",
}
MOLECULES = {
    "raw/num-node-list": "2\n1\n2\n2\n",
    "raw/num-edge-list": "1\n0\n1\n1\n",
    "raw/edge": "0,1\n1,0\n0,1\n",
    "raw/edge-feat": "0\n1\n0\n",
    "raw/node-feat": "5\n5\n7\n5\n7\n5\n5\n",
    "raw/graph-label": "0\n1\n1\n0\n",
    "split/scaffold/train": "0\n1\n",
    "split/scaffold/valid": "",
    "split/scaffold/test": "3\n2\n",
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    files = {f"ogbn_arxiv/raw/{name}": text for name, text in ARXIV.items()}
    files |= {f"ogbg_molhiv/{name}": text for name, text in MOLECULES.items()}
    monkeypatch.setenv("TOUGDA_DATA", str(tmp_path))
    return write(tmp_path / "ogb", {f"{name}.csv.gz": text for name, text in files.items()})


@pytest.mark.parametrize(
    ("part", "papers"), [("train", [0, 1]), ("2018", [2]), ("2017-2019", [1, 2, 3]), ("2020-", [4])]
)
def test_arxiv_is_split_by_year(root, part, papers):
    assert load_domain(f"ogbn-arxiv:{part}").ids.tolist() == papers


def test_arxiv_is_scored_by_accuracy_on_its_latest_years(root):
    _, target = load_pair(None, "ogbn-arxiv")
    assert (target.ids.tolist(), target.edge_index.tolist()) == ([3, 4], [[0, 1], [1, 0]])
    assert official_score(target, [[0.1, 0.9], [0.2, 0.8]], [3, 5]) == {"acc": 0.5}


def test_molecules_follow_the_scaffold_split_and_are_scored_by_roc_auc(root):
    before = sorted(root.rglob("*"))
    source, target = load_pair(None, "ogbg-molhiv")
    assert (source.ptr.tolist(), target.ids.tolist()) == ([0, 2, 3], [3, 2])
    assert target.edge_index.tolist() == [[0, 1, 2, 3], [1, 0, 3, 2]]
    probabilities = np.array([[0.9, 0.1], [0.6, 0.4]])
    assert official_score(target, probabilities, [0, 1]) == {"rocauc": 1}
    assert official_score(target, probabilities, [1, 0]) == {"rocauc": 0}
    assert sorted(root.rglob("*")) == before


@pytest.mark.parametrize(("name", "classes"), [("ogbn-arxiv", [3, 5]), ("ogbg-molhiv", [0, 1])])
def test_a_renamed_domain_keeps_its_official_score(root, name, classes):
    (_, target), probabilities = load_pair(None, name), np.array([[0.9, 0.1], [0.6, 0.4]])
    before = official_score(target, probabilities, classes)
    assert before and official_score(target.renamed("mine"), probabilities, classes) == before


def test_other_data_has_no_official_score():
    assert official_score(Domain([], y=[0, 1]), np.eye(2), [0, 1]) == {}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ogbn-arxiv:1990", "no papers in 1990"),
        ("ogbn-arxiv:recent", "takes train, valid, test or years"),
        ("ogbg-molhiv:2019", "has the parts"),
        ("ogbg-molhiv", r"edge\.csv\.gz, line 2: \[2, 0\] is out of range"),
    ],
)
def test_a_wrong_part_or_a_damaged_file_is_refused(root, name, message):
    write(root, {"ogbg_molhiv/raw/edge.csv.gz": "0,1\n2,0\n0,1\n"})
    with pytest.raises(InputError, match=message):
        load_domain(name)


def test_importing_ogb_does_not_start_its_version_check():
    code = (
        "import sys, types; sys.modules['outdated'] = types.SimpleNamespace(check_outdated=print);"
        "from tougda_fast.data.formats.ogb import import_ogb;"
        "assert import_ogb('version').check_outdated is None and sys.modules['outdated']"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
