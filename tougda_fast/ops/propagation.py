"""Message passing without gates."""

from torch import Tensor

from tougda_fast.graph import Graph
from tougda_fast.ops import checks
from tougda_fast.ops.adjacency import Norm, normalized_adjacency
from tougda_fast.ops.product import diffuse


def propagate(
    h: Tensor,
    graph: Graph,
    edge_weight: Tensor | None = None,
    norm: Norm = "sym",
    self_loops: bool = True,
    steps: int = 1,
    *,
    teleport: float = 0.0,
    bias: Tensor | None = None,
    relu: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """Sum each node's incoming messages.

    Args:
        h: `[senders, width]`.
        graph: square, unless there are no self loops to add, no "sym" and only one plain step.
        edge_weight: `[edges]`, in the order that the graph was built from.
        norm: "sym" divides by the root of both ends' weighted in-degrees, as GCN does; "mean" by
            the receiver's number of edges; "none" by nothing.
        self_loops: as in PyG, give every node exactly one: its own last, or a new one of weight 1.
        steps: how often to propagate, as in `diffuse`.
        teleport: the fraction of `h` that each step mixes back in.
        bias: `[width]`, added before ReLU.
        relu: apply ReLU to the result, in the same pass.
        dropout: the probability of then zeroing an element. Pass 0 when evaluating.

    Returns:
        `[receivers, width]`.

    Examples:
        >>> import torch
        >>> graph = Graph.from_edge_index(torch.tensor([[0, 1], [2, 2]]))
        >>> h = torch.tensor([[1.0], [3.0], [8.0]])
        >>> propagate(h, graph, norm="mean", self_loops=False).tolist()
        [[0.0], [0.0], [2.0]]
    """
    h = checks.matrix("h", h)
    adjacency = normalized_adjacency(
        graph, edge_weight, norm=norm, loop_weight=float(self_loops), dtype=h.dtype
    )
    return diffuse(h, adjacency, steps, teleport, bias=bias, relu=relu, dropout=dropout)
