import shutil

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from tests.data.samples import contents
from tougda_fast.data import ReadOptions, load_domain
from tougda_fast.data.blocks import is_mapped
from tougda_fast.errors import InputError

CSR = {"x_data": [5.0], "x_indices": [1], "x_indptr": [0, 0, 1], "x_shape": [2, 2]}


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("a file was unpickled",)


def test_an_npz_may_hold_sparse_features(tmp_path):
    np.savez(tmp_path / "g.npz", edge_index=[[0], [1]], **CSR)
    assert contents(load_domain(tmp_path / "g.npz"))["x"] == [[0, 0], [0, 5]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y": np.array([Tripwire(), 1], object)}, "Object arrays cannot be loaded"),
        ({**CSR, "x_indices": [99]}, "cannot be read"),
        ({"num_nodes": 10**12}, "more than the limit"),
        ({"num_nodes": [2, 2]}, "one number"),
        ({"edge_weight": [-1]}, "weight -1"),
    ],
)
def test_a_faulty_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "g.npz", edge_index=[[0], [1]], **arrays)
    with pytest.raises(InputError, match=f"g.npz.*{message}"):
        load_domain(tmp_path / "g.npz")


@pytest.mark.parametrize(
    ("group", "labels"),
    [
        ([[0, 1, 1], [0, 0, 0]], [1, None]),
        ([3, 4], [3, 4]),
        (["cat", "horse"], ["cat", "horse"]),
        (np.array(["cat", ""], object), ["cat", None]),
    ],
)
def test_group_gives_each_node_its_first_label(tmp_path, group, labels):
    scipy.io.savemat(tmp_path / "g.mat", {"network": np.ones((2, 2)), "group": group})
    assert contents(load_domain(tmp_path / "g.mat"))["y"] == labels


def test_a_mat_file_without_network_lists_what_it_holds(tmp_path):
    scipy.io.savemat(tmp_path / "g.mat", {"A": sp.eye(2)})
    with pytest.raises(InputError, match=r"no array named network\. It holds: A"):
        load_domain(tmp_path / "g.mat")


@pytest.mark.parametrize("name", ["g.npz", "g.mat", "g.zip"])
@pytest.mark.parametrize("data", [b"", b"PK\3\4" + b"junk" * 99])
def test_an_empty_or_damaged_file_is_refused(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        load_domain(tmp_path / name)


def test_a_folder_of_npy_files_reads_as_an_npz_does_and_leaves_the_features_on_disk(tmp_path):
    arrays = {
        "edge_index": np.array([[0, 1, 1], [1, 2, 1]]),
        "x": np.arange(6, dtype=np.float32).reshape(3, 2),
        "y": np.array(["a", "b", ""]),
        "other": np.zeros(1),
    }
    np.savez(tmp_path / "g.npz", **arrays)
    (folder := tmp_path / "g").mkdir()
    for key, value in arrays.items():
        np.save(folder / key, value)
    wanted = load_domain(tmp_path / "g.npz")
    for path in (folder, shutil.make_archive(tmp_path / "g", "zip", folder)):
        domain = load_domain(path)
        assert is_mapped(domain.x.numeric) == (path == folder) and domain.notes == wanted.notes
        np.testing.assert_equal(
            *([d.edge_index.numpy(), d.x.numeric, d.y, d.labelled] for d in (domain, wanted))
        )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: x.write_bytes(x.read_bytes()[:-4]), r"x\.npy cannot be read"),
        (lambda x: np.save(x, np.array([{}, {}])), r"x\.npy cannot be read"),
        (lambda x: x.with_name("edge_index.npy").unlink(), "no array named edge_index"),
    ],
)
def test_a_damaged_pickled_or_missing_npy_file_is_named(tmp_path, damage, message):
    np.save(tmp_path / "edge_index", [[0], [1]])
    np.save(tmp_path / "x", np.ones((2, 3)))
    damage(tmp_path / "x.npy")
    with pytest.raises(InputError, match=message):
        load_domain(tmp_path)


def csr_parts(prefix, dense):
    matrix = sp.csr_array(np.array(dense))
    return {prefix + part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


GNN_BENCHMARK = {**csr_parts("adj_", [[0, 1, 0], [0, 0, 0], [0, 0, 0]]), "labels": [1, 0, -1]}


@pytest.mark.parametrize("features", [csr_parts("attr_", np.eye(3)), {"attr_matrix": np.eye(3)}])
def test_gnn_benchmarks_arrays_give_named_nodes_and_classes(tmp_path, features):
    names = {"class_names": ["cat", "dog"], "node_names": ["a", "b", "c"]}
    np.savez(tmp_path / "g.npz", **GNN_BENCHMARK, **features, **names)
    found = contents(domain := load_domain(tmp_path / "g.npz"))
    assert (found["edges"], found["x"]) == ([[0, 1], [1, 0]], np.eye(3).tolist())
    assert (found["y"], domain.ids.tolist()) == (["dog", "cat", None], ["a", "b", "c"])


def test_names_stored_as_objects_are_left_out_and_never_unpickled(tmp_path):
    pickled = dict.fromkeys(("class_names", "metadata", "node_names"), np.array([Tripwire()] * 3))
    np.savez(tmp_path / "g.npz", **GNN_BENCHMARK, **pickled)
    domain = load_domain(tmp_path / "g.npz")
    assert contents(domain)["y"] == [1, 0, None]
    assert "left out the arrays class_names, metadata, node_names" in domain.notes


def test_an_npz_takes_weights_and_the_reading_options(tmp_path):
    np.savez(tmp_path / "g.npz", edge_index=[[0], [1]], weight=[3], party=[9, 4], y=[0, 0])
    options = ReadOptions(label_column="party", unlabelled=("9",), directed=True)
    found = contents(load_domain(tmp_path / "g.npz", options))
    assert (found["edges"], found["weights"], found["y"]) == ([[0], [1]], [3], [None, 4])


@pytest.mark.parametrize("spell", [str, str.lower, str.upper])
def test_a_mat_file_may_use_the_names_network_attributes_and_label(tmp_path, spell):
    arrays = {"Network": sp.eye(3, k=1), "Attributes": np.eye(3), "Label": [[2, 1, 2]], "Age": 1}
    scipy.io.savemat(tmp_path / "g.mat", {spell(key): value for key, value in arrays.items()})
    domain = load_domain(tmp_path / "g.mat")
    assert domain.describe().endswith("3 nodes, 2 edges, 3 features, 2 classes")
    assert f"left out the arrays {spell('Age')}" in domain.notes
