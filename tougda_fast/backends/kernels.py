"""The contract between the operators and a back end: each kernel's inputs and outputs.

A back end has one function a kernel, such as `aggregate(call: Aggregate, out, dots,
diagonal_dots)`, which fills the outputs that `call.outputs()` allocated. An output that is not
wanted has no elements. Tensors are contiguous and already checked.

A graph is CSR by receiver: `indptr` (int64, a row each and one more) and `indices` (int32, the
sender of each entry). "Real" tensors are float32, or float64 beside float64 features. Fields stand
in the order of `csrc/common/args.h`, after the sizes that `sizes()` gives.

`new_empty` is given its sizes one by one: as a tuple they take 2.6 us in place of 1.0.
"""

from typing import Annotated, NamedTuple

import torch
from torch import Tensor

DTYPES = {torch.float32: 0, torch.float64: 1, torch.bfloat16: 2, torch.float16: 3}
UNGATED, HARD, RELAXED, MEAN_GATE = range(4)
NO_NORM, SYMMETRIC, MEAN_NORM = range(3)

Outputs = tuple[Tensor, ...]
Sizes = tuple[int, ...]
Written = Annotated[Tensor, "written"]  # an input that the kernel changes


def real_dtype(dtype: torch.dtype) -> torch.dtype:
    """The type in which arithmetic on `dtype` is done."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def _csr(like: Tensor, rows: int, entries: int) -> Outputs:
    """Room for indptr, indices and a permutation of the entries."""
    indices = like.new_empty(entries, dtype=torch.int32)
    return like.new_empty(rows + 1), indices, like.new_empty(entries)


class SortEdges(NamedTuple):
    """Sort edges by receiver, then sender, then their given order."""

    senders: Tensor
    receivers: Tensor
    num_src: int
    num_dst: int

    def outputs(self) -> Outputs:
        """indptr, indices, and each entry's place in the given order."""
        return _csr(self.senders, self.num_dst, self.senders.shape[0])

    def sizes(self) -> Sizes:
        return self.senders.shape


class Transpose(NamedTuple):
    """Sort a CSR's entries by sender, stably."""

    indptr: Tensor
    indices: Tensor
    num_src: int

    def outputs(self) -> Outputs:
        """indptr, indices, and each entry's place in the original CSR."""
        return _csr(self.indptr, self.num_src, self.indices.shape[0])

    def sizes(self) -> Sizes:
        return (self.indptr.shape[0] - 1,)


class CutBatch(NamedTuple):
    """Copy the chosen graphs of a packed set into one CSR with its transpose."""

    chosen: Tensor
    ptr: Tensor  # node offsets of the chosen graphs in the batch
    packed_ptr: Tensor
    packed_indptr: Tensor
    packed_indices: Tensor
    packed_t_indptr: Tensor
    packed_t_indices: Tensor
    packed_t_entry: Tensor
    entry_ptr: Tensor  # entry offsets of the chosen graphs in the batch
    num_nodes: int
    num_entries: int

    def outputs(self) -> Outputs:
        """Each node's and each entry's place in the pack; indptr, indices; then the transpose."""
        indptr, indices, entries = _csr(self.ptr, self.num_nodes, self.num_entries)
        transposed = _csr(self.ptr, self.num_nodes, self.num_entries)
        return self.ptr.new_empty(self.num_nodes), entries, indptr, indices, *transposed

    def sizes(self) -> Sizes:
        return self.chosen.shape


class SampleHop(NamedTuple):
    """Draw entries into each of the last `len(ptr) - 1` of `nodes`, and number their senders.

    A node that is to get all its n entries gets them in order. For k < n, its entries are turned by
    a random amount and cut into k even runs, and one is drawn from each run. So the k are distinct,
    and every entry has the chance k / n. The draw depends on `key` and the node alone.
    """

    indptr: Tensor
    indices: Tensor
    nodes: Tensor  # int64 and distinct: all that have been reached so far
    ptr: Tensor  # offsets of the drawn entries
    num_entries: int
    key: int

    def outputs(self) -> Outputs:
        """Each entry's place in the graph; its sender's place among `nodes` and then the new nodes;
        the new nodes, ascending and padded with zeros; and their number."""
        new, count = self.ptr.new_empty, self.num_entries
        return new(count), new(count, dtype=torch.int32), new(count), new(())

    def sizes(self) -> Sizes:
        return self.indptr.shape[0] - 1, self.nodes.shape[0], self.ptr.shape[0] - 1


