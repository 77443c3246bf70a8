"""What an operator makes sure of before a kernel sees a pointer."""

import copy
from collections.abc import Collection

import torch
from torch import Tensor

from tougda_fast.backends.kernels import DTYPES, real_dtype
from tougda_fast.errors import InputError
from tougda_fast.graph import Graph


def check_graph(graph: Graph, square_for: str | None = None) -> None:
    if not isinstance(graph, Graph):
        raise InputError(
            f"graph must be a Graph, not {type(graph).__name__}: use Graph.from_edge_index."
        )
    if square_for and graph.num_src != graph.num_dst:
        raise InputError(
            f"{square_for} needs as many senders as receivers, "
            f"but the graph has {graph.num_src} and {graph.num_dst}."
        )


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def _check_floating(name: str, x: Tensor, device: torch.device | None) -> None:
    if not isinstance(x, Tensor):
        raise InputError(f"{name} must be a tensor, not {type(x).__name__}.")
    if x.layout != torch.strided:
        raise InputError(f"{name} must be dense, not {x.layout}.")
    if x.dtype not in DTYPES:
        raise InputError(
            f"{name} must have dtype float32, float64, bfloat16 or float16, not {x.dtype}."
        )
    if device is not None and x.device != device:
        raise InputError(f"{name} is on device {x.device}, but must be on {device}.")


def matrix(
    name: str, x: Tensor, rows: int | None = None, device: torch.device | None = None
) -> Tensor:
    """`x` as a contiguous floating matrix."""
    _check_floating(name, x, device)
    if x.ndim != 2 or x.shape[1] == 0 or (rows is not None and x.shape[0] != rows):
        wanted = f"[{'rows' if rows is None else rows}, width >= 1]"
        raise InputError(f"{name} must have shape {wanted}, not {list(x.shape)}.")
    return x.contiguous()


def vector(
    name: str, x: Tensor | None, size: int, dtype: torch.dtype, device: torch.device
) -> Tensor | None:
    """`x` as a contiguous vector of the real type that goes with features of `dtype`."""
    if x is None:
        return None
    _check_floating(name, x, device)
    if x.ndim != 1 or x.shape[0] != size:
        raise InputError(f"{name} must have shape [{size}], not {list(x.shape)}.")
    real = real_dtype(dtype)
    if x.dtype != real:
        if real_dtype(x.dtype) != real:
            raise InputError(f"{name} has dtype {x.dtype}, but the features have {dtype}.")
        x = x.to(real)
    return x.contiguous()


def check_compressed(name: str, matrix: object) -> None:
    """scipy builds a CSR or CSC matrix without reading its indices, and later trusts them."""
    if hasattr(matrix, "check_format"):
        try:
            copy.copy(matrix).check_format(full_check=True)  # it may rebind the arrays
        except ValueError as error:
            raise InputError(f"{name} must be a valid sparse matrix, but: {error}.") from None


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """`x.to(dtype)`, which takes microseconds even when there is nothing to do."""
    return x if x.dtype == dtype else x.to(dtype)


def check_dropout(dropout: float) -> None:
    if not 0 <= dropout <= 1:
        raise InputError(f"dropout must be between 0 and 1, not {dropout}.")


def check_steps(steps: int) -> None:
    if not isinstance(steps, int) or steps < 0:
        raise InputError(f"steps must be a whole number, 0 or more, not {steps!r}.")


def needs_gradient(*tensors: Tensor | None) -> bool:
    for x in tensors:
        if x is not None and x.requires_grad:
            return torch.is_grad_enabled()
    return False


def alias(x: Tensor) -> Tensor:
    """torch.compile refuses an autograd function one tensor in two places."""
    return x.view_as(x) if torch.compiler.is_compiling() else x


def refuse_second_derivative() -> None:
    """For a backward pass: gradient mode is on there only under `create_graph=True`."""
    if torch.is_grad_enabled():
        raise RuntimeError("tougda_fast's operators have no second derivative (create_graph=True).")
