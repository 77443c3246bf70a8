import zipfile

import pytest

from tests.data.samples import TU, contents, write
from tougda_fast.data import load_domain
from tougda_fast.errors import InputError


def test_isolated_nodes_count_and_minus_one_is_a_class(tmp_path):
    read = contents(load_domain(write(tmp_path, TU)))
    assert (read["ptr"], read["y"]) == ([0, 3, 4, 7], [1, -1, 0])
    assert read["edges"] == [[0, 1, 1, 2, 4, 5], [1, 0, 2, 1, 5, 4]]
    assert [row.index(1) for row in read["x"]] == [0, 1, 0, 2, 0, 1, 1]
    assert [row.index(1) for row in read["edge_attr"]] == [0, 0, 1, 1, 0, 0]


def test_a_zip_with_double_slashes_maps_its_classes_through_the_readme(tmp_path):
    legend = (
        "Class labels were converted to integer values using this map:\n\t-1\tA\n\t0\tZ\n\t1\tK"
    )
    with zipfile.ZipFile(tmp_path / "T.zip", "w") as archive:
        for name, text in {**TU, "T_label_readme.txt": legend}.items():
            archive.writestr(f"T//{name}", text)
    assert load_domain(tmp_path / "T.zip").y.tolist() == ["K", "A", "Z"]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("T_A.txt", "1, 2\n2, 1\n2,", "T_A.txt, line 3: expected 2 whole numbers"),
        ("T_A.txt", "1, 2\n2, 1\n2, 3\n", "T_A.txt, line 3: this edge has no reverse"),
        ("T_A.txt", "1, 2\n2, 1\n", "T_edge_labels.txt has 6 rows, but there are 2 edges in T_A"),
        ("T_A.txt", "1, 2\n\n0, 1\n", r"T_A.txt, line 3: \[0, 1\] is out of range"),
        ("T_A.txt", "3, 4\n", "T_A.txt, line 1: .* joins two graphs"),
        ("T_graph_indicator.txt", "1\n1\n1\n2\n", "out of range, since the nodes of T_graph_ind"),
        ("T_graph_indicator.txt", "1\n2\n1\n", "indicator.txt, line 3: graph 1 is out of order"),
        (
            "T_graph_indicator.txt",
            "1\n9999999999999\n",
            "has 3 rows, but there are 9,999,999,999,999",
        ),
        ("T_graph_indicator.txt", "", "T_graph_indicator.txt is empty"),
        ("T_graph_labels.txt", "1\n0\n", "T_graph_labels.txt has 2 rows, but there are 3 graphs"),
        ("T_node_labels.txt", "0\n", "T_node_labels.txt has 1 rows, but there are 7 nodes"),
        ("T_node_attributes.txt", "1.5\ninf\n", "attributes.txt, line 2: expected 1 finite number"),
        ("T_graph_labels.txt", "0\n" * 7, "gives nodes to only 3 of 7 graphs"),
        ("T_node_labels.txt", "0, 0\n0, 0, 4, 1\n", "T_node_labels.txt holds temporal labels"),
        ("U_A.txt", "", "Keep one data set"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(tmp_path, file, text, message):
    with pytest.raises(InputError, match=message):
        load_domain(write(tmp_path, {**TU, file: text}))


def test_an_edge_list_cut_between_graphs_is_noticed(tmp_path):
    files = {
        "T_graph_indicator.txt": "".join(f"{graph}\n" * 2 for graph in range(1, 61)),
        "T_A.txt": "".join(f"{node}, {node + 1}\n{node + 1}, {node}\n" for node in range(1, 60, 2)),
    }
    with pytest.raises(InputError, match=r"T_A\.txt has no edge for the last 30 graphs"):
        load_domain(write(tmp_path, files))


def test_graphs_without_nodes_keep_their_place_and_shift_no_label(tmp_path):
    files = {
        "T_graph_indicator.txt": "1\n1\n1\n3\n4\n4\n4\n",
        "T_graph_labels.txt": "5\n6\n7\n8\n9\n",
    }
    domain = load_domain(write(tmp_path, TU | files))
    assert contents(domain)["y"] == [5, None, 7, 8, None]
    assert "left out 2 graphs with no nodes: 2, 5" in domain.notes
    assert domain.without_empty_graphs().ids.tolist() == [1, 3, 4]
