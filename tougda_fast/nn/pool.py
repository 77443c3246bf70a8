"""From the nodes of each graph in a batch to one row a graph (Eq. 4)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.graph import plain
from tougda_fast.ops.segments import Segments, group_rows, layout, segment_reduce


def _pool(x: Tensor, batch: Tensor | None, size: int | None, reduce: str | Sequence[str]) -> Tensor:
    """The nodes run along the last dimension but one, or along the only one."""
    if not isinstance(x, Tensor) or x.ndim == 0:
        raise InputError("x must be a tensor of shape [nodes, channels].")
    if x.ndim > 2:
        if not isinstance(reduce, str):
            return torch.cat([_pool(x, batch, size, name) for name in reduce], dim=-1)
        moved = x.movedim(-2, 0)
        out = _pool(moved.flatten(1), batch, size, reduce).unflatten(1, moved.shape[1:])
        return out[0] if batch is None else out.movedim(0, -2)
    if batch is None:
        whole = torch.arange(2, device=x.device) * x.shape[0]
        return segment_reduce(x, Segments._unchecked(whole, x.shape[0]), reduce)
    return segment_reduce(*group_rows(x, plain(batch), size), reduce)


def global_add_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """Sum the nodes of each graph. A drop-in for PyG's function.

    Args:
        x: `[nodes, channels]`.
        batch: integers `[nodes]`, each node's graph, in any order. None stands for one graph.
        size: the number of graphs. By default, one more than the largest in `batch`.

    Returns:
        `[graphs, channels]`. A graph with no nodes gives 0.

    Examples:
        >>> global_add_pool(torch.tensor([[1.0], [3.0], [5.0]]), torch.tensor([0, 0, 1])).tolist()
        [[4.0], [5.0]]
    """
    return _pool(x, batch, size, "sum")


def global_mean_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """Average the nodes of each graph. A drop-in for PyG's function.

    Args:
        x: `[nodes, channels]`.
        batch: integers `[nodes]`, each node's graph, in any order. None stands for one graph.
        size: the number of graphs. By default, one more than the largest in `batch`.

    Returns:
        `[graphs, channels]`. A graph with no nodes gives 0.
    """
    return _pool(x, batch, size, "mean")


def global_max_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """Take each channel's maximum over the nodes of each graph. A drop-in for PyG's function.

    Args:
        x: `[nodes, channels]`.
        batch: integers `[nodes]`, each node's graph, in any order. None stands for one graph.
        size: the number of graphs. By default, one more than the largest in `batch`.

    Returns:
        `[graphs, channels]`. A graph with no nodes gives 0.
    """
    return _pool(x, batch, size, "max")


class Readout(torch.nn.Module):
    """TO-UGDA's readout: `out_g = reduce(x_i for the nodes i of graph g)` (Eq. 4).

    Args:
        reduce: "sum", "mean", "max" or "min"; or several, which take one pass and stand side by
            side in the result.

    Examples:
        >>> x, batch = torch.tensor([[1.0], [3.0], [5.0]]), torch.tensor([0, 0, 1])
        >>> Readout(["mean", "max"])(x, batch).tolist()
        [[2.0, 3.0], [5.0, 5.0]]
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
        """Reduce the nodes of each graph. With neither `batch` nor `ptr`, `x` is one graph.

        Args:
            x: `[nodes, channels]`.
            batch: integers `[nodes]`, each node's graph, in any order.
            ptr: integers `[graphs + 1]`, the graphs' offsets in `x`. They take precedence, and
                are faster.
            size: the number of graphs. By default, as many as `batch` or `ptr` shows.

        Returns:
            `[graphs, reductions * channels]`. A graph with no nodes gives 0.
        """
        if ptr is None:
            if not isinstance(batch, Segments):
                return _pool(x, batch, size, self.reduce)
            ptr = batch
        out = segment_reduce(x, ptr, self.reduce)
        if size is not None and size != out.shape[0]:
            raise InputError(f"size is {size}, but ptr is for {out.shape[0]} graphs.")
        return out

    def extra_repr(self) -> str:
        return repr(self.reduce)
