"""Binary files of arrays: numpy's `.npz` or a folder of `.npy` files, and MATLAB's `.mat`."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, Matrix, to_array
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.folder import File, Folder, check_archive
from tougda_fast.data.formats.parsing import parsing
from tougda_fast.data.limits import MAX_NODES, check_expansion, check_size
from tougda_fast.data.text import column_key, counted, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

# Each argument of `Domain`, and the names under which a file may hold it.
_NUMPY_NAMES = {
    "edge_index": ("edge_index", "adj", "adj_matrix"),
    "x": ("x", "attr", "attr_matrix"),
    "y": ("y", "labels", "label"),
    "edge_weight": ("edge_weight", "weight"),
    **{name: (name,) for name in ("num_nodes", "edge_attr", "ptr", "ids")},
}
_MATLAB_NAMES = {
    "edge_index": ("network",),
    "x": ("attrb", "attributes"),
    "y": ("group", "label", "labels"),
}
_CSR_PARTS = ("data", "indices", "indptr", "shape")


class _Arrays:
    """A file's arrays by name, in any letter case. It notes which of them have been taken."""

    def __init__(
        self, path: Path, names: Iterable[str], load: Callable[[str], Matrix], options: ReadOptions
    ) -> None:
        self._path, self._load, self._options = path, load, options
        self._names = list(names)
        self._unused = dict.fromkeys(self._names)
        ignored = {*map(column_key, options.ignore)}
        keys = {column_key(name).replace(".", "_"): name for name in sorted(self._names)}
        self._by_key = {key: name for key, name in keys.items() if key not in ignored}

    def take(self, *keys: str) -> Matrix | None:
        """The first of these that the file holds, whole or as the four parts of a CSR matrix."""
        for key in keys:
            if key in self._by_key:
                self._unused.pop(self._by_key[key], None)
                return _valid(self._load(self._by_key[key]))
            if f"{key}_data" in self._by_key:
                *parts, shape = (self._require(f"{key}_{part}") for part in _CSR_PARTS)
                return _valid(sp.csr_array(tuple(parts), shape=tuple(shape)))
        return None

    def take_names(self, key: str) -> Array | None:
        """An optional list of names. One stored as Python objects would need unpickling."""
        try:
            names = self._load(self._by_key[key])
        except (KeyError, ValueError, InputError):
            return None
        if names.ndim != 1:
            return None
        del self._unused[self._by_key[key]]
        return np.char.decode(names, "utf-8", "replace") if names.dtype.kind == "S" else names

    def arguments(self, names: dict[str, tuple[str, ...]]) -> dict[str, Any]:
        """The arguments of `Domain` that the file holds, of which `edge_index` is required."""
        label = column_key(self._options.label_column)
        if label != DEFAULT_OPTIONS.label_column:
            names = names | {"y": (label, *names["y"])}
        given = {argument: self.take(*keys) for argument, keys in names.items()}
        if given["edge_index"] is None:
            self._require(names["edge_index"][0])
        return given | {"columns": [*map(column_key, self._names)]}

    @property
    def notes(self) -> list[str]:
        """Names the arrays that nothing took."""
        return [f"left out the arrays {listed(sorted(self._unused), 12)}"] * bool(self._unused)

    def _require(self, key: str) -> Matrix:
        if key not in self._by_key:
            holds = listed(self._names) or "none"
            raise InputError(f"{self._path} has no array named {key}. It holds: {holds}.")
        return self.take(key)


