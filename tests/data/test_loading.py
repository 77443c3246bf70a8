from pathlib import Path

import pytest

from tests.data.samples import NODES, TU, network, write
from tougda_fast.data import load_domain, load_pair, usual_source
from tougda_fast.errors import InputError


@pytest.mark.parametrize(
    ("target", "source"),
    [
        ("ACMv9", "DBLPv8"),
        ("dblpv7", "ACMv9"),
        ("ACMv9-cdne", "Citationv1"),
        ("M0", "M1"),
        ("ogbg-molbace", "ogbg-molbace:train"),
        ("MUTAG:size:2/3", "MUTAG:size:0/3"),
    ],
)
def test_a_target_has_a_usual_source(target, source):
    assert usual_source(target) == source


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ACMv8", "Did you mean ACMv9"),
        ("", "neither a file"),
        ("empty", "holds no files. Expected"),
        ("g/nodes.csv", "Give its folder"),
        ("data.pt", "Pickled files are never opened"),
        ("half", "has no edges.csv"),
        ("g:size:0/2", "one graph"),
        ("g:size:2/2", "numbered from 0 to 1"),
        ("NCI1:train", "has no part 'train'"),
    ],
)
def test_a_wrong_name_or_path_says_what_is_expected(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(write(tmp_path, {"data.pt": "", "half/nodes.csv": NODES}))
    network(Path("g"))
    Path("empty").mkdir()
    with pytest.raises(InputError, match=message):
        load_domain(name)


def test_a_users_folder_wins_over_a_benchmark_only_if_it_holds_data(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"USA/predictions.csv": ""}))
    monkeypatch.delenv("TOUGDA_DATA", raising=False)
    network(Path("europe"))
    assert load_domain("europe").num_nodes == 4
    with pytest.raises(InputError, match=r"usa-airports\.edgelist is not available"):
        load_domain("USA")


def test_a_source_without_labels_names_the_option(tmp_path):
    folder = network(tmp_path, NODES.replace("label", "class"))
    with pytest.raises(InputError, match=r"has no labels.*label_column="):
        load_pair(folder, folder)


def test_labels_are_comparable_when_only_one_domain_has_words(tmp_path):
    edges = "source,target\n"
    source = network(tmp_path / "s", "id,label\na,1\nb,other\n", edges)
    source, target = load_pair(source, network(tmp_path / "t", "id,label\na,1\nb,2\n", edges))
    assert source.y[0] == target.y[0]
    assert target.notes[-1] == "labels that the source lacks are never predicted: 2"


def test_words_among_the_targets_labels_leave_the_sources_as_they_are(tmp_path):
    edges = "source,target\n"
    source = network(tmp_path / "s", "id,label\na,2\nb,10\n", edges)
    source, target = load_pair(source, network(tmp_path / "t", "id,label\na,2\nb,new\n", edges))
    assert source.y.tolist() == [2, 10]
    assert target.notes[-1] == "labels that the source lacks are never predicted: new"


def test_a_set_on_disk_is_split_by_name(tmp_path):
    source, target = load_pair(None, f"{write(tmp_path, TU)}:size:1/2")
    assert (source.ids.tolist(), target.ids.tolist()) == ([2], [1, 3])
