"""From the nodes of each graph in a batch to one row a graph (Eq. 4)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..graph import Graph
from ..ops.segments import Segments, layout, segment_reduce


class Readout(torch.nn.Module):
    """out_g = reduce of x_i over the nodes i of graph g (Eq. 4).

    Args:
        reduce: "sum", "mean", "max" or "min", or several, which take one pass and stand side by side.
    """

    def __init__(self, reduce: str | Sequence[str] = "mean") -> None:
        super().__init__()
        layout(reduce)
        self.reduce = reduce if isinstance(reduce, str) else tuple(reduce)

    def forward(
        self,
        x: Tensor,
        batch: Tensor | Segments | None = None,
        ptr: Tensor | Segments | None = None,
        size: int | None = None,
    ) -> Tensor:
        if ptr is None and isinstance(batch, Segments):
            ptr = batch
        if ptr is None and batch is None:
            ptr = torch.tensor([0, len(x)], device=x.device)
        if ptr is None:
            assert isinstance(batch, Tensor)
            size = int(batch.max()) + 1 if size is None else size
            nodes = torch.arange(len(x), device=x.device)
            ptr, _, order = Graph.from_edge_index((nodes, batch), (len(x), size)).csr
            x = x[order]
        return segment_reduce(x, ptr, self.reduce)
