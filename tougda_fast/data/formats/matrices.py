"""Binary files of arrays: numpy's `.npz` or a folder of `.npy` files, and MATLAB's `.mat`."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Array, Matrix, to_array
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.folder import File, Folder, check_archive
from tougda_fast.data.limits import MAX_NODES, check_expansion, check_size
from tougda_fast.data.text import counted, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

_OPTIONAL = ("x", "y", "num_nodes", "edge_weight", "edge_attr", "ptr", "ids")
_CSR_PARTS = ("x_data", "x_indices", "x_indptr")


def read_npz(path: Path, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    check_archive(path)
    with _parsing(path, "Save plain arrays with numpy.savez"), path.open("rb") as stream:
        arrays = np.load(stream, allow_pickle=False)
        given = _arguments(path, list(arrays), arrays.__getitem__)
    return tidied(Domain(**given, name=name), options.directed)


def read_npy_folder(folder: Folder, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    """The arrays of an `.npz`, a file each. They are memory-mapped, and a dense `x` stays so."""
    keys = [file.name[:-4].lower() for file in folder.matching("*.npy")]
    with _parsing(folder.path, "Its arrays must fit together as in an .npz file"):
        given = _arguments(folder.path, keys, lambda key: _npy(folder.require(f"{key}.npy")))
    return tidied(Domain(**given, name=name), options.directed)


def _npy(file: File) -> Array:
    with _parsing(file, "Save a plain array with numpy.save"):
        if file.member is None and not file.gzipped:
            return np.lib.format.open_memmap(file.path, "r")
        with file.open() as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)


def _arguments(path: Path, keys: list[str], load: Callable[[str], Array]) -> dict[str, Any]:
    """Arrays of these names as arguments of `Domain`."""
    _require(path, "edge_index", keys)
    given: dict[str, Any] = {key: load(key) for key in ("edge_index", *_OPTIONAL) if key in keys}
    if "x_data" in keys:
        parts = tuple(map(load, _CSR_PARTS))
        given["x"] = _valid(sp.csr_array(parts, shape=tuple(load("x_shape"))))
    if given["edge_index"].shape[1:] == (2,) and len(given["edge_index"]) != 2:
        given["edge_index"] = given["edge_index"].T
    unused = sorted({*keys} - {*given, *_CSR_PARTS, "x_shape"})
    return given | {"notes": [f"left out the arrays {listed(unused)}"] if unused else []}


def read_mat(path: Path, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    return tidied(Domain(**mat_arguments(path), name=name), options.directed)


def mat_arguments(path: Path) -> dict[str, Any]:
    """`network`, `attrb` and `group` as arguments of `Domain`."""
    from scipy.io import loadmat, whosmat

    with _parsing(path, "Save it with MATLAB's -v7 option, or scipy.io.savemat"):
        listing = {key: (shape, kind) for key, shape, kind in whosmat(path, appendmat=False)}
        _require(path, "network", listing)
        for key, (shape, kind) in listing.items():
            check_size(max(shape), MAX_NODES, f"rows or columns of {key} in {path}")
            if kind not in ("sparse", "logical"):  # Sparse logical matrices are listed as logical.
                check_expansion(path.stat().st_size, 8 * math.prod(shape), path)
        loaded = loadmat(path, appendmat=False, variable_names=("network", "attrb", "group"))
        arrays = {key: _valid(value) for key, value in loaded.items()}
        network = sp.coo_array(arrays["network"])
        group = to_array(arrays["group"], "group") if "group" in arrays else None
    given = {"edge_index": network, "x": _sparse_if_mostly_zero(arrays.get("attrb"))}
    if group is None:
        return given
    if group.dtype.kind == "U":  # MATLAB pads the rows of a text matrix.
        return {**given, "y": np.char.rstrip(group)}
    if group.dtype.kind == "O":
        return {**given, "y": [cell.item() if cell.size == 1 else None for cell in group.flat]}
    if 1 in group.shape:
        return {**given, "y": group.ravel()}
    if not np.isin(group, (0, 1)).all():
        raise InputError(f"{path}: group must be a column of classes, or a matrix of 0 and 1.")
    several = int((group.sum(axis=1) > 1).sum())
    notes = [f"the first label is used for {counted(several, 'node')} with several"] * (several > 0)
    return {**given, "y": group.argmax(axis=1), "labelled": group.any(axis=1), "notes": notes}


def tidied(domain: Domain, directed: bool, *, weighted: bool = True) -> Domain:
    """`domain` with its edges in the form that every file reader gives."""
    weight = domain.edge_weight.numpy() if weighted and domain.edge_weight is not None else None
    senders, receivers = domain.edge_index.numpy()
    edges, notes = tidy_edges(senders, receivers, weight, domain.edge_attr, directed=directed)
    kept = {key: getattr(domain, key) for key in ("x", "y", "labelled", "ptr", "ids", "name")}
    return Domain(**edges, **kept, notes=[*notes, *domain.notes])


def _sparse_if_mostly_zero(x: Matrix) -> Matrix:
    """Word counts are often stored as dense bytes, and would be four times larger as float32."""
    is_table = isinstance(x, np.ndarray) and x.ndim == 2 and x.dtype.kind in "biuf"
    return sp.csr_array(x) if is_table and np.count_nonzero(x) < x.size / 20 else x


def _valid(value: Any) -> Matrix:
    """Check a stored sparse matrix's indices, which scipy would otherwise trust."""
    if hasattr(value, "check_format"):
        value.check_format(full_check=True)
    return value


def _require(path: Path, key: str, arrays: Collection[str]) -> None:
    if key not in arrays:
        raise InputError(f"{path} has no array named {key}. It holds: {listed(arrays) or 'none'}.")


@contextmanager
def _parsing(path: Path | File, advice: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Damaged bytes raise nearly any type inside these parsers.
        raise InputError(f"{path} cannot be read ({error}). {advice}.") from None
