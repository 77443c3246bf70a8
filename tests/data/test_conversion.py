import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import torch

from tests.data.samples import coded, contents, network, write
from tougda_fast.data import Domain, as_domain
from tougda_fast.errors import InputError

pyg = pytest.importorskip("torch_geometric.data")


@pytest.mark.parametrize("weighted", [False, True])
def test_every_format_of_one_graph_gives_the_same_arrays(tmp_path, weighted):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 12)).astype(np.float32), np.arange(30) % 11
    upper = sp.triu(sp.random(30, 30, 0.2, random_state=0, dtype=np.float32), 1)
    upper = (upper if weighted else upper.sign()).tocoo()
    both = (upper + upper.T).tocsr().sorted_indices().tocoo()
    ends = torch.tensor(np.stack([both.row, both.col])).long()
    weight = torch.tensor(both.data) if weighted else None
    data = pyg.Data(torch.tensor(x), ends, y=torch.tensor(y), edge_weight=weight)

    nodes = pd.DataFrame(x).add_prefix("f").assign(label=y, id=[f"n{i}" for i in range(30)])
    nodes = nodes[rng.permutation(nodes.columns)]
    edges = pd.DataFrame({"source": upper.col, "target": upper.row}).map("n{}".format)
    edges["weight"] = upper.data
    network(tmp_path / "csv", nodes.to_csv(index=False), edges.to_csv(index=False))
    np.savez(
        tmp_path / "g.npz", edge_index=[upper.row, upper.col], x=x, y=y, edge_weight=upper.data
    )
    arrays = {"network": both, "attrb": sp.csc_array(x), "group": np.eye(11)[y]}
    scipy.io.savemat(tmp_path / "g.mat", arrays)
    graph = nx.from_scipy_sparse_array(both)
    nx.set_node_attributes(graph, {i: {"x": x[i], "y": y[i]} for i in range(30)})

    expected = contents(as_domain(data))
    others = [tmp_path / "csv", tmp_path / "g.npz", str(tmp_path / "g.mat"), graph, [data]]
    others += [Domain(edges, nodes), Domain(edges, nodes.set_index("id")), Domain(both, x, y)]
    if not weighted:
        lines = [", ".join(map(str, row)) for row in x], map("{},{}".format, *ends.tolist()), y
        names = ("g_docs.txt", "g_edgelist.txt", "g_labels.txt")
        files = {f"raw/{n}": "\n".join(map(str, t)) for n, t in zip(names, lines, strict=True)}
        others.append(write(tmp_path / "pygda", files))
    for other in others:
        assert contents(as_domain(other)) == expected, other


def molecules():
    bond = {"edge_index": torch.tensor([[0, 1], [1, 0]]), "edge_attr": torch.tensor([4, 4])}
    none = {"edge_index": torch.empty(2, 0).long(), "edge_attr": torch.empty(0).long()}
    return [
        pyg.Data(torch.tensor([[6, 0]]), **none, y=torch.tensor([1])),
        pyg.Data(torch.tensor([[6, 0], [8, 1]]), **bond, y=torch.tensor([0])),
    ]


def dataset(graphs):
    collection = pyg.InMemoryDataset()
    collection.data, collection.slices = collection.collate(graphs)
    return collection


@pytest.mark.parametrize("collect", [list, dataset, pyg.Batch.from_data_list])
def test_pyg_graphs_are_a_set_whose_integer_codes_are_categories(collect):
    assert contents(as_domain(collect(molecules()))) == {
        "edges": [[1, 2], [2, 1]],
        "weights": None,
        "x": [[1, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1]],
        "edge_attr": [[1], [1]],
        "y": [1, 0],
        "ptr": [0, 1, 3],
    }


def test_a_list_of_one_molecule_is_still_a_set():
    assert as_domain(molecules()[1:]).num_samples == 1


def test_wide_integer_features_are_counts():
    counts = torch.arange(200).reshape(2, 100)
    assert coded(as_domain(pyg.Data(counts)).x).tolist() == counts.tolist()


def test_a_transposed_adjacency_keeps_its_direction():
    adj_t = torch.tensor([[0.0, 0], [1, 0]]).to_sparse()
    assert as_domain(pyg.Data(adj_t=adj_t, num_nodes=2)).edge_index.tolist() == [[0], [1]]


def test_networkx_graphs_keep_their_ids_direction_and_classes():
    graph = nx.DiGraph([((0, 1), "b")], label="yes")
    nx.set_node_attributes(graph, {(0, 1): "C", "b": "O"}, "label")
    one, many = as_domain(graph), as_domain([graph, graph])
    assert (one.ids.tolist(), one.y.tolist()) == ([(0, 1), "b"], ["C", "O"])
    assert (many.edge_index.tolist(), many.y.tolist()) == ([[0, 2], [1, 3]], ["yes", "yes"])
    assert coded(many.x).tolist() == [[1, 0], [0, 1]] * 2


def test_the_label_column_of_a_dataframe_is_never_a_feature():
    nodes = pd.DataFrame({"Label": ["a", "b"], "size": [1, 2]})
    assert coded(Domain([], nodes, y=[0, 1]).x).tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.eye(2), "ndarray is not a domain"),
        (pyg.HeteroData(), "HeteroData is not a domain"),
        ([], "empty"),
        ([pyg.Data(torch.ones(1, 2)), pyg.Data(torch.ones(1, 3))], "graph 1: x has shape"),
        ([pyg.Data(torch.ones(1, 1), torch.tensor([[0], [1]]))] * 2, "graph 0: .*out of range"),
        ([pyg.Data(torch.ones(2, 1), y=torch.ones(2))] * 2, "graph 0: y has 2 values"),
        (nx.Graph(), "no nodes"),
    ],
)
def test_other_objects_are_refused(value, message):
    with pytest.raises(InputError, match=message):
        as_domain(value)
