"""The matrix that propagation multiplies by: gated (Eq. 3) or not, and normalised."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from tougda_fast.backends import dispatch, kernels
from tougda_fast.errors import InputError
from tougda_fast.graph import Csr, Graph, SampledGraph, lasting
from tougda_fast.ops import checks, sampled

GateMode = Literal["hard", "relaxed", "mean"]
Norm = Literal["sym", "mean", "none"]
Settings = tuple[Any, ...]  # the fields of `kernels.Weigh`, from `seed` on

_MODES = {"hard": kernels.HARD, "relaxed": kernels.RELAXED, "mean": kernels.MEAN_GATE}
_NORMS = {"sym": kernels.SYMMETRIC, "mean": kernels.MEAN_NORM, "none": kernels.NO_NORM}


class Adjacency:
    """A sparse matrix on a graph, plus a diagonal. Several products may share one.

    `normalized_adjacency` and `gated_adjacency` make the usual ones. Changing `values` or
    `diagonal` in place changes this matrix and no other.

    Args:
        graph: the places of the entries. A row receives and a column sends.
        values: `[edges]`, in the order of `graph.csr`. None stands for all 1.
        diagonal: `[nodes]`, added to the matrix of a square graph.
        mostly_zero: a hint that many values are exactly 0, which the kernel then skips.

    Examples:
        >>> from tougda_fast import ops
        >>> graph = Graph.from_edge_index(torch.tensor([[0], [1]]))
        >>> matrix = ops.Adjacency(graph, torch.tensor([3.0]), diagonal=torch.ones(2))
        >>> ops.aggregate(torch.eye(2), matrix).tolist()
        [[1.0, 0.0], [3.0, 1.0]]
    """

    def __init__(
        self,
        graph: Graph,
        values: Tensor | None,
        diagonal: Tensor | None = None,
        mostly_zero: bool = False,
    ) -> None:
        checks.check_graph(graph)
        self._graph, self._mostly_zero = graph, bool(mostly_zero)
        self._values, self._diagonal = values, diagonal  # each product checks their sizes
        # None unless the tensors are constants that no user holds, and that a cache may share.
        # Then it holds the values in the order of the graph's transpose, once they are needed.
        self._transpose: list[Tensor] | None = None

    @classmethod
    def _shared(
        cls, graph: Graph, values: Tensor | None, diagonal: Tensor | None, transpose: list[Tensor]
    ) -> "Adjacency":
        """A matrix on tensors from a cache."""
        adjacency = cls(graph, values, diagonal)
        adjacency._transpose = transpose
        return adjacency

    @property
    def graph(self) -> Graph:
        """The places of the entries."""
        return self._graph

    @property
    def values(self) -> Tensor | None:
        """`[edges]`, in the order of `graph.csr`. None stands for all 1."""
        self._stop_sharing()
        return self._values

    @property
    def diagonal(self) -> Tensor | None:
        """`[nodes]`, or None if there is none."""
        self._stop_sharing()
        return self._diagonal

    def constant(self) -> "Adjacency":
        """A copy for reuse. It has no gradient, and keeps its transpose between backward passes."""
        return Adjacency._shared(
            self._graph, lasting_copy(self._values), lasting_copy(self._diagonal), []
        )

    def _stop_sharing(self) -> None:
        """Whoever reads a tensor may change it, so it leaves the cache and its transpose first."""
        if self._transpose is not None:
            self._values, self._diagonal = lasting_copy(self._values), lasting_copy(self._diagonal)
            self._transpose = None

    def _replace(self, **changes: Any) -> "Adjacency":
        """A matrix with other values for some of the constructor's arguments."""
        own = {"graph": self._graph, "values": self.values, "diagonal": self.diagonal}
        return Adjacency(**{**own, "mostly_zero": self._mostly_zero, **changes})

    def _with_diagonal(self, diagonal: Tensor) -> "Adjacency":
        """`_replace(diagonal=...)` with no copy, for a result that no user sees."""
        adjacency = Adjacency(self._graph, self._values, diagonal)
        adjacency._transpose = self._transpose
        return adjacency

    def _transposed_values(self, values: Tensor | None) -> Tensor | None:
        """A constant's checked `values`, in the order of the transpose. None for other matrices."""
        if self._transpose is None or values is None or torch.compiler.is_compiling():
            return None
        if not self._transpose:
            entry: Any = self._graph._transposed.origin
            self._transpose.append(values.index_select(0, entry))
        return self._transpose[0]


def lasting_copy(x: Tensor | None) -> Tensor | None:
    """A copy with no gradient, which may outlive inference mode."""
    with lasting():
        return x if x is None else x.detach().clone()


