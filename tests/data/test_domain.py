import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

from tests.data.samples import contents
from tougda_fast.data import Domain
from tougda_fast.errors import InputError

PATH = [[0, 1, 1, 2], [1, 0, 2, 1]]


def test_edges_are_kept_as_given():
    ends = [[2, 0, 0, 1], [0, 1, 1, 1]]
    domain = Domain(torch.tensor(ends, dtype=torch.int32), edge_weight=[1, 2, 3, 4])
    assert domain.edge_index.tolist() == ends
    assert (domain.edge_index.dtype, domain.edge_weight.dtype) == (torch.int64, torch.float32)
    assert domain.describe() == "graph: 3 nodes, 4 directed edges, 0 features, no labels"


@pytest.mark.parametrize("convert", [sp.csr_matrix, lambda a: torch.tensor(a).to_sparse()])
def test_a_sparse_adjacency_gives_edges_weights_and_isolated_nodes(convert):
    domain = Domain(convert(np.array([[0, 2.0, 0], [0, 0, 0], [0, 0, 0]])))
    assert (domain.edge_index.tolist(), domain.edge_weight.tolist()) == ([[0], [1]], [2.0])
    assert domain.num_nodes == 3


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (["a", "", "b"], ["a", None, "b"]),
        (["a", None, float("nan")], ["a", None, None]),
        (pd.Series([1, None, 0], dtype="Int64"), [1, None, 0]),
        (torch.tensor([[2.0], [float("nan")], [0.0]]), [2, None, 0]),
        ([0, -1, 1], [0, None, 1]),
        ([1, -1, 1], [1, -1, 1]),
        ([-1, -1, -1], [None] * 3),
        ([[0, 1], [0, 0], [1, 0]], [1, None, 0]),
    ],
)
def test_blank_labels_mean_unlabelled(y, expected):
    assert contents(Domain(PATH, y=y))["y"] == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"edge_index": [[0], [3]], "num_nodes": 3}, r"edge 0 .* \[0, 3\], out of range"),
        ({"edge_index": [[0], [-1]]}, "out of range"),
        ({"edge_index": [[0.5], [1]]}, "whole numbers"),
        ({"edge_index": [[0, 1], [1, 2], [2, 0]]}, r"shape \[2, edges\]"),
        ({"edge_index": [[0], [10**12]]}, "more than the limit"),
        ({"edge_index": [[0], [10**7]]}, "positions from 0, not ids"),
        ({"num_nodes": 10**10}, "more than the limit"),
        ({"edge_index": []}, "no nodes"),
        ({"x": np.ones((3, 2)), "y": [0, 1]}, "3 in x, 2 in y"),
        ({"x": [[0], [np.nan], [0]]}, "not finite in row 1"),
        ({"x": sp.csr_array([[0], [0], [np.inf]])}, "not finite in row 2"),
        ({"x": [[1e300], [0], [0]]}, "not finite in row 0"),
        ({"x": [["a"], ["b"], ["c"]]}, "must hold numbers"),
        ({"x": np.ones((3, 2, 2))}, r"shape \[rows, columns\]"),
        ({"x": pd.DataFrame({"a": [0, np.inf, 1]})}, "row 1: a 'inf' is infinite"),
        ({"edge_weight": [1, -1, 1, 1]}, "edge 1 has weight -1"),
        ({"edge_weight": [1]}, "for 4 edges"),
        ({"edge_attr": np.ones((3, 1))}, "3 rows for 4 edges"),
        ({"y": [0.13, 2.7, 1.9]}, "continuous"),
        ({"y": [0, np.inf, 1]}, "infinite"),
        ({"y": [[1, 1], [0, 1], [1, 0]]}, "not one-hot"),
        ({"ptr": [0, 2, 3]}, "edge 2 joins two graphs"),
        ({"ptr": [0, 4, 3]}, "graph 1 ends before it starts"),
        ({"ids": ["a", "b", "a"]}, "distinct"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(given, message):
    with pytest.raises(InputError, match=f"^mine: .*{message}"):
        Domain(**{"edge_index": PATH, **given}, name="mine")


def test_a_domain_is_fixed_and_can_be_copied():
    domain = Domain(PATH, y=[0, 1, 0])
    with pytest.raises(AttributeError):
        domain.y = None
    assert contents(copy.deepcopy(domain)) == contents(domain)


def test_without_labels_holds_no_trace_of_them():
    bare = Domain(PATH, y=[0, -1, 1]).without_labels()
    assert (bare.y, bare.labelled.any(), bare.notes) == (None, False, ())


def test_a_subset_of_nodes_is_the_induced_subgraph_in_the_given_order():
    domain = Domain(PATH, [10, 11, 12], list("abc"), edge_weight=[1, 2, 3, 4], ids=list("xyz"))
    part = domain.subset([2, 1])
    assert part.edge_index.tolist() == [[0, 1], [1, 0]]
    assert part.edge_weight.tolist() == [4, 3]
    assert (contents(part)["x"], part.y.tolist(), part.ids.tolist()) == (
        [[12], [11]],
        ["c", "b"],
        ["z", "y"],
    )


def test_a_subset_of_graphs_carries_their_nodes_and_edges():
    domain = Domain([[0, 4], [1, 3]], np.arange(6), [5, 6, 7], ptr=[0, 2, 3, 6], edge_attr=[8, 9])
    assert contents(domain.subset([2, 0])) == {
        "edges": [[1, 3], [0, 4]],
        "weights": None,
        "x": [[3], [4], [5], [0], [1]],
        "edge_attr": [[9], [8]],
        "y": [7, 5],
        "ptr": [0, 3, 5],
    }


@pytest.mark.parametrize("index", [[], [0, 0], [3], [-1]])
def test_a_subset_needs_distinct_positions(index):
    with pytest.raises(InputError, match="distinct positions"):
        Domain(PATH).subset(index)


def test_importing_the_package_loads_no_heavy_library():
    heavy = {"pandas", "pooch", "ogb", "rdkit", "networkx", "torch_geometric", "scipy.io"}
    code = f"import sys, tougda_fast.data; sys.exit(str({heavy} & {{*sys.modules}} or '') or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)


def two_graphs(convert):
    given = {
        "edge_index": [[0, 2], [1, 3]],
        "x": np.ones((4, 2), np.float32),
        "y": [3, 4],
        "edge_weight": np.ones(2, np.float32),
        "edge_attr": np.ones((2, 1), np.float32),
        "ptr": [0, 2, 4],
        "ids": [7, 8],
        "labelled": [True, True],
    }
    return {name: convert(value) for name, value in given.items()}


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_later_changes_to_the_arguments_do_not_reach_a_domain(convert):
    given = two_graphs(convert)
    domain = Domain(**given)
    for value in given.values():
        value[...] = 0
    assert contents(domain) == contents(Domain(**two_graphs(convert)))
    assert domain.ids.tolist() == [7, 8]


def test_a_domains_structure_cannot_be_changed_in_place():
    domain = Domain(**two_graphs(np.array))
    for tensor in domain.edge_index, domain.edge_weight, domain.ptr:
        tensor.numpy()[...] = 3
    assert contents(domain) == contents(Domain(**two_graphs(np.array)))


def test_mapped_features_are_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((3, 2), np.float32))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert np.shares_memory(Domain(PATH, x).x.numeric, x)


def test_a_sparse_matrix_with_an_index_out_of_range_is_refused():
    x = sp.csr_array(([1.0], [10**8], [0, 1, 1, 1]), (3, 2))
    with pytest.raises(InputError, match="x must be a valid sparse matrix"):
        Domain(PATH, x)


def test_a_row_of_labels_is_one_hot_only_for_a_single_sample():
    assert Domain([], np.ones((3, 1)), [[0, 1, 0]]).y.tolist() == [0, 1, 0]
    assert Domain([], np.ones((1, 1)), [[0, 1, 0]]).y.tolist() == [1]
