// Gates, self loops and degree normalisation. A pass leaves one sum a span, and the pass that
// needs a row's sum adds the pieces to the head.
#pragma once

#include <algorithm>

#include "random.cuh"
#include "spans.cuh"

namespace tougda {

constexpr int kScalarLanes = 8;  // a team's float32 loads fill one 32-byte sector

TOUGDA_DEVICE float row_sum(const Spans& spans, const Team& team, int64_t row, const float* sums) {
  float sum = team.lane == 0 ? sums[spans.pieces + row] : 0;
  const int64_t end = spans.end_piece(row);
  for (int64_t p = spans.first_piece(row) + team.lane; p < end; p += team.size) sum += sums[p];
  return team.sum(sum);
}

// What an entry weighs before normalisation. Both passes derive it from the inputs.
struct Entry {
  int64_t sender, edge;  // edge: its place in the caller's order
  float counted;         // 0 for a self loop that is replaced, else 1
  float weight;          // counted * edge_weight
  Gate<float> g{1, 0, 0, 0};

  TOUGDA_DEVICE Entry(const GateInputs& in, const GateSettings<float>& settings, int64_t row,
                      int64_t e)
      : sender(in.indices[e]),
        edge(in.order && (in.edge_score || in.edge_weight) ? in.order[e] : e) {
    bool replaced = sender == row;
    if (in.mode != kUngated) {
      float logit = typed(in.score_dst)[row] + typed(in.score_src)[sender];
      if (in.edge_score) logit += typed(in.edge_score)[edge];
      g = gate<ThreadMath>(logit, in.seed ? gate_number(in.seed, e) : 0.f, settings);
    } else if (replaced) {  // a node's last loop stands
      replaced = in.loop_weight != 0 && e + 1 < in.indptr[row + 1] && in.indices[e + 1] == row;
    }
    counted = !replaced;
    weight = in.edge_weight ? counted * typed(in.edge_weight)[edge] : counted;
  }
};

struct DrawSums {
  float *degrees, *own_loops;  // one a span
  float* tallies;              // [blocks, 4]: KL in each domain, then gates in each
  int64_t blocks;
};

__global__ void draw_and_count(Spans spans, WeighArgs a, GateSettings<float> settings,
                               DrawSums sums) {
  const Team team = spans.team();
  const Span span = spans[team.id];
  float degree = 0, own_loops = 0, kl = 0, gates = 0;
  for (int64_t e = span.begin + team.lane; e < span.end; e += team.size) {
    const Entry entry(a.in, settings, span.row, e);
    const float weight = typed(a.values)[e] = entry.weight * entry.g.mask;
    degree += a.in.norm == kMeanNorm ? entry.counted : weight;
    own_loops += entry.sender == span.row ? entry.counted : 0;
    kl += entry.counted * entry.g.kl;
    gates += a.in.mode == kUngated ? 0 : entry.counted;
  }
  degree = team.sum(degree), own_loops = team.sum(own_loops);
  if (team.id < spans.last && team.lane == 0) {
    sums.degrees[team.id] = degree, sums.own_loops[team.id] = own_loops;
  }
  const int domain = span.row >= a.in.boundary;
  for (int k = 0; k < 4; ++k) {
    const float tally = block_sum(k % 2 != domain ? 0 : k < 2 ? kl : gates);
    if (threadIdx.x == 0) sums.tallies[4 * int64_t(blockIdx.x) + k] = tally;
  }
}

// Writes each row's scale and diagonal. The first block also adds up the tallies.
__global__ void scale_rows(Spans spans, WeighArgs a, DrawSums sums) {
  if (blockIdx.x == 0) {
    float kl = 0;
    for (int domain = 0; domain < 2; ++domain) {
      const float gates = column_sum(sums.tallies, sums.blocks, 4, 2 + domain);
      kl += column_sum(sums.tallies, sums.blocks, 4, domain) / fmaxf(gates, 1);
      if (threadIdx.x == 0) typed(a.gate_counts)[domain] = gates;
    }
    if (threadIdx.x == 0) *typed(a.kl) = kl;
  }
  const Team team = spans.team();
  const int64_t row = team.id;
  if (row >= spans.rows) return;
  const float loop = row_sum(spans, team, row, sums.own_loops) == 0 ? float(a.in.loop_weight) : 0;
  const float degree = row_sum(spans, team, row, sums.degrees);
  if (team.lane != 0) return;
  const float scale = degree_scale(degree + (a.in.norm == kMeanNorm ? loop != 0 : loop), a.in.norm);
  typed(a.scale)[row] = scale;
  typed(a.diagonal)[row] = loop * scale * (a.in.norm == kSymmetric ? scale : 1);
}

// The factor by which normalisation multiplies an entry.
TOUGDA_DEVICE float entry_scale(const GateInputs& in, const float* scale, int64_t row, int64_t e) {
  return scale[row] * (in.norm == kSymmetric ? scale[in.indices[e]] : 1);
}

__global__ void scale_values(Spans spans, WeighArgs a) {
  const Team team = spans.team();
  const Span span = spans[team.id];
  for (int64_t e = span.begin + team.lane; e < span.end; e += team.size) {
    typed(a.values)[e] *= entry_scale(a.in, typed(a.scale), span.row, e);
  }
}

void weigh(const WeighArgs& a, Launch on) {
  const Spans spans(on, a.in.indptr, a.in.rows, kScalarLanes);
  const int64_t blocks = blocks_for(spans.threads());
  const DrawSums sums{take_scratch(on, spans.last), take_scratch(on, spans.last),
                      take_scratch(on, 4 * blocks), blocks};
  start(on, draw_and_count, spans.threads(), spans, a, GateSettings<float>(a.in), sums);
  start(on, scale_rows, std::max<int64_t>(1, a.in.rows * kScalarLanes), spans, a, sums);
  if (a.in.norm != kNoNorm) start(on, scale_values, spans.threads(), spans, a);
}

// A sum over the entries that each node receives, and one over those that it sends: one a span.
struct EndSums {
  Spans incoming, outgoing;
  float *received, *sent;
};

// Sums terms[e] * factors[e] over a span. Null places and factors stand for e and for 1.
TOUGDA_DEVICE void sum_span(const Spans& spans, const int64_t* places, const float* terms,
                            const float* factors, float* sums) {
  const Team team = spans.team();
  const Span span = spans[team.id];
  float sum = 0;
  for (int64_t k = span.begin + team.lane; k < span.end; k += team.size) {
    const int64_t e = places ? places[k] : k;
    sum += factors ? terms[e] * factors[e] : terms[e];
  }
  sum = team.sum(sum);
  if (team.id < spans.last && team.lane == 0) sums[team.id] = sum;
}

__global__ void sum_by_ends(EndSums ends, const int64_t* t_entry, const float* terms,
                            const float* factors) {
  sum_span(ends.incoming, nullptr, terms, factors, ends.received);
  sum_span(ends.outgoing, t_entry, terms, factors, ends.sent);
}

// Every value that touches node i varies as d_i^(-1/2), and the diagonal does so twice. `moved`
// holds the sums of value * grad_value.
__global__ void gate_gradients(EndSums moved, WeighBackwardArgs a, GateSettings<float> settings,
                               float* grad_logits) {
  const Team team = moved.incoming.team();
  const Span span = moved.incoming[team.id];
  if (span.begin == span.end) return;
  const int64_t row = span.row;
  const float* scale = typed(a.scale);
  float grad_degree = 0, kl_share = 0;
  if (a.in.norm == kSymmetric) {
    float touching = row_sum(moved.incoming, team, row, moved.received);
    touching += row_sum(moved.outgoing, team, row, moved.sent);
    if (a.grad_diagonal) touching += 2 * typed(a.diagonal)[row] * typed(a.grad_diagonal)[row];
    grad_degree = -0.5f * scale[row] * scale[row] * touching;
  }
  if (a.grad_kl) {
    kl_share = *typed(a.grad_kl) / fmaxf(typed(a.gate_counts)[row >= a.in.boundary], 1);
  }
  for (int64_t e = span.begin + team.lane; e < span.end; e += team.size) {
    const Entry entry(a.in, settings, row, e);
    const float grad = typed(a.grad_values)[e] * entry_scale(a.in, scale, row, e) + grad_degree;
    const float grad_logit =
        grad * entry.weight * entry.g.mask_slope + kl_share * entry.counted * entry.g.kl_slope;
    if (a.in.mode != kUngated) grad_logits[e] = grad_logit;
    if (a.in.edge_score) typed(a.grad_edge_score)[entry.edge] = grad_logit;
    if (a.in.edge_weight)
      typed(a.grad_edge_weight)[entry.edge] = grad * entry.counted * entry.g.mask;
  }
}

__global__ void total_ends(EndSums ends, float* received, float* sent) {
  const Team team = ends.incoming.team();
  if (team.id >= ends.incoming.rows) return;
  const float into = row_sum(ends.incoming, team, team.id, ends.received);
  const float out_of = row_sum(ends.outgoing, team, team.id, ends.sent);
  if (team.lane == 0) received[team.id] = into, sent[team.id] = out_of;
}

void weigh_backward(const WeighBackwardArgs& a, Launch on) {
  // Only gates and symmetric norms use the transpose, and they come with square graphs.
  const Spans incoming(on, a.in.indptr, a.in.rows, kScalarLanes);
  const Spans outgoing(on, a.t_indptr, a.in.rows, kScalarLanes);
  const int64_t threads = incoming.threads();
  const EndSums ends{incoming, outgoing, take_scratch(on, incoming.last),
                     take_scratch(on, outgoing.last)};
  float* grad_logits = take_scratch(on, on.entries);
  if (a.in.norm == kSymmetric) {
    start(on, sum_by_ends, threads, ends, a.t_entry, typed(a.values), typed(a.grad_values));
  }
  start(on, gate_gradients, threads, ends, a, GateSettings<float>(a.in), grad_logits);
  if (a.in.mode == kUngated) return;
  start(on, sum_by_ends, threads, ends, a.t_entry, grad_logits, nullptr);
  start(on, total_ends, a.in.rows * kScalarLanes, ends, typed(a.grad_score_dst),
        typed(a.grad_score_src));
}

}  // namespace tougda
