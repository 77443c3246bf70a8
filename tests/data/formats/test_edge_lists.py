import pandas as pd
import pytest

from tests.data.samples import contents, write
from tougda_fast.data import ReadOptions, load_domain
from tougda_fast.errors import InputError

SNAP = "# Directed graph: toy.txt\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n10\t2\n2\t7\n"
BOTH_WAYS = [[0, 0, 1, 2], [1, 2, 0, 0]]


def lone(folder, name, text, **options):
    return load_domain(write(folder, {name: text}) / name, ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("toy.txt", SNAP),
        ("toy.txt.gz", SNAP.replace("\n", "\r\n")),
        ("toy.txt", "10 2\n\n 2   7 \n"),
        ("toy.txt", "10\t2\t\n2\t7\t\n"),
        ("toy.txt", "u v\n10 2\n2 7\n"),
        ("toy.edges", "% sym unweighted\n10,2\n2,7\n"),
        ("toy.edgelist", "10 2 {}\n2 7 {}\n"),
        ("toy.csv", "10,2\n2,7\n"),
        ("edges.csv", "id_1,id_2\n10,2\n2,7\n"),
    ],
)
def test_a_lone_edge_list_is_a_graph_without_features_or_labels(tmp_path, name, text):
    domain = lone(tmp_path, name, text)
    assert (domain.ids.tolist(), domain.edge_index.tolist()) == ([2, 7, 10], BOTH_WAYS)
    assert (domain.y, domain.x.num_columns, domain.edge_attr.num_columns) == (None, 0, 0)


def test_a_parquet_table_of_edges_may_stand_alone(tmp_path):
    pd.DataFrame({"src": [10, 2], "dst": [2, 7]}).to_parquet(tmp_path / "links.parquet")
    assert load_domain(tmp_path / "links.parquet").edge_index.tolist() == BOTH_WAYS


def test_an_edge_list_takes_the_reading_options(tmp_path):
    domain = lone(tmp_path, "g.txt", "zoë 007\n".encode("utf-16"), directed=True, encoding="utf-16")
    assert (domain.ids.tolist(), domain.edge_index.tolist()) == (["zoë", "007"], [[0], [1]])


@pytest.mark.parametrize(
    ("text", "weights", "attributes", "note"),
    [
        ("0 1 2.5\n", [2.5, 2.5], 0, ""),
        ("0 1 {'weight': 2.5, 'kind': 'a'}\n", [2.5, 2.5], 1, ""),
        ("# FromNodeId ToNodeId Sign\n0 1 -1\n", None, 1, "sign"),
        ("0 1 1217567877\n", None, 0, "left out"),
    ],
)
def test_a_third_column_is_a_weight_only_if_it_can_be(tmp_path, text, weights, attributes, note):
    domain = lone(tmp_path, "g.txt", text)
    assert (contents(domain)["weights"], domain.edge_attr.num_columns) == (weights, attributes)
    assert note in " ".join(domain.notes)


@pytest.mark.parametrize("name", ["edges.txt", "toy.txt", "toy.edgelist"])
def test_an_edge_list_may_lie_beside_a_table_of_nodes(tmp_path, name):
    files = {"nodes.csv": "id,label,size\n2,a,1\n7,b,5\n10,a,2\n", name: SNAP, "README.txt": "Hi"}
    found = contents(load_domain(write(tmp_path, files)))
    assert (found["edges"], found["y"]) == (BOTH_WAYS, ["a", "b", "a"])


@pytest.mark.parametrize("header", ["", "node label\n", "# NodeId Department\n"])
def test_a_list_of_labels_may_miss_nodes_and_add_isolated_ones(tmp_path, header):
    write(tmp_path, {"toy.txt": SNAP, "toy-labels.txt": f"{header}10 1\n2 0\n11 9\n"})
    domain = load_domain(tmp_path, ReadOptions(unlabelled=("9",)))
    assert (domain.ids.tolist(), contents(domain)["y"]) == ([2, 7, 10, 11], [0, None, 1, None])


def test_pygdas_folder_needs_no_features(tmp_path):
    write(tmp_path, {"raw/n_edgelist.txt": "0,1\n1,2\n", "raw/n_labels.txt": "0\n1\n0\n1\n"})
    assert load_domain(tmp_path).describe().endswith("4 nodes, 2 edges, 0 features, 2 classes")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"g.edgelist": "0 1\n2\n"}, "g.edgelist, row 2: target .* needs a value"),
        ({"g.edgelist": "0 1\n2 3 4\n"}, "g.edgelist cannot be read .*line 2"),
        ({"g.edgelist": "# nothing\n"}, "g.edgelist"),
        ({"g.edgelist": "0 2\n", "labels.txt": "a\nb\n"}, "row 1: target '2' is not an id"),
        ({"g.edgelist": "0 1\n", "labels.txt": "0 a\n0 b\n"}, "row 2: id '0' is repeated"),
        ({"g.edgelist": "0 1\n", "labels.csv": "id,label,name\n0,1,a\n"}, "Call it nodes.csv"),
        ({"edges.csv": "source,target\n0,1\n", "node.csv": "id\n0\n1\n"}, "has no nodes.csv"),
    ],
)
def test_a_faulty_folder_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_domain(write(tmp_path, files))


def test_a_table_of_labels_is_read_by_its_header(tmp_path):
    write(tmp_path, {"edges.csv": "from,to\n10,2\n2,7\n", "labels.csv": 'Topic,ID\n"a, b",7\n'})
    assert contents(load_domain(tmp_path))["y"] == [None, "a, b", None]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "# exported\nname,value\na,1\n"),
        ("t.txt", "smiles label\nCC 1\n"),
        ("t.txt", "CCO ethanol\nC methane\nc1ccccc1 benzene\n[Na+].[Cl-] salt\n"),
    ],
)
def test_a_table_with_another_header_is_not_taken_for_edges(tmp_path, name, text):
    with pytest.raises(InputError, match="has no header row"):
        lone(tmp_path, name, text)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1 2\n2 007\n", ["1", "2", "007"]),
        ("1 2\n2 3\n3 a\n", ["1", "2", "3", "a"]),
        ("CO1 CO2\nCO2 NO1\n", ["CO1", "CO2", "NO1"]),
        ("CCO CC=O\n", ["CCO", "CC=O"]),
    ],
)
def test_ids_that_are_nearly_numbers_or_molecules_stay_as_written(tmp_path, text, ids):
    assert lone(tmp_path, "g.txt", text).ids.tolist() == ids
