// The sparse product with its fused epilogue; with a probe, also every entry's dot product.
#pragma once

#include "random.cuh"
#include "spans.cuh"

namespace tougda {

constexpr int kRowsInFlight = 4;  // gathers that a team issues before it waits for one

// Adds the team's gain * <probe, x> to *total. One lane writes it, in every tile of columns.
template <int N>
TOUGDA_DEVICE void add_dot(const Team& team, const Vec<float, N>& probe, const Vec<float, N>& x,
                           float gain, bool first_tile, float* total) {
  float dot = 0;
  for (int k = 0; k < N; ++k) dot += probe[k] * x[k];
  dot = gain * team.sum(dot);
  if (team.lane == 0) *total = first_tile ? dot : *total + dot;
}

template <class T, int N, bool Probed>
__global__ void aggregate_spans(Spans spans, AggregateArgs a, Dropout dropout, float* partials) {
  using V = Vec<float, N>;
  const Team team = spans.team();
  const Span span = spans[team.id];
  const bool is_piece = team.id < spans.pieces;
  if (team.id >= spans.last || (is_piece && span.begin == span.end)) return;
  const T* h = typed<T>(a.h);
  const float gain = float(a.gain), residual_gain = float(a.residual_gain);

  for (int64_t tile = 0; tile < a.width; tile += team.size * N) {
    const int64_t column = tile + team.lane * N, at = span.row * a.width + column;
    const bool inside = column < a.width;  // lanes past the end stay, for the team's sums
    const V probe = Probed && inside ? load<N>(typed<T>(a.probe) + at) : V{};
    V sum{};
    for (int64_t first = span.begin; first < span.end; first += kRowsInFlight) {
      V x[kRowsInFlight] = {};
      float value[kRowsInFlight] = {};
      int64_t place[kRowsInFlight] = {};
#pragma unroll
      for (int k = 0; k < kRowsInFlight; ++k) {
        if (first + k >= span.end) continue;
        const int64_t sender = a.indices[first + k];
        place[k] = a.entry ? a.entry[first + k] : first + k;
        value[k] = a.values ? typed(a.values)[place[k]] : 1;
        const bool skipped = !Probed && a.skip_zeros && value[k] == 0;
        if (inside && !skipped) x[k] = load<N>(h + sender * a.width + column);
      }
#pragma unroll
      for (int k = 0; k < kRowsInFlight; ++k) {
        add(sum, x[k], value[k]);
        if (Probed && first + k < span.end) {
          add_dot(team, probe, x[k], gain, tile == 0, typed(a.dots) + place[k]);
        }
      }
    }
    if (is_piece) {
      if (inside) store(partials + team.id * a.width + column, sum);
      continue;
    }
    if (a.diagonal) {
      const V own = inside ? load<N>(h + at) : V{};
      add(sum, own, typed(a.diagonal)[span.row]);
      if (Probed) add_dot(team, probe, own, gain, tile == 0, typed(a.diagonal_dots) + span.row);
    }
    if (!inside) continue;
    for (int64_t p = spans.first_piece(span.row), end = spans.end_piece(span.row); p < end; ++p) {
      add(sum, load<N>(partials + p * a.width + column));
    }
    for (int k = 0; k < N; ++k) sum[k] *= gain;
    if (!Probed) {
      if (a.residual) add(sum, load<N>(typed<T>(a.residual) + at), residual_gain);
      if (a.bias) add(sum, load<N>(typed(a.bias) + column));
      for (int k = 0; k < N; ++k) sum[k] = a.relu && sum[k] < 0 ? 0 : sum[k];
      dropout.apply(sum, at);
    }
    store(typed<T>(a.out) + at, sum);
  }
}

void aggregate(const AggregateArgs& a, Launch on) {
  float* partials = take_scratch(on, on.pieces * a.width);
  with_layout(a.dtype, a.width, {a.h, a.residual, a.bias, a.probe, a.out}, [&](auto layout) {
    using L = decltype(layout);
    auto* kernel = aggregate_spans<typename L::T, L::N, false>;
    if (a.probe) kernel = aggregate_spans<typename L::T, L::N, true>;
    start_pieces_then_heads(on, kernel, Spans(on, a.indptr, a.rows, L::lanes(a.width)), a,
                            Dropout(a.seed, a.dropout), partials);
  });
}

}  // namespace tougda
