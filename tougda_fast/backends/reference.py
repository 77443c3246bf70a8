"""Every kernel in plain torch: the specification, and the back end where no other can run."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from tougda_fast.backends import kernels
from tougda_fast.backends.philox import drop_out, dropout_gain, gate_numbers, words_at

_LOGIT_LIMIT = 40.0
_CHUNK_ELEMENTS = 1 << 22  # bounds the entries-by-width tensors


def _rows(indptr: Tensor, entries: int) -> Tensor:
    """The row of each entry."""
    return torch.repeat_interleave(indptr.diff(), output_size=entries)


def _sum_by(index: Tensor, terms: Tensor, count: int) -> Tensor:
    return terms.new_zeros((count, *terms.shape[1:])).index_add_(0, index, terms)


def _fill(*pairs: tuple[Tensor, Tensor]) -> None:
    """Copy each result into its output, if that is wanted."""
    for output, result in pairs:
        if output.numel():
            output.copy_(result)


def _sort(keys: Tensor, others: Tensor, indptr: Tensor, indices: Tensor) -> Tensor:
    keys, order = keys.long().sort(stable=True)
    starts = torch.searchsorted(keys, torch.arange(len(indptr), device=keys.device))
    _fill((indptr, starts), (indices, others[order]))
    return order


def sort_edges(call: kernels.SortEdges, indptr: Tensor, indices: Tensor, order: Tensor) -> None:
    senders, by_sender = call.senders.sort(stable=True)
    order.copy_(by_sender[_sort(call.receivers[by_sender], senders, indptr, indices)])


def transpose(call: kernels.Transpose, indptr: Tensor, indices: Tensor, entry: Tensor) -> None:
    entry.copy_(_sort(call.indices, _rows(call.indptr, len(entry)), indptr, indices))


def cut_batch(call: kernels.CutBatch, nodes: Tensor, entries: Tensor, *csr: Tensor) -> None:
    indptr, indices, t_indptr, t_indices, t_entry = csr
    first_node = call.packed_ptr[call.chosen]
    node_shift = first_node - call.ptr[:-1]
    entry_shift = call.packed_indptr[first_node] - call.entry_ptr[:-1]
    of_node, of_entry = _rows(call.ptr, len(nodes)), _rows(call.entry_ptr, len(entries))
    nodes.copy_(torch.arange(len(nodes), device=nodes.device) + node_shift[of_node])
    entries.copy_(torch.arange(len(entries), device=nodes.device) + entry_shift[of_entry])
    for offsets, packed in ((indptr, call.packed_indptr), (t_indptr, call.packed_t_indptr)):
        offsets[:-1] = packed[nodes] - entry_shift[of_node]
        offsets[-1:].fill_(len(entries))
    indices.copy_(call.packed_indices[entries] - node_shift[of_entry])
    t_indices.copy_(call.packed_t_indices[entries] - node_shift[of_entry])
    t_entry.copy_(call.packed_t_entry[entries] - entry_shift[of_entry])


def sample_hop(
    call: kernels.SampleHop, entries: Tensor, senders: Tensor, fresh: Tensor, num_fresh: Tensor
) -> None:
    row = _rows(call.ptr, len(entries))
    node = call.nodes[len(call.nodes) - (len(call.ptr) - 1) + row]
    k, wanted = torch.arange(len(row), device=row.device) - call.ptr[row], call.ptr.diff()[row]
    first, degree = call.indptr[node], call.indptr[node + 1] - call.indptr[node]

    def below(bound: Tensor, number: Tensor) -> Tensor:
        words = words_at(call.key, number // 4 << 32 | node)
        return words.gather(1, (number % 4).unsqueeze(1)).squeeze(1) * bound >> 32

    begin, end = k * degree // wanted, (k + 1) * degree // wanted
    drawn = (below(degree, k * 0) + begin + below(end - begin, k + 1)) % degree
    entries.copy_(first + torch.where(wanted == degree, k, drawn))
    reached = call.indices[entries].long()
    new = reached[~torch.isin(reached, call.nodes)].unique()
    ascending, places = torch.cat([call.nodes, new]).sort()
    senders.copy_(places[torch.searchsorted(ascending, reached)])
    fresh.zero_()[: len(new)] = new
    num_fresh.fill_(len(new))


class _Gates(NamedTuple):
    """What each entry weighs before normalisation, and how that varies with its logit."""

    receivers: Tensor
    counted: Tensor  # 0 for a self loop that is replaced, else 1
    weight: Tensor  # counted * edge_weight
    mask: Tensor
    mask_slope: Tensor
    kl: Tensor
    kl_slope: Tensor


def _gates(call: kernels.Weigh) -> _Gates:
    def per_entry(per_edge: Tensor) -> Tensor:
        return per_edge if call.order is None else per_edge[call.order]

    senders, receivers = call.indices, _rows(call.indptr, len(call.indices))
    replaced = senders == receivers
    if call.mode == kernels.UNGATED:
        repeated = (senders.diff(append=senders[:1] * 0 - 1) == 0) & (
            receivers.roll(-1) == receivers
        )
        replaced &= repeated & (call.loop_weight != 0)
    counted = (~replaced).to(torch.float64 if call.double else torch.float32)
    weight = counted if call.edge_weight is None else counted * per_entry(call.edge_weight)
    if call.score_dst is None or call.score_src is None:
        zero = torch.zeros_like(counted)
        return _Gates(receivers, counted, weight, zero + 1, zero, zero, zero)

    logit = call.score_dst[receivers] + call.score_src[senders]
    if call.edge_score is not None:
        logit += per_entry(call.edge_score)
    logit = logit.clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT)
    alpha, rest = logit.sigmoid(), (-logit).sigmoid()
    log_keep, log_drop = math.log(call.prior), math.log1p(-call.prior)
    kl = alpha * (logsigmoid(logit) - log_keep) + rest * (logsigmoid(-logit) - log_drop)
    mask, slope = alpha, alpha * rest
    kl_slope = slope * (logit - log_keep + log_drop)
    if call.seed is not None:
        u = gate_numbers(call.seed, len(logit), logit.dtype)
        if call.mode == kernels.HARD:
            mask = torch.where(u < alpha, 1, alpha * 0)
        else:
            noisy = ((logit + u.logit()) / call.temperature).clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT)
            mask = noisy.sigmoid()
            slope = mask * (-noisy).sigmoid() / call.temperature
    return _Gates(receivers, counted, weight, mask, slope, counted * kl, counted * kl_slope)


def weigh(
    call: kernels.Weigh,
    values: Tensor,
    diagonal: Tensor,
    scale: Tensor,
    kl: Tensor,
    gate_counts: Tensor,
) -> None:
    gates, rows = _gates(call), len(scale)
    receivers, weight = gates.receivers, gates.weight * gates.mask
    own_loops = _sum_by(receivers, gates.counted * (call.indices == receivers), rows)
    loop = (own_loops == 0).to(scale.dtype) * call.loop_weight
    if call.norm == kernels.SYMMETRIC:
        degree = _sum_by(receivers, weight, rows) + loop
        scale.copy_(torch.where(degree == 0, 0, degree.rsqrt()))
        weight, loop = weight * scale[call.indices], loop * scale
    elif call.norm == kernels.MEAN_NORM:
        count = _sum_by(receivers, gates.counted, rows) + (loop != 0)
        scale.copy_(torch.where(count == 0, 0, 1 / count))
    else:
        scale.fill_(1)
    _fill((values, weight * scale[receivers]), (diagonal, loop * scale))
    domains = torch.stack([receivers < call.boundary, receivers >= call.boundary])
    gate_counts.copy_((domains * gates.counted).sum(1) * (call.mode != kernels.UNGATED))
    kl.copy_(((domains * gates.kl).sum(1) / gate_counts.clamp(min=1)).sum())


def weigh_backward(call: kernels.WeighBackward, *grads: Tensor) -> None:
    forward, gates, rows = call.forward, _gates(call.forward), len(call.scale)
    senders, receivers = forward.indices.long(), gates.receivers
    grad_weight = call.grad_values * call.scale[receivers]
    if forward.norm == kernels.SYMMETRIC:
        # Every value that touches node i varies as d_i^(-1/2), and the diagonal does so twice.
        moved = call.values * call.grad_values
        touching = _sum_by(receivers, moved, rows) + _sum_by(senders, moved, rows)
        if call.grad_diagonal is not None:
            touching += 2 * call.diagonal * call.grad_diagonal
        grad_degree = -0.5 * call.scale**2 * touching
        grad_weight = grad_weight * call.scale[senders] + grad_degree[receivers]
    grad_logit = grad_weight * gates.weight * gates.mask_slope
    if call.grad_kl is not None:
        per_gate = call.grad_kl / call.gate_counts.clamp(min=1)
        grad_logit += per_gate[(receivers >= forward.boundary).long()] * gates.kl_slope
    if forward.mode != kernels.UNGATED:
        grads[0].copy_(_sum_by(receivers, grad_logit, rows))
        grads[1].copy_(_sum_by(senders, grad_logit, rows))
    for output, per_entry in zip(
        grads[2:], (grad_logit, grad_weight * gates.counted * gates.mask), strict=True
    ):
        if output.numel():
            output[slice(None) if forward.order is None else forward.order] = per_entry


def aggregate(call: kernels.Aggregate, out: Tensor, dots: Tensor, diagonal_dots: Tensor) -> None:
    h = call.h.to(dots.dtype)
    total = h.new_zeros(out.shape)
    if call.indptr is not None and call.indices is not None:
        receivers = _rows(call.indptr, len(call.indices))
        step = max(1, _CHUNK_ELEMENTS // h.shape[1])
        for start in range(0, len(receivers), step):
            chunk = slice(start, start + step)
            place = chunk if call.entry is None else call.entry[chunk]
            messages = h.index_select(0, call.indices[chunk])
            if call.probe is not None:
                dots[place] = call.gain * (messages * call.probe[receivers[chunk]]).sum(1)
            if call.values is not None:
                messages *= call.values[place].unsqueeze(1)
            total.index_add_(0, receivers[chunk], messages)
    if call.diagonal is not None:
        total.addcmul_(call.diagonal.unsqueeze(1), h)
        if call.probe is not None:
            diagonal_dots.copy_(call.gain * (h * call.probe).sum(1))
    total *= call.gain
    if call.residual is not None:
        total.add_(call.residual, alpha=call.residual_gain)
    if call.bias is not None:
        total += call.bias
    if call.relu:
        total.relu_()
    out.copy_(total if call.seed is None else drop_out(total, call.seed, call.dropout))


def epilogue_backward(call: kernels.EpilogueBackward, grad: Tensor, grad_bias: Tensor) -> None:
    passed = call.grad_out.to(grad_bias.dtype)
    if call.out is not None:
        passed = torch.where(call.out <= 0, 0, passed * dropout_gain(call.dropout))
    elif call.seed is not None:
        passed = drop_out(passed, call.seed, call.dropout)
    _fill((grad, passed), (grad_bias, passed.sum(0)))


def rectified_product(call: kernels.RectifiedProduct, out: Tensor) -> None:
    torch.mm(call.x, call.weight, out=out)


def rectified_product_backward(
    call: kernels.RectifiedProductBackward, grad_x: Tensor, grad_weight: Tensor
) -> None:
    torch.mm(call.grad_out, call.weight.T, out=grad_x)
    torch.mm(call.x.T, call.grad_out, out=grad_weight)


def narrow_product(call: kernels.NarrowProduct, out: Tensor) -> None:
    if call.by_output:
        torch.mm(call.weight, call.x.T, out=out)
    else:
        torch.mm(call.x, call.weight.T, out=out)
    (out.T if call.by_output else out)[:, : len(call.bias)].add_(call.bias)


def narrow_product_backward(
    call: kernels.NarrowProductBackward, grad_weight: Tensor, grad_bias: Tensor
) -> None:
    grad = call.grad_out if call.by_output else call.grad_out.T
    if call.grad_x.numel():
        call.grad_x.addmm_(grad.T, call.weight, beta=float(call.add))
    torch.mm(grad, call.x, out=grad_weight)
    torch.sum(grad[: call.biases], 1, out=grad_bias)


def segment_reduce(call: kernels.SegmentReduce, out: Tensor) -> None:
    src, at = call.src.to(kernels.real_dtype(out.dtype)), call.at
    blocks = out.view(len(out), at.blocks, src.shape[1])
    index = _rows(call.indptr, len(src)).unsqueeze(1).expand_as(src)
    for block, reduce in ((at.sum, "sum"), (at.mean, "mean"), (at.max, "amax"), (at.min, "amin")):
        if block >= 0:
            empty = src.new_zeros((len(out), src.shape[1]))
            blocks[:, block] = empty.scatter_reduce_(0, index, src, reduce, include_self=False)


def segment_reduce_backward(call: kernels.SegmentReduceBackward, grad_src: Tensor) -> None:
    at, segment = call.at, _rows(call.indptr, call.rows)
    shape = (len(call.grad_out), at.blocks, grad_src.shape[1])
    grad_out = call.grad_out.view(shape).to(kernels.real_dtype(grad_src.dtype))
    total = grad_out.new_zeros(grad_src.shape)
    if at.sum >= 0:
        total += grad_out[segment, at.sum]
    if at.mean >= 0:
        total += (grad_out[:, at.mean] / call.indptr.diff().unsqueeze(1))[segment]
    for block in (at.max, at.min):
        if block >= 0 and call.src is not None and call.out is not None:
            tied = (call.src == call.out.view(shape)[segment, block]) | call.src.isnan()
            ties = _sum_by(segment, tied.to(total.dtype), shape[0])
            total += torch.where(tied, (grad_out[:, block] / ties)[segment], 0)
    grad_src.copy_(total)
