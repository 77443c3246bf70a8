import networkx as nx
import pytest
import torch

from tests.data.samples import contents
from tougda_fast.data import ReadOptions, as_domain

pyg = pytest.importorskip("torch_geometric")


def converted(**node_fields):
    graph = nx.Graph()
    graph.add_nodes_from((i, {key: v[i] for key, v in node_fields.items()}) for i in range(3))
    graph.add_edges_from(
        [(0, 1, {"weight": 5, "length": 0.5}), (1, 2, {"weight": 2, "length": 3.0})]
    )
    return pyg.utils.from_networkx(graph), graph


def test_the_fields_of_from_networkx_give_what_the_graph_gives():
    data, graph = converted(height=[1.5, 0.25, 2.0], at=[[0.5, 1.0]] * 3, label=["a", "b", "a"])
    assert contents(as_domain(data)) == contents(as_domain(graph))
    assert as_domain(data).edge_weight.tolist() == [5, 5, 2, 2]
    assert as_domain(data, ReadOptions(ignore=("weight",))).edge_weight is None


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("train_mask", [1.0, 0.0, 1.0]),
        ("Labels", [0.0, 1.0, 0.0]),
        ("y_soft", [0.25, 1.0, 0.0]),
        ("club", ["a", "b", "a"]),
        ("community", [0, 1, 0]),
    ],
)
def test_a_split_or_a_possible_label_is_named_and_is_never_a_feature(field, values):
    domain = as_domain(converted(**{field: values})[0])
    assert domain.x.num_columns == 0 and f"left out the fields {field};" in " ".join(domain.notes)


def test_any_field_can_be_named_as_the_label():
    domain = as_domain(converted(club=[1.0, 2.0, 1.0])[0], ReadOptions(label_column="club"))
    assert (domain.y.tolist(), domain.x.num_columns) == ([1, 2, 1], 0)


def test_x_alone_holds_the_features_of_a_graph_that_has_it():
    domain = as_domain(pyg.data.Data(torch.ones(3, 2), pos=torch.rand(3, 3), age=torch.rand(3)))
    assert domain.x.num_columns == 2 and "left out the fields age, pos;" in domain.notes[0]


@pytest.mark.parametrize("collect", [list, pyg.data.Batch.from_data_list])
def test_a_set_joins_the_fields_of_its_graphs(collect):
    domain = as_domain(collect([converted(height=[1.5, 0.25, h])[0] for h in (2.0, 7.0)]))
    assert domain.x.numeric.ravel().tolist() == [1.5, 0.25, 2, 1.5, 0.25, 7]
    assert domain.edge_weight.tolist() == [5, 5, 2, 2] * 2


def test_a_label_or_weight_of_the_nodes_is_not_taken_for_the_graphs_or_the_edges():
    bond = torch.tensor([[0, 1], [1, 0]])
    graphs = [
        pyg.data.Data(edge_index=bond, num_nodes=n, label=["C"] * n, weight=torch.full((n,), 12.0))
        for n in (2, 3)
    ]
    domain = as_domain(graphs)
    assert (domain.y, domain.edge_weight, domain.x.names) == (None, None, ("weight",))
