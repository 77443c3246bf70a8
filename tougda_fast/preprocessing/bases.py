"""The directions in which features vary most, alone or once averaged over neighbours."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tougda_fast.data.arrays import Array, Matrix
from tougda_fast.data.blocks import by_columns, by_rows, row_spans, rows_of
from tougda_fast.loaders.batching import Prepared
from tougda_fast.ops import SparseFeatures, diffuse
from tougda_fast.preprocessing.transforms import adjacency_of, as_operand

_ITERATIONS, _SPARE = 5, 16  # of subspace iteration, and the extra directions that it carries


class Covariance:
    """The covariance of some domains' features, as products, so that it is never formed."""

    def __init__(self, domains: Sequence[Prepared]) -> None:
        self._parts = [_Part(domain) for domain in domains]
        self._columns = domains[0].x.shape[1]

    def directions(self, width: int, steps: int = 0) -> Array:
        """`[columns, width]`: orthonormal, with the direction that varies most first.

        With `steps`, covariance is taken between nodes that many edges apart. Such directions
        survive smoothing, and tie the words of one domain to those of the other.
        """

        def times(basis: Tensor) -> Tensor:
            return torch.stack([part.covariance_times(basis, steps) for part in self._parts]).sum(0)

        basis = torch.eye(self._columns) if self._columns <= 3 * width else None
        if basis is None:
            basis = torch.randn(self._columns, width + _SPARE)
            for _ in range(_ITERATIONS):
                basis = torch.linalg.qr(times(basis)).Q
        basis = basis @ torch.linalg.eigh(basis.T @ times(basis)).eigenvectors.flip(1)[:, :width]
        # LAPACK's signs turn on rounding, so they would differ between machines and thread counts.
        return np.ascontiguousarray((basis * torch.where(basis.pow(3).sum(0) < 0, -1, 1)).numpy())


class _Part:
    def __init__(self, domain: Prepared) -> None:
        self._x, self._adjacency = domain.x, adjacency_of(domain)
        # Arranging sparse rows costs more than a product. It is kept if there is only one block.
        self._arranged: dict[bool, Tensor | SparseFeatures] | None = (
            {} if len(row_spans(domain.x)) == 1 else None
        )

    def _operand(self, rows: Matrix, transposed: bool) -> Tensor | SparseFeatures:
        kept = {} if self._arranged is None else self._arranged
        if transposed not in kept:
            kept[transposed] = as_operand(rows.T if transposed else rows)
        return kept[transposed]

    def covariance_times(self, basis: Tensor, steps: int) -> Tensor:
        def smoothed(z: Tensor) -> Tensor:
            z = diffuse(z - z.mean(0), self._adjacency, steps)
            return z.sub_(z.mean(0))

        projected = by_rows(lambda rows: (self._operand(rows, False) @ basis).numpy(), self._x)
        z = torch.from_numpy(by_columns(smoothed, projected))
        total = torch.zeros_like(basis)
        for span in row_spans(self._x):
            total += self._operand(rows_of(self._x, span), True) @ z[span]
        return total
