import pandas as pd
import pytest

from tests.data.samples import WAYS, contents, network, through
from tougda_fast import TOUGDA
from tougda_fast.data import Domain, ReadOptions, load_pair
from tougda_fast.errors import InputError


@pytest.fixture(params=[*WAYS, "list"])
def read(request, tmp_path):
    def labels(cells, **options):
        if request.param == "list":
            return contents(Domain([], y=cells, reading=ReadOptions(**options)))["y"]
        domain = through(request.param, tmp_path, {"label": cells}, ReadOptions(**options))
        return contents(domain)["y"]

    return labels


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([0, 1, -1], [0, 1, None]),
        ([1, -1, 1], [1, -1, 1]),
        ([2.0, -1.0, 0.0], [2, None, 0]),
        (["0", "NA", "1", "?", " Unknown", "-1"], [0, None, 1, None, None, None]),
        (["1", "-1", "unknown"], [1, -1, None]),
        (["?", "unknown"], [None, None]),
        (["0", "missing", "1", "N.A.", ".", "--"], [0, None, 1, None, None, None]),
        ([0, -999, 1], [0, None, 1]),
        ([-100, 100], [-100, 100]),
        ([-100, -50, 0], [-100, -50, 0]),
        ([-1, -1], [None, None]),
        (["INF", "CARD"], ["INF", "CARD"]),
    ],
)
def test_among_numbered_classes_marks_mean_unlabelled(read, cells, expected):
    assert read(cells) == expected


@pytest.mark.parametrize("mark", ["NA", "unknown", "-1"])
def test_a_mark_among_text_classes_must_be_settled(read, mark):
    cells = ["EU", mark, "AS"]
    with pytest.raises(InputError, match=f"'{mark}' may be a class.*`unlabelled=`"):
        read(cells)
    assert read(cells, unlabelled=[mark.lower()]) == ["EU", None, "AS"]
    assert read(cells, unlabelled=[]) == read(cells, unlabelled=[""]) == cells


@pytest.mark.parametrize("blank", [None, float("nan"), pd.NA, ""])
def test_a_blank_among_text_classes_means_unlabelled(read, blank):
    assert read(["a", blank, "b"]) == ["a", None, "b"]


def test_named_marks_replace_the_usual_ones(read):
    assert read([0, -1, 99], unlabelled=[99]) == [0, -1, None]


def test_a_few_labels_may_cover_many_classes(read):
    cells = [f"class {i}" for i in range(25)]
    assert read(cells + [None] * 200)[:25] == read(cells + cells[:15])[:25] == cells


@pytest.mark.parametrize("way", WAYS)
def test_display_names_are_refused_as_labels_until_they_are_ignored(tmp_path, way):
    columns = {"Label": [f"station {i}" for i in range(12)]}
    with pytest.raises(InputError, match=r"look like names.*`ignore=`"):
        through(way, tmp_path, columns)
    domain = through(way, tmp_path, columns, ReadOptions(ignore=("label",)))
    assert (domain.y, domain.x.num_columns) == (None, 0)


@pytest.mark.parametrize("pattern", ["station {}", "{}.5"])
def test_labels_that_are_not_classes_stop_a_source_but_not_a_target(tmp_path, pattern):
    def graph(name, labels):
        rows = "".join(f"{i},{label},{i % 3}\n" for i, label in enumerate(labels))
        return network(tmp_path / name, "id,Label,f\n" + rows, "source,target\n0,1\n")

    classes, names = graph("s", "ab" * 6), graph("t", map(pattern.format, range(12)))
    _, target = load_pair(classes, names)
    assert (target.y, target.x.num_columns) == (None, 1) and "not classes" in target.notes[-1]
    assert len(TOUGDA(method="gcn", epochs=1).fit(classes, names).predict(names)) == 12
    with pytest.raises(InputError, match="the labels look"):
        load_pair(names, classes)
