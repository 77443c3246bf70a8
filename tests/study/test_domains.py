import os
import sys

import pytest

from tests.fixtures.pairs import write_pair
from tests.samples import rings_and_paths
from tougda_fast import InputError
from tougda_fast.data import ReadOptions, load_pair
from tougda_fast.study.domains import find_target, load_domains


def test_every_domain_gets_a_name_of_its_own(tmp_path):
    first, second = write_pair("table", tmp_path / "a"), write_pair("table", tmp_path / "b")
    assert list(load_domains(first, ReadOptions())) == ["source", "target"]
    alike = [first[0], second[0], first[1]]
    assert list(load_domains(alike, ReadOptions())) == ["a/source", "b/source", "a/target"]
    unnamed = [rings_and_paths(9, seed) for seed in (0, 1)]
    assert list(load_domains(unnamed, ReadOptions())) == ["graph #1", "graph #2"]


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("given", "nodes"),
    [("citation", 7410), ("cdne", 9360), (["DBLPv7", "Citationv1", "ACMv9"], 9360)],
)
def test_a_name_means_the_benchmark_of_its_suite(given, nodes):
    assert load_domains(given, ReadOptions())["ACMv9"].num_nodes == nodes


def write_folder(folder, labels):
    folder.mkdir(parents=True)
    (folder / "edges.csv").write_text("source,target\n0,1\n1,2\n")
    rows = "".join(f"{k},{label},{k % 3}\n" for k, label in enumerate(labels * 3))
    (folder / "nodes.csv").write_text("id,label,size\n" + rows)
    return str(folder)


def test_a_targets_text_label_leaves_the_sources_classes_as_they_are(tmp_path):
    paths = write_folder(tmp_path / "s", [1, 2, 10]), write_folder(tmp_path / "t", [1, 2, "other"])
    source, target = load_pair(*paths)
    assert source.y[:3].tolist() == [1, 2, 10] and "other" in target.notes[-1]
    assert "1" not in target.notes[-1]


def test_folders_have_the_same_short_names_however_they_are_reached(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    near = ["2023/data", "2024/data"]
    far = [write_folder(tmp_path / name, [1, 2]) for name in near]
    assert list(load_domains(far, ReadOptions())) == list(load_domains(near, ReadOptions())) == near
    assert find_target(far[1] + "/", near) == near[1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_name_that_is_not_utf8_gives_a_name_that_can_be_written(tmp_path):
    path = write_folder(tmp_path / os.fsdecode(b"caf\xe9"), [1, 2])
    assert load_pair(path, path)[0].name.encode().endswith(b"caf?")


def test_names_that_the_user_chose_are_not_taken_for_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("2020/eu")
    given = {"2020/eu": rings_and_paths(9), 2021: rings_and_paths(9, 1)}
    names = list(load_domains(given, ReadOptions()))
    assert names == ["2020/eu", "2021"] and find_target(2021, names) == "2021"
    with pytest.raises(InputError, match="`targets=` must be one of"):
        find_target("typo/2021", names)


def test_classes_match_in_any_letter_case_and_domains_with_none_in_common_are_refused(tmp_path):
    labels = {"lower": ["cat", "dog"], "upper": ["Cat", "DOG"], "other": ["eel", "fox"]}
    lower, upper, other = (write_folder(tmp_path / name, labels[name]) for name in labels)
    assert "lacks" not in " ".join(load_domains([lower, upper], ReadOptions())["upper"].notes)
    with pytest.raises(InputError, match="lower and other have no class in common: cat, dog"):
        load_domains([lower, other], ReadOptions())
