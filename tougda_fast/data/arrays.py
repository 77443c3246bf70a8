"""Tensors, arrays, lists and pandas objects as numpy arrays."""

import sys
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from tougda_fast.errors import InputError
from tougda_fast.ops.checks import check_compressed

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an Array or a scipy.sparse.csr_array


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` for a class of a library that need not be installed or imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_frame(value: object) -> bool:
    """Whether `value` is a DataFrame. pandas is not imported to find out."""
    return is_instance(value, "pandas", "DataFrame")


def to_matrix(value: Any, what: str) -> Matrix:
    """A numpy array, or a scipy matrix if `value` is sparse."""
    if sp.issparse(value):
        check_compressed(what, value)
        return value
    if is_instance(value, "torch_sparse", "SparseTensor"):
        return value.to_scipy(layout="coo")
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        if value.dtype == torch.bfloat16:
            value = value.float()
        if value.layout == torch.strided:
            return value.numpy()
        value = value.to_sparse_coo().coalesce()
        return sp.coo_array((value.values().numpy(), value.indices().numpy()), tuple(value.shape))
    if is_instance(value, "pandas", "Series") and value.hasnans:
        return value.astype(object).where(value.notna(), None).to_numpy()
    try:
        return np.asarray(value)
    except ValueError:
        raise InputError(f"{what} has rows of different lengths.") from None


def to_array(value: Any, what: str) -> Array:
    """A dense numpy array of anything that `to_matrix` takes. `what` names it in errors."""
    matrix = to_matrix(value, what)
    array: Array = matrix.toarray() if sp.issparse(matrix) else matrix
    return array


def to_indices(value: Any, what: str) -> Array:
    """Whole numbers as int64. Floats pass only if nothing is lost."""
    array = to_array(value, what)
    whole = array.dtype.kind in "iu" or (
        array.dtype.kind == "f" and bool(((array == np.rint(array)) & (abs(array) < 2**53)).all())
    )
    if array.size and not whole:
        raise InputError(f"{what} must hold whole numbers, but holds {array.dtype} values.")
    return array.astype(np.int64, copy=False)


def to_float32(matrix: Matrix, what: str) -> Matrix:
    """The same numbers as float32. Text is an error, in which `what` names the matrix."""
    if matrix.dtype.kind not in "biufO":
        raise InputError(f"{what} must hold numbers, not {matrix.dtype}. Pass text in a DataFrame.")
    try:
        with np.errstate(over="ignore"):  # Callers report the infinity, with its place.
            return matrix.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers: {error}. Pass text in a DataFrame.") from None


def first(mask: Any) -> int | None:
    """The position of the first true value."""
    return int(mask.argmax()) if mask.any() else None


def offsets(sizes: Any) -> Array:
    """int64 `[segments + 1]`: 0, then the end of each segment, for segments of these sizes."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def owners(ptr: Array) -> Array:
    """The segment of each position: the inverse of `offsets`."""
    return np.repeat(np.arange(len(ptr) - 1), np.diff(ptr))