def draw_seed(device: torch.device) -> Tensor:
    """A kernel's seed, from torch's generator. As a tensor, it stays visible to the compiler."""
    return torch.randint(2**63 - 1, (1,), device=device)


def weigh_backward(
    forward: kernels.Weigh, transposed: Csr, saved: Sequence[Tensor], *grads: Tensor | None
) -> list[Tensor | None]:
    """The gradients of the scores and weights that `forward` was given.

    `saved` is its outputs but for `kl`; `grads` belong to the values, the diagonal and `kl`.
    """
    rest: tuple[Any, ...] = (transposed.indptr, transposed.origin, *saved, *grads)
    results = dispatch.weigh_backward(kernels.WeighBackward(forward, *rest))
    return [None if x is None else grad for x, grad in zip(forward[3:7], results, strict=True)]


class _Weigh(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        score_dst: Tensor | None,
        score_src: Tensor | None,
        edge_score: Tensor | None,
        edge_weight: Tensor | None,
        structure: tuple[Csr, Csr],
        settings: Settings,
    ) -> tuple[Tensor, Tensor, Tensor]:
        inputs = score_dst, score_src, edge_score, edge_weight
        values, diagonal, scale, kl, counts = dispatch.weigh(
            kernels.Weigh(*structure[0], *inputs, *settings)
        )
        ctx.save_for_backward(*inputs, values, diagonal, scale, counts)
        ctx.structure, ctx.settings = structure, settings
        return values, diagonal, kl

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        checks.refuse_second_derivative()
        saved, (csr, transposed) = ctx.saved_tensors, ctx.structure
        forward = kernels.Weigh(*csr, *saved[:4], *ctx.settings)
        upstream = [grad.contiguous() for grad in grads]
        return *weigh_backward(forward, transposed, saved[4:], *upstream), None, None


def _weigh(
    graph: Graph, inputs: tuple[Tensor | None, ...], settings: Settings
) -> tuple[Tensor, Tensor, Tensor]:
    if checks.needs_gradient(*inputs):
        return _Weigh.apply(*inputs, (graph._csr, graph._transposed), settings)
    arguments: tuple[Any, ...] = (*graph._csr, *inputs, *settings)
    values, diagonal, _, kl, _ = dispatch.weigh(kernels.Weigh(*arguments))
    return values, diagonal, kl


def _ungated_settings(norm: Norm, loop_weight: float, dtype: torch.dtype) -> Settings:
    numbers = float(loop_weight), 1.0, 0.5, 0, dtype == torch.float64
    return None, kernels.UNGATED, _NORMS[norm], *numbers


def _corrected(
    graph: SampledGraph,
    raw: tuple[Tensor, Tensor],
    norm: Norm,
    loop_weight: float,
    edge_weight: Tensor | None,
    keep: Tensor | float = 1.0,
) -> tuple[Tensor, Tensor]:
    """Normalise a sample's values and diagonal by estimates of the whole graph's degrees."""
    counted = None
    if norm == "mean":
        settings = _ungated_settings("none", loop_weight, raw[0].dtype)
        counted = graph.cached((_corrected, settings), lambda: _weigh(graph, (None,) * 4, settings))
    unseen = graph._unseen_entries if edge_weight is None else graph._unseen_weight
    return sampled.corrected(graph, raw, keep * unseen, norm, counted and counted[:2])


def check_gates(mode: GateMode, prior: float, temperature: float, norm: Norm) -> None:
    checks.check_choice("mode", mode, _MODES)
    checks.check_choice("norm", norm, _NORMS)
    if not 0 < prior < 1:
        raise InputError(f"prior must be strictly between 0 and 1, not {prior}.")
    if not temperature > 0:
        raise InputError(f"temperature must be positive, not {temperature}.")


def gate_settings(
    graph: Graph, mode: GateMode, prior: float, temperature: float, norm: Norm, dtype: torch.dtype
) -> Settings:
    """Check the settings of one draw, and take its seed."""
    checks.check_graph(graph, square_for="Gating")
    check_gates(mode, prior, temperature, norm)
    seed = None if mode == "mean" else draw_seed(graph.device)
    numbers = 1.0, float(temperature), float(prior), graph.boundary, dtype == torch.float64
    return seed, _MODES[mode], _NORMS[norm], *numbers


def node_scores(
    graph: Graph, score_dst: Any, score_src: Any, dtype: torch.dtype
) -> tuple[Any, Any]:
    """The two, checked."""
    if score_dst is None or score_src is None:
        raise InputError("score_dst and score_src must be tensors, not None.")
    if score_src is score_dst:
        score_src = checks.alias(score_src)
    return (
        checks.vector("score_dst", score_dst, graph.num_dst, dtype, graph.device),
        checks.vector("score_src", score_src, graph.num_src, dtype, graph.device),
    )