class Weigh(NamedTuple):
    """Turn gates and edge weights into the values and diagonal of a normalised adjacency.

    An entry weighs its gate times its edge weight. Gated, a self loop weighs nothing, is left out
    of `kl`, and every node gets a loop of `loop_weight`. Ungated with a `loop_weight`, a node keeps
    its last self loop, and gets one of that weight only if it has none.
    """

    indptr: Tensor
    indices: Tensor
    order: Tensor | None  # each entry's place in edge_score and edge_weight, unless it is its own
    score_dst: Tensor | None
    score_src: Tensor | None
    edge_score: Tensor | None
    edge_weight: Tensor | None
    seed: Tensor | None  # one int64, for hard and relaxed gates
    mode: int
    norm: int  # MEAN_NORM divides by the number of entries, the loop included
    loop_weight: float
    temperature: float
    prior: float
    boundary: int  # kl is the mean over rows before this plus the mean over the rest
    double: bool  # whether every floating tensor here is float64, not float32

    def outputs(self) -> Outputs:
        """values, diagonal, each row's scale, kl, and the number of gates in each domain."""
        rows, dtype = self.indptr.shape[0] - 1, torch.float64 if self.double else torch.float32
        values = self.indptr.new_empty(self.indices.shape[0], dtype=dtype)
        new = values.new_empty
        return values, new(rows), new(rows), new(()), new(2)

    def sizes(self) -> Sizes:
        return (self.indptr.shape[0] - 1,)


class WeighBackward(NamedTuple):
    """The gradients of `Weigh`, from its call, its outputs and their gradients."""

    forward: Weigh
    t_indptr: Tensor
    t_entry: Tensor
    values: Tensor
    diagonal: Tensor
    scale: Tensor
    gate_counts: Tensor
    grad_values: Tensor
    grad_diagonal: Tensor | None
    grad_kl: Tensor | None

    def outputs(self) -> Outputs:
        """The gradients of score_dst, score_src, edge_score and edge_weight."""
        call = self.forward
        inputs = call.score_dst, call.score_src, call.edge_score, call.edge_weight
        return tuple([self.values.new_empty(0 if x is None else x.shape[0]) for x in inputs])

    def sizes(self) -> Sizes:
        return self.forward.sizes()


class Aggregate(NamedTuple):
    """out = dropout(relu(gain * (A @ h + diagonal * h) + residual_gain * residual + bias)).

    With a `probe` there is no residual, bias, ReLU or dropout, and two more outputs: for each entry
    (row, j), gain * <probe[row], h[j]>, and likewise for the diagonal.
    """

    indptr: Tensor | None  # None: no entries, and as many rows as h
    indices: Tensor | None
    entry: Tensor | None  # each entry's place in values and dots, unless it is its own
    values: Tensor | None  # real; None: all 1
    diagonal: Tensor | None  # real
    h: Tensor
    residual: Tensor | None = None
    bias: Tensor | None = None  # real
    seed: Tensor | None = None  # one int64; None: no dropout
    probe: Tensor | None = None
    gain: float = 1.0
    residual_gain: float = 1.0
    relu: bool = False
    dropout: float = 0.0
    skip_zeros: bool = False  # a hint that many values are exactly 0

    def outputs(self) -> Outputs:
        """out, the entries' dot products, and the diagonal's."""
        rows = self.h.shape[0] if self.indptr is None else self.indptr.shape[0] - 1
        probed, real = self.probe is not None, real_dtype(self.h.dtype)
        entries = self.indices.shape[0] if probed and self.indices is not None else 0
        return (
            self.h.new_empty(rows, self.h.shape[1]),
            self.h.new_empty(entries, dtype=real),
            self.h.new_empty(rows if probed and self.diagonal is not None else 0, dtype=real),
        )

    def sizes(self) -> Sizes:
        num_src, width = self.h.shape
        rows = num_src if self.indptr is None else self.indptr.shape[0] - 1
        return DTYPES[self.h.dtype], rows, width, num_src