def read_npz(path: Path, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    """The arrays of `Domain` under its arguments' names, or under those of gnn-benchmark."""
    check_archive(path)
    with parsing(path, "Save plain arrays with numpy.savez"), path.open("rb") as stream:
        stored = np.load(stream, allow_pickle=False)
        given = _numpy_arguments(_Arrays(path, stored, stored.__getitem__, options))
    return _domain(given, name, options)


def read_npy_folder(folder: Folder, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    """The arrays of an `.npz`, a file each. They are memory-mapped, and a dense `x` stays so."""
    keys = [file.name[:-4].lower() for file in folder.matching("*.npy")]
    arrays = _Arrays(folder.path, keys, lambda key: _npy(folder.require(f"{key}.npy")), options)
    with parsing(folder.path, "Its arrays must fit together as in an .npz file"):
        given = _numpy_arguments(arrays)
    return _domain(given, name, options)


def _npy(file: File) -> Array:
    with parsing(file, "Save a plain array with numpy.save"):
        if file.member is None and not file.gzipped:
            return np.lib.format.open_memmap(file.path, "r")
        with file.open() as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)


def _numpy_arguments(arrays: _Arrays) -> dict[str, Any]:
    given = arrays.arguments(_NUMPY_NAMES)
    edges, y = given["edge_index"], given["y"]
    if not sp.issparse(edges) and edges.shape[1:] == (2,) and len(edges) != 2:
        given["edge_index"] = edges.T
    notes = []
    if given["ids"] is None and (ids := arrays.take_names("node_names")) is not None:
        is_distinct = len(set(ids.tolist())) == len(ids)
        given["ids"] = ids if is_distinct else None
        notes += ["node_names has repeats, so nodes are known by position"] * (not is_distinct)
    are_codes = y is not None and y.ndim == 1 and y.dtype.kind in "iu"
    if are_codes and (classes := arrays.take_names("class_names")) is not None:
        if y.min() < -1 or y.max() >= len(classes):
            raise ValueError(f"its labels are not positions among {len(classes)} class_names")
        given |= {"y": classes[y], "labelled": y >= 0}
    return given | {"notes": arrays.notes + notes}


def read_mat(path: Path, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    """A graph from the variables of a MATLAB file, which `mat_arguments` lists."""
    return _domain(mat_arguments(path, options), name, options)


def mat_arguments(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> dict[str, Any]:
    """`network`, `attrb` or `attributes`, and `group` or `label`, as arguments of `Domain`."""
    from scipy.io import loadmat, whosmat

    def load(key: str) -> Matrix:
        shape, kind = listing[key]
        check_size(max(shape), MAX_NODES, f"rows or columns of {key} in {path}")
        if kind not in ("sparse", "logical"):  # Sparse logical matrices are listed as logical.
            check_expansion(path.stat().st_size, 8 * math.prod(shape), path)
        return loadmat(path, appendmat=False, variable_names=[key])[key]

    with parsing(path, "Save it with MATLAB's -v7 option, or scipy.io.savemat"):
        listing = {key: (shape, kind) for key, shape, kind in whosmat(path, appendmat=False)}
        arrays = _Arrays(path, listing, load, options)
        given = arrays.arguments(_MATLAB_NAMES)
        given["edge_index"] = sp.coo_array(given["edge_index"])
    labels = {} if given["y"] is None else _matlab_labels(path, to_array(given["y"], "the labels"))
    notes = labels.get("notes", []) + arrays.notes
    return given | labels | {"x": _sparse_if_mostly_zero(given["x"]), "notes": notes}


def _matlab_labels(path: Path, group: Array) -> dict[str, Any]:
    if group.dtype.kind == "U":  # MATLAB pads the rows of a text matrix.
        return {"y": np.char.rstrip(group)}
    if group.dtype.kind == "O":
        return {"y": [cell.item() if cell.size == 1 else None for cell in group.flat]}
    if 1 in group.shape:
        return {"y": group.ravel()}
    if not np.isin(group, (0, 1)).all():
        raise InputError(f"{path}: the labels must be a list of classes, or a matrix of 0 and 1.")
    several = int((group.sum(axis=1) > 1).sum())
    notes = [f"the first label is used for {counted(several, 'node')} with several"] * (several > 0)
    return {"y": group.argmax(axis=1), "labelled": group.any(axis=1), "notes": notes}


def _domain(given: dict[str, Any], name: str, options: ReadOptions) -> Domain:
    return tidied(Domain(**given, name=name, reading=options), options.directed)


def tidied(domain: Domain, directed: bool, *, weighted: bool = True) -> Domain:
    """`domain` with its edges in the form that every file reader gives: see `tidy_edges`."""
    weight = domain.edge_weight.numpy() if weighted and domain.edge_weight is not None else None
    senders, receivers = domain.edge_index.numpy()
    edges, notes = tidy_edges(senders, receivers, weight, domain.edge_attr, directed=directed)
    kept = ("x", "y", "labelled", "ptr", "ids", "name", "columns")
    given = {key: getattr(domain, key) for key in kept}
    return Domain(**edges, **given, notes=[*notes, *domain.notes])


def _sparse_if_mostly_zero(x: Matrix) -> Matrix:
    """Word counts are often stored as dense bytes, and would be four times larger as float32."""
    is_table = isinstance(x, np.ndarray) and x.ndim == 2 and x.dtype.kind in "biuf"
    return sp.csr_array(x) if is_table and np.count_nonzero(x) < x.size / 20 else x


def _valid(value: Any) -> Matrix:
    """Check a stored sparse matrix's indices, which scipy would otherwise trust."""
    if hasattr(value, "check_format"):
        value.check_format(full_check=True)
    return value
