"""What the drop-in layers share: the arguments of PyG's `MessagePassing`, on our product."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.errors import InputError
from tougda_fast.nn.connectivity import Edges, as_graph, is_matrix
from tougda_fast.nn.linear import Linear
from tougda_fast.ops import Adjacency, checks
from tougda_fast.ops.adjacency import Norm

Features = Tensor | tuple[Tensor, Tensor | None]  # or those of the senders and of the receivers
Size = tuple[int | None, int | None] | None

_AGGREGATIONS: dict[str, Norm] = {
    "add": "none",
    "sum": "none",
    "mean": "mean",
    "SumAggregation()": "none",  # how PyG's modules print
    "MeanAggregation()": "mean",
}


def pair(x: Features) -> tuple[Tensor, Tensor | None]:
    return (x[0], x[1]) if isinstance(x, (tuple, list)) else (x, x)


def reset(*parts: object) -> None:
    """Reset each part that knows how, and otherwise what it holds."""
    for part in parts:
        if hasattr(part, "reset_parameters"):
            part.reset_parameters()
        elif isinstance(part, torch.nn.Module):
            reset(*part.children())


class Propagating(torch.nn.Module):
    """out_i = the sum or mean of w_e * x_j, over edges e from j to i.

    Args:
        aggr: "add", "sum" or "mean", or PyG's module for one of them.
        aggr_kwargs: must be empty, since those take no arguments.
        flow: "source_to_target", or "target_to_source" if row 1 of `edge_index` sends.
        node_dim: the dimension of the features that runs over nodes.
        decomposed_layers: PyG's bound on the edges-by-width tensor, which here never exists.
    """

    def __init__(
        self,
        aggr: str | torch.nn.Module = "add",
        *,
        aggr_kwargs: dict[str, Any] | None = None,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
    ) -> None:
        super().__init__()
        if str(aggr) not in _AGGREGATIONS or aggr_kwargs:
            raise InputError(
                f"aggr must be add, sum or mean, with no aggr_kwargs, not {aggr!r}. "
                "For the others, use PyG's layer."
            )
        checks.check_choice("flow", flow, ("source_to_target", "target_to_source"))
        self.aggr, self.flow, self.node_dim = str(aggr), flow, node_dim
        self.decomposed_layers = decomposed_layers
        self._norm, self._reverse = _AGGREGATIONS[self.aggr], flow == "target_to_source"

    def _count(self, x: Tensor) -> int:
        """The number of nodes."""
        if not isinstance(x, Tensor):
            raise InputError(f"{type(self).__name__} needs x as a tensor, not {type(x).__name__}.")
        if not -x.ndim <= self.node_dim < x.ndim:
            raise InputError(f"x must have shape [nodes, channels], not {list(x.shape)}.")
        return x.shape[self.node_dim]

    def _bipartite(self, x: tuple[Any, Any], edges: Edges, size: Size) -> tuple[Tensor, Adjacency]:
        """The senders' features, and the matrix of a plain sum or mean."""
        counts = [None if side is None else self._count(side) for side in x]
        for k, given in enumerate(size or ()):
            if given is not None and counts[k] is not None and given != counts[k]:
                raise InputError(f"size is {size}, but x is for {tuple(counts)} nodes.")
            counts[k] = counts[k] if given is None else given
        messages, num_dst = (x[1], counts[0]) if self._reverse else (x[0], counts[1])
        graph, weight = as_graph(edges, self._count(messages), num_dst, None, self._reverse)
        if is_matrix(edges) and not isinstance(edges, Tensor):
            weight = None  # as in PyG, which uses a torch matrix's values and no others
        return messages, ops.normalized_adjacency(
            graph, weight, norm=self._norm, loop_weight=0.0, dtype=messages.dtype
        )

    def _is_flat(self, x: Tensor) -> bool:
        return x.ndim == 2 and self.node_dim in (0, -2)

    def _flattened(self, product: Callable[..., Tensor], x: Tensor, *rest: Any) -> Tensor:
        """`product(x, *rest)`, with every dimension of `x` but the nodes' folded into its width."""
        if self._is_flat(x):
            return product(x, *rest)
        moved = x.movedim(self.node_dim, 0)
        out = product(moved.unsqueeze(-1).flatten(1), *rest)
        return out.view(out.shape[0], *moved.shape[1:]).movedim(0, self.node_dim)

    def _diffuse_linear(
        self,
        x: Tensor,
        adjacency: Adjacency,
        lin: Linear,
        bias: Tensor | None,
        steps: int = 1,
        residual: Tensor | None = None,
    ) -> Tensor:
        """`adjacency ** steps @ x @ lin.weight.T + bias + residual`, in the cheaper order."""
        # Propagating a constant first needs no backward product.
        passes = 1 if torch.is_grad_enabled() and not x.requires_grad else 2
        narrows = 2 * lin.out_features <= passes * x.shape[-1]
        graph = adjacency.graph
        if self._is_flat(x) and (
            (narrows and graph.num_src <= graph.num_dst) or x.layout != torch.strided
        ):
            return ops.diffuse(lin(x, False), adjacency, steps, residual=residual, bias=bias)
        out = lin(self._flattened(ops.diffuse, x, adjacency, steps))
        if bias is not None and lin.bias is None:
            out = out.add_(bias)
        return out if residual is None else out.add_(residual)