class EpilogueBackward(NamedTuple):
    """Take a gradient back through the dropout, ReLU and bias of `Aggregate`."""

    grad_out: Tensor
    out: Tensor | None  # given after ReLU, and then it alone says which elements passed
    seed: Tensor | None
    dropout: float
    with_bias: bool

    def outputs(self) -> Outputs:
        """The gradient before the epilogue (unless it equals grad_out), and the bias's."""
        grad, masked = self.grad_out, self.out is not None or self.seed is not None
        grad_bias = grad.new_empty(
            grad.shape[1] if self.with_bias else 0, dtype=real_dtype(grad.dtype)
        )
        return grad.new_empty(*grad.shape) if masked else grad.new_empty(0), grad_bias

    def sizes(self) -> Sizes:
        return DTYPES[self.grad_out.dtype], *self.grad_out.shape


class RectifiedProduct(NamedTuple):
    """x @ weight in float32, for an x that is mostly zeros. Both widths are multiples of 64."""

    x: Tensor
    weight: Tensor

    def outputs(self) -> Outputs:
        return (self.x.new_empty(self.x.shape[0], self.weight.shape[1]),)

    def sizes(self) -> Sizes:
        return self.x.shape[0], *self.weight.shape


class RectifiedProductBackward(NamedTuple):
    """The gradients of `RectifiedProduct`. That of x may be left 0 wherever x is."""

    grad_out: Tensor
    x: Tensor
    weight: Tensor

    def outputs(self) -> Outputs:
        return self.x.new_empty(*self.x.shape), self.x.new_empty(*self.weight.shape)

    def sizes(self) -> Sizes:
        return self.x.shape[0], *self.weight.shape


class NarrowProduct(NamedTuple):
    """x @ weight.T + bias, for many rows and a small weight. All tensors have one dtype."""

    x: Tensor
    weight: Tensor
    bias: Tensor  # of the first outputs; the others have none
    by_output: bool  # whether the result is transposed, to [outputs, rows]

    def outputs(self) -> Outputs:
        rows, outputs = self.x.shape[0], self.weight.shape[0]
        new = self.x.new_empty
        return (new(outputs, rows) if self.by_output else new(rows, outputs),)

    def sizes(self) -> Sizes:
        return DTYPES[self.x.dtype], *self.x.shape, self.weight.shape[0], self.bias.shape[0]


class NarrowProductBackward(NamedTuple):
    """The gradients of `NarrowProduct`."""

    grad_out: Tensor
    x: Tensor
    weight: Tensor
    grad_x: Written  # with no elements if it is not wanted
    add: bool  # whether to add to what grad_x holds, or replace it
    biases: int
    by_output: bool

    def outputs(self) -> Outputs:
        """The gradients of the weight and the bias."""
        return self.x.new_empty(*self.weight.shape), self.x.new_empty(self.biases)

    def sizes(self) -> Sizes:
        return DTYPES[self.x.dtype], *self.x.shape, self.weight.shape[0]


class Reductions(NamedTuple):
    """Where each reduction sits among the column blocks of the output, or -1."""

    blocks: int
    sum: int
    mean: int
    max: int
    min: int


class SegmentReduce(NamedTuple):
    """Reduce each run of rows. An empty one gives 0, and NaN spreads."""

    src: Tensor
    indptr: Tensor
    at: Reductions

    def outputs(self) -> Outputs:
        return (self.src.new_empty(self.indptr.shape[0] - 1, self.at.blocks * self.src.shape[1]),)

    def sizes(self) -> Sizes:
        return DTYPES[self.src.dtype], self.indptr.shape[0] - 1, self.src.shape[1]


class SegmentReduceBackward(NamedTuple):
    """The gradient of `SegmentReduce`. Rows that tie for an extremum, or are NaN, share it."""

    grad_out: Tensor
    src: Tensor | None  # src and out are given for max and min only
    out: Tensor | None
    indptr: Tensor
    at: Reductions
    rows: int

    def outputs(self) -> Outputs:
        return (self.grad_out.new_empty(self.rows, self.grad_out.shape[1] // self.at.blocks),)

    def sizes(self) -> Sizes:
        segments, columns = self.grad_out.shape
        return DTYPES[self.grad_out.dtype], segments, columns // self.at.blocks
