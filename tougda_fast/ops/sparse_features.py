"""Sparse input features, multiplied by a layer's weights with the propagation kernel."""

import copy
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.graph import Csr, Graph
from tougda_fast.ops import checks
from tougda_fast.ops.adjacency import Adjacency
from tougda_fast.ops.product import aggregate

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix


class SparseFeatures:
    """A constant sparse matrix `[rows, columns]`, arranged for `x @ weight` and its gradient.

    Args:
        matrix: a scipy sparse matrix, or a torch tensor of any layout. It is copied.
        device: where to keep it. By default, where it is.

    Examples:
        >>> x = SparseFeatures(torch.tensor([[0.0, 2.0], [0.0, 0.0]]))
        >>> (x @ torch.tensor([[1.0], [10.0]])).tolist()
        [[20.0], [0.0]]
    """

    def __init__(
        self, matrix: "Tensor | sparray | spmatrix", device: torch.device | str | None = None
    ) -> None:
        if isinstance(matrix, Tensor):
            if matrix.requires_grad:
                raise InputError("Sparse features are constants: detach them, or pass them dense.")
            coo = matrix.to_sparse_coo().coalesce()
            index, values = coo.indices(), coo.values()
        else:
            checks.check_compressed("Sparse features", matrix)
            coo = matrix.tocoo()
            index = torch.stack([torch.tensor(coo.row), torch.tensor(coo.col)])
            values = torch.tensor(coo.data)
        if len(matrix.shape) != 2 or values.ndim != 1:
            raise InputError(
                f"Sparse features must be a matrix, not of shape {list(matrix.shape)}."
            )
        if not values.isfinite().all():
            raise InputError("Sparse features must be finite.")
        rows, columns = matrix.shape
        self._graph = Graph.from_edge_index(index.flip(0).to(device), (columns, rows))
        self._values = values.to(device)[self._graph._csr.origin]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._graph.num_dst, self._graph.num_src

    def __matmul__(self, weight: Tensor) -> Tensor:
        return sparse_product(self, weight)

    def _take(self, rows: Tensor, entries: int) -> "SparseFeatures":
        """The given rows, which hold `entries` values. Knowing that spares a GPU a stall."""
        indptr, indices, _ = self._graph._csr
        starts = indptr.index_select(0, rows)
        sizes = indptr[1:].index_select(0, rows) - starts
        offsets = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
        places = (starts - offsets[:-1]).repeat_interleave(sizes, output_size=entries)
        places += torch.arange(entries, device=rows.device)
        part = copy.copy(self)
        part._graph = Graph._unchecked(
            Csr(offsets, indices.index_select(0, places), None), self.shape[1]
        )
        part._values = self._values.index_select(0, places)
        return part

    def adjacency(self, dtype: torch.dtype) -> Adjacency:
        """The matrix in the form that multiplies weights of `dtype`."""
        real = checks.real_dtype(dtype)
        transpose: list[Tensor]
        values, transpose = self._graph.cached(
            (Adjacency, real), lambda: (self._values.to(real), [])
        )
        return Adjacency._shared(self._graph, values, None, transpose)


def sparse_product(
    x: SparseFeatures,
    weight: Tensor,
    *,
    bias: Tensor | None = None,
    relu: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """`dropout(relu(x @ weight + bias))`, in one pass.

    Args:
        x: `[rows, columns]`.
        weight: `[columns, width]`.
        bias: `[width]`, added before ReLU.
        relu: apply ReLU to the result, in the same pass.
        dropout: the probability of then zeroing an element. Pass 0 when evaluating.

    Returns:
        `[rows, width]`.
    """
    if not isinstance(x, SparseFeatures):
        x = SparseFeatures(x)
    weight = checks.matrix("weight", weight, x.shape[1])
    return aggregate(weight, x.adjacency(weight.dtype), bias=bias, relu=relu, dropout=dropout)
