"""Gates, self loops and degree normalisation.

A pass leaves one sum a span, and the pass that needs a row's sum adds the pieces to the head.
"""

import triton
import triton.language as tl

from .edge_math import gate
from .spans import kernel, row_pieces, take_spans, take_step


@triton.jit
def own_spans(indptr, rows, pieces, bits, SPANS: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * SPANS
    return take_spans(indptr, rows, pieces, bits, start, pieces.to(tl.int64) + rows, SPANS)


@triton.jit
def sum_ranges(terms, factors, places, begin, end, STEP: tl.constexpr):
    """Sums `terms[e] * factors[e]` over each range of `places`. None stands for 1, or for e."""
    total = tl.full((begin.shape[0], STEP), 0.0, tl.float32)
    longest, done = tl.max(end - begin), 0
    while done < longest:
        at, present = take_step(begin, end, done, STEP)
        if places is not None:
            at = tl.load(places + at, mask=present, other=0)
        term = tl.load(terms + at, mask=present, other=0.0)
        if factors is not None:
            term *= tl.load(factors + at, mask=present, other=0.0)
        total += term
        done += STEP
    return tl.sum(total, 1)


@triton.jit
def row_sums(indptr, pieces, bits, row, live, sums, STEP: tl.constexpr):
    _, _, first_piece, end_piece = row_pieces(indptr, row, live, bits)
    head = tl.load(sums + pieces + row, mask=live, other=0.0)
    return head + sum_ranges(sums, None, None, first_piece, end_piece, STEP)


@triton.jit
def weigh_entries(
    row, at, present, indptr, indices, order, score_dst, score_src, edge_score, edge_weight, seed,
    loop_weight, sharpness, prior_logit, log_drop_prior, RELAXED: tl.constexpr,
):  # fmt: skip
    """Each entry's sender, its place in the caller's order, whether it counts, weight and gate."""
    row = tl.broadcast_to(row[:, None], at.shape)
    sender = tl.load(indices + at, mask=present, other=0)
    replaced = present & (sender == row)
    edge = at
    if order is not None:
        edge = tl.load(order + at, mask=present, other=0)
    if score_dst is None:  # a node's last loop stands
        followed = replaced & (at + 1 < tl.load(indptr + row + 1, mask=replaced, other=0))
        following = tl.load(indices + at + 1, mask=followed, other=-1)
        replaced = (following == row) & (loop_weight != 0.0)
        mask, slope, kl, kl_slope = 1.0, 0.0, 0.0, 0.0
    else:
        logit = tl.load(score_dst + row, mask=present, other=0.0)
        logit += tl.load(score_src + sender, mask=present, other=0.0)
        if edge_score is not None:
            logit += tl.load(edge_score + edge, mask=present, other=0.0)
        mask, slope, kl, kl_slope = gate(
            logit, seed, at, sharpness, prior_logit, log_drop_prior, RELAXED
        )
    counted = tl.where(replaced, 0.0, present.to(tl.float32))
    weight = counted
    if edge_weight is not None:
        weight = counted * tl.load(edge_weight + edge, mask=present, other=0.0)
    return sender, edge, counted, weight, mask, slope, counted * kl, counted * kl_slope


@kernel
def draw_and_count(
    indptr, rows, pieces, bits, indices, order, score_dst, score_src, edge_score, edge_weight, seed,
    loop_weight, sharpness, prior_logit, log_drop_prior, boundary, RELAXED: tl.constexpr,
    values, degrees, own_loops, tallies,
    BY_COUNT: tl.constexpr, SPANS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """`tallies` is `[programs, KL | gates, domain]`."""
    ids, live, row, begin, end = own_spans(indptr, rows, pieces, bits, SPANS)
    degree = tl.full((SPANS, STEP), 0.0, tl.float32)
    loops, kls, gates = degree, degree, degree
    longest, done = tl.max(end - begin), 0
    while done < longest:
        at, present = take_step(begin, end, done, STEP)
        sender, _edge, counted, weight, mask, _slope, kl, _kl_slope = weigh_entries(
            row, at, present, indptr, indices, order, score_dst, score_src, edge_score, edge_weight,
            seed, loop_weight, sharpness, prior_logit, log_drop_prior, RELAXED,
        )  # fmt: skip
        tl.store(values + at, weight * mask, mask=present)
        degree += counted if BY_COUNT else weight * mask
        loops += tl.where(sender == row[:, None], counted, 0.0)
        if score_dst is not None:
            kls += kl
            gates += counted
        done += STEP
    tl.store(degrees + ids, tl.sum(degree, 1), mask=live)
    tl.store(own_loops + ids, tl.sum(loops, 1), mask=live)
    domain = tl.arange(0, 2)
    within = (row >= boundary).to(tl.int32)[:, None] == domain
    to = tallies + tl.program_id(0).to(tl.int64) * 4 + domain
    tl.store(to, tl.sum(tl.where(within, tl.sum(kls, 1)[:, None], 0.0), 0))
    tl.store(to + 2, tl.sum(tl.where(within, tl.sum(gates, 1)[:, None], 0.0), 0))


@triton.jit
def total_tallies(tallies, blocks, kl, gate_counts, STEP: tl.constexpr):
    domain = tl.arange(0, 2)
    kls = tl.full((STEP, 2), 0.0, tl.float32)
    gates, done = kls, 0
    while done < blocks:
        block = (done + tl.arange(0, STEP)).to(tl.int64)[:, None]
        kls += tl.load(tallies + block * 4 + domain, mask=block < blocks, other=0.0)
        gates += tl.load(tallies + block * 4 + 2 + domain, mask=block < blocks, other=0.0)
        done += STEP
    counts = tl.sum(gates, 0)
    tl.store(gate_counts + domain, counts)
    tl.store(kl, tl.sum(tl.sum(kls, 0) / tl.maximum(counts, 1.0)))


@kernel
def scale_rows(
    indptr, rows, pieces, bits, degrees, own_loops, tallies, blocks, loop_weight, diagonal, scale,
    kl, gate_counts,
    SYMMETRIC: tl.constexpr, BY_COUNT: tl.constexpr, SPANS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """Writes each row's scale and diagonal. The first program also adds up the tallies."""
    if tl.program_id(0) == 0:
        total_tallies(tallies, blocks, kl, gate_counts, SPANS * STEP)
    row = tl.program_id(0).to(tl.int64) * SPANS + tl.arange(0, SPANS)
    live = row < rows
    loops = row_sums(indptr, pieces, bits, row, live, own_loops, STEP)
    loop = tl.where(loops == 0.0, loop_weight, 0.0)
    degree = row_sums(indptr, pieces, bits, row, live, degrees, STEP)
    if SYMMETRIC:
        factor = tl.where(degree + loop == 0.0, 0.0, 1.0 / tl.sqrt(degree + loop))
        loop *= factor
    elif BY_COUNT:
        degree += (loop != 0.0).to(tl.float32)
        factor = tl.where(degree == 0.0, 0.0, 1.0 / degree)
    else:
        factor = tl.full((SPANS,), 1.0, tl.float32)
    tl.store(scale + row, factor, mask=live)
    tl.store(diagonal + row, loop * factor, mask=live)


@kernel
def scale_values(
    indptr, rows, pieces, bits, indices, scale, values,
    SYMMETRIC: tl.constexpr, SPANS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    _, live, row, begin, end = own_spans(indptr, rows, pieces, bits, SPANS)
    own = tl.load(scale + row, mask=live, other=0.0)[:, None]
    longest, done = tl.max(end - begin), 0
    while done < longest:
        at, present = take_step(begin, end, done, STEP)
        value = tl.load(values + at, mask=present, other=0.0) * own
        if SYMMETRIC:
            sender = tl.load(indices + at, mask=present, other=0)
            value *= tl.load(scale + sender, mask=present, other=0.0)
        tl.store(values + at, value, mask=present)
        done += STEP


@kernel
def sum_by_ends(
    indptr, rows, pieces, bits, t_indptr, t_entry, terms, factors, received, sent,
    SPANS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """Sums over the entries that each node receives, and over those that it sends: one a span."""
    ids, live, _, begin, end = own_spans(indptr, rows, pieces, bits, SPANS)
    tl.store(received + ids, sum_ranges(terms, factors, None, begin, end, STEP), mask=live)
    ids, live, _, begin, end = own_spans(t_indptr, rows, pieces, bits, SPANS)
    tl.store(sent + ids, sum_ranges(terms, factors, t_entry, begin, end, STEP), mask=live)


@kernel
def total_ends(
    indptr, rows, pieces, bits, t_indptr, received, sent, all_received, all_sent,
    SPANS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0).to(tl.int64) * SPANS + tl.arange(0, SPANS)
    live = row < rows
    into = row_sums(indptr, pieces, bits, row, live, received, STEP)
    tl.store(all_received + row, into, mask=live)
    tl.store(all_sent + row, row_sums(t_indptr, pieces, bits, row, live, sent, STEP), mask=live)


@kernel
def gate_gradients(
    indptr, rows, pieces, bits, indices, order, score_dst, score_src, edge_score, edge_weight, seed,
    loop_weight, sharpness, prior_logit, log_drop_prior, boundary, RELAXED: tl.constexpr,
    t_indptr, received, sent, diagonal, scale, gate_counts, grad_values, grad_diagonal, grad_kl,
    grad_logits, grad_edge_score, grad_edge_weight,
    SYMMETRIC: tl.constexpr, SPANS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """`received` and `sent` hold the sums of value * grad_value."""
    _, _, row, begin, end = own_spans(indptr, rows, pieces, bits, SPANS)
    live = begin < end
    own = tl.load(scale + row, mask=live, other=0.0)
    if SYMMETRIC:
        # Every value that touches node i varies as d_i^(-1/2), and the diagonal does so twice.
        touching = row_sums(indptr, pieces, bits, row, live, received, STEP)
        touching += row_sums(t_indptr, pieces, bits, row, live, sent, STEP)
        if grad_diagonal is not None:
            twice = 2.0 * tl.load(diagonal + row, mask=live, other=0.0)
            touching += twice * tl.load(grad_diagonal + row, mask=live, other=0.0)
        grad_degree = (-0.5 * own * own * touching)[:, None]
    if grad_kl is not None:
        gates = tl.load(gate_counts + (row >= boundary).to(tl.int32))
        kl_share = (tl.load(grad_kl) / tl.maximum(gates, 1.0))[:, None]
    longest, done = tl.max(end - begin), 0
    while done < longest:
        at, present = take_step(begin, end, done, STEP)
        sender, edge, counted, weight, mask, slope, _kl, kl_slope = weigh_entries(
            row, at, present, indptr, indices, order, score_dst, score_src, edge_score, edge_weight,
            seed, loop_weight, sharpness, prior_logit, log_drop_prior, RELAXED,
        )  # fmt: skip
        grad = tl.load(grad_values + at, mask=present, other=0.0) * own[:, None]
        if SYMMETRIC:
            grad = grad * tl.load(scale + sender, mask=present, other=0.0) + grad_degree
        if score_dst is not None:
            grad_logit = grad * weight * slope
            if grad_kl is not None:
                grad_logit += kl_share * kl_slope
            tl.store(grad_logits + at, grad_logit, mask=present)
            if edge_score is not None:
                tl.store(grad_edge_score + edge, grad_logit, mask=present)
        if edge_weight is not None:
            tl.store(grad_edge_weight + edge, grad * counted * mask, mask=present)
        done += STEP