def edge_terms(
    graph: Graph, edge_score: Tensor | None, edge_weight: Tensor | None, dtype: torch.dtype
) -> tuple[Tensor | None, Tensor | None]:
    """The two, checked."""
    return (
        checks.vector("edge_score", edge_score, graph.num_edges, dtype, graph.device),
        checks.vector("edge_weight", edge_weight, graph.num_edges, dtype, graph.device),
    )


def gated_adjacency(
    graph: Graph,
    score_dst: Tensor,
    score_src: Tensor,
    edge_score: Tensor | None = None,
    edge_weight: Tensor | None = None,
    *,
    mode: GateMode = "hard",
    prior: float = 0.5,
    temperature: float = 0.05,
    norm: Norm = "sym",
    dtype: torch.dtype = torch.float32,
) -> tuple[Adjacency, Tensor]:
    """Draw the gates of Eq. 3 once, as a matrix that several products can share.

    Args:
        graph: a square graph.
        score_dst: `[nodes]`, each node's part of the logit of an edge that it receives.
        score_src: `[nodes]`, its part for an edge that it sends.
        edge_score: `[edges]`, added to the logits, in the order that the graph was built from.
        edge_weight: `[edges]`, in the same order.
        mode: "hard", "relaxed" or "mean", as in `gated_propagate`.
        prior: the keep probability that `kl` measures against.
        temperature: of the "relaxed" draws.
        norm: "sym", "mean" or "none", as in `gated_propagate`.
        dtype: that of the features which the matrix will multiply.

    Returns:
        adjacency: the gated, normalised matrix, with its self loops.
        kl: a scalar, as in `gated_propagate`.
    """
    check_gates(mode, prior, temperature, norm)
    fused_norm: Norm = "none" if isinstance(graph, SampledGraph) else norm
    settings = gate_settings(graph, mode, prior, temperature, fused_norm, dtype)
    scores = node_scores(graph, score_dst, score_src, dtype)
    edge_score, edge_weight = edge_terms(graph, edge_score, edge_weight, dtype)
    values, diagonal, kl = _weigh(graph, (*scores, edge_score, edge_weight), settings)
    if isinstance(graph, SampledGraph):
        keep = sampled.expected_keep(graph, values, edge_weight, scores[0])
        values, diagonal = _corrected(graph, (values, diagonal), norm, 1.0, edge_weight, keep)
    return Adjacency(graph, values, diagonal, mostly_zero=mode == "hard"), kl


def normalized_adjacency(
    graph: Graph,
    edge_weight: Tensor | None = None,
    *,
    norm: Norm = "sym",
    loop_weight: float = 1.0,
    dtype: torch.dtype = torch.float32,
) -> Adjacency:
    """The normalised matrix of a graph, without gates. Without weights, the graph caches it.

    Args:
        graph: square, unless `loop_weight` is 0 and `norm` is not "sym".
        edge_weight: `[edges]`, in the order that the graph was built from.
        norm: "sym", "mean" or "none", as in `propagate`.
        loop_weight: the weight of the self loop that a node without one gets. A node with several
            keeps its last. With 0, self loops are edges like any other.
        dtype: that of the features which the matrix will multiply.

    Returns:
        The matrix, for `aggregate` and `diffuse`.

    Examples:
        >>> from tougda_fast import ops
        >>> graph = Graph.from_edge_index(torch.tensor([[0], [1]]))
        >>> matrix = ops.normalized_adjacency(graph, norm="mean")
        >>> ops.aggregate(torch.eye(2), matrix).tolist()
        [[1.0, 0.0], [0.5, 0.5]]
    """
    checks.check_choice("norm", norm, _NORMS)
    checks.check_graph(
        graph, "norm='sym'" if norm == "sym" else "self_loops" if loop_weight else None
    )
    is_sample = isinstance(graph, SampledGraph)
    if edge_weight is None and norm == "none" and not loop_weight and not is_sample:
        return Adjacency(graph, None)
    weight = checks.vector("edge_weight", edge_weight, graph.num_edges, dtype, graph.device)
    settings = _ungated_settings("none" if is_sample else norm, loop_weight, dtype)

    def compute() -> tuple[Tensor, Tensor | None]:
        values, diagonal, _ = _weigh(graph, (None, None, None, weight), settings)
        if isinstance(graph, SampledGraph):
            return _corrected(graph, (values, diagonal), norm, loop_weight, weight)
        return values, diagonal if loop_weight else None

    if weight is not None:
        return Adjacency(graph, *compute())
    # The cache leaves the graph out of what it keeps: a cycle would delay freeing both.
    kept: tuple[Any, ...] = graph.cached((_Weigh, norm, settings), lambda: (*compute(), []))
    return Adjacency._shared(graph, *kept)
