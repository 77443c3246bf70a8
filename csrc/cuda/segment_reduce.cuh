// Sum, mean, max and min over runs of rows (Eq. 4). A segment is a row of Spans, and lanes share
// nothing: each walks down its own columns.
#pragma once

#include <cmath>

#include "spans.cuh"
#include "vectors.cuh"

namespace tougda {

template <int N>
struct Running {
  using V = Vec<float, N>;
  V sum, max, min;

  TOUGDA_DEVICE explicit Running(float bound) {
    for (int k = 0; k < N; ++k) sum[k] = 0, max[k] = -bound, min[k] = bound;
  }

  TOUGDA_DEVICE void join(const V& more, const V& high, const V& low) {  // NaN wins
    add(sum, more);
    for (int k = 0; k < N; ++k) {
      if (high[k] > max[k] || high[k] != high[k]) max[k] = high[k];
      if (low[k] < min[k] || low[k] != low[k]) min[k] = low[k];
    }
  }
};

// partials is [pieces, sum | max | min, width].
template <class T, int N>
__global__ void reduce_spans(Spans spans, SegmentReduceArgs a, float* partials) {
  const Team team = spans.team();
  const Span span = spans[team.id];
  const bool is_piece = team.id < spans.pieces;
  if (team.id >= spans.last || (is_piece && span.begin == span.end)) return;
  const int64_t width = a.width, size = a.indptr[span.row + 1] - a.indptr[span.row];
  for (int64_t c = team.lane * N; c < width; c += team.size * N) {
    Running<N> running(size ? INFINITY : 0);
    for (int64_t row = span.begin; row < span.end; ++row) {
      const Vec<float, N> x = load<N>(typed<T>(a.src) + row * width + c);
      running.join(x, x, x);
    }
    if (is_piece) {
      float* to = partials + 3 * team.id * width + c;
      store(to, running.sum), store(to + width, running.max), store(to + 2 * width, running.min);
      continue;
    }
    for (int64_t p = spans.first_piece(span.row), end = spans.end_piece(span.row); p < end; ++p) {
      const float* from = partials + 3 * p * width + c;
      running.join(load<N>(from), load<N>(from + width), load<N>(from + 2 * width));
    }
    T* out = typed<T>(a.out) + span.row * a.at.blocks * width + c;
    if (a.at.sum >= 0) store(out + a.at.sum * width, running.sum);
    if (a.at.max >= 0) store(out + a.at.max * width, running.max);
    if (a.at.min >= 0) store(out + a.at.min * width, running.min);
    for (int k = 0; k < N; ++k) running.sum[k] /= float(size ? size : 1);
    if (a.at.mean >= 0) store(out + a.at.mean * width, running.sum);
  }
}

void segment_reduce(const SegmentReduceArgs& a, Launch on) {
  float* partials = take_scratch(on, 3 * on.pieces * a.width);
  with_layout(a.dtype, a.width, {a.src, a.out}, [&](auto layout) {
    using L = decltype(layout);
    start_pieces_then_heads(on, reduce_spans<typename L::T, L::N>,
                            Spans(on, a.indptr, a.segments, L::lanes(a.width)), a, partials);
  });
}

// A segment's columns from c in one block of `out` or of its gradient; 0 if there is no such block.
template <class T, int N>
TOUGDA_DEVICE Vec<float, N> load_block(const SegmentReduceBackwardArgs& a, const void* matrix,
                                       int64_t segment, int64_t block, int64_t c) {
  if (block < 0) return {};
  return load<N>(typed<T>(matrix) + (segment * a.at.blocks + block) * a.width + c);
}

TOUGDA_DEVICE bool is_tied(float x, float extremum) { return x == extremum || x != x; }

// ties is [spans, width]. A head's count takes in those of its pieces.
template <class T, int N>
__global__ void count_ties(Spans spans, SegmentReduceBackwardArgs a, int64_t block, float* ties) {
  const Team team = spans.team();
  if (team.id >= spans.last) return;
  const Span span = spans[team.id];
  const int64_t end_piece = team.id < spans.pieces ? 0 : spans.end_piece(span.row);
  for (int64_t c = team.lane * N; c < a.width; c += team.size * N) {
    const Vec<float, N> extremum = load_block<T, N>(a, a.out, span.row, block, c);
    Vec<float, N> count{};
    for (int64_t row = span.begin; row < span.end; ++row) {
      const Vec<float, N> x = load<N>(typed<T>(a.src) + row * a.width + c);
      for (int k = 0; k < N; ++k) count[k] += is_tied(x[k], extremum[k]);
    }
    for (int64_t p = spans.first_piece(span.row); p < end_piece; ++p) {
      add(count, load<N>(ties + p * a.width + c));
    }
    store(ties + team.id * a.width + c, count);
  }
}

// An extremum, and the part of its gradient that goes to each row that ties for it.
template <class T, int N>
struct Extremum {
  Vec<float, N> value, share;

  TOUGDA_DEVICE Extremum(const SegmentReduceBackwardArgs& a, int64_t segment, int64_t block,
                         int64_t c, const float* ties)
      : value(load_block<T, N>(a, a.out, segment, block, c)),
        share(load_block<T, N>(a, a.grad_out, segment, block, c)) {
    for (int k = 0; k < N; ++k) share[k] /= block < 0 ? 1 : ties[segment * a.width + c + k];
  }

  TOUGDA_DEVICE void add_to(Vec<float, N>& g, const Vec<float, N>& x) const {
    for (int k = 0; k < N; ++k) g[k] += is_tied(x[k], value[k]) ? share[k] : 0;
  }
};

// The ties are [segments, width].
template <class T, int N>
__global__ void spread_gradient(Spans spans, SegmentReduceBackwardArgs a, const float* max_ties,
                                const float* min_ties) {
  const Team team = spans.team();
  const Span span = spans[team.id];
  if (span.begin == span.end) return;
  const float share = 1 / float(a.indptr[span.row + 1] - a.indptr[span.row]);
  for (int64_t c = team.lane * N; c < a.width; c += team.size * N) {
    Vec<float, N> common = load_block<T, N>(a, a.grad_out, span.row, a.at.sum, c);
    add(common, load_block<T, N>(a, a.grad_out, span.row, a.at.mean, c), share);
    const Extremum<T, N> max(a, span.row, a.at.max, c, max_ties);
    const Extremum<T, N> min(a, span.row, a.at.min, c, min_ties);
    for (int64_t row = span.begin; row < span.end; ++row) {
      Vec<float, N> g = common;
      if (a.src) {
        const Vec<float, N> x = load<N>(typed<T>(a.src) + row * a.width + c);
        max.add_to(g, x), min.add_to(g, x);
      }
      store(typed<T>(a.grad_src) + row * a.width + c, g);
    }
  }
}

void segment_reduce_backward(const SegmentReduceBackwardArgs& a, Launch on) {
  with_layout(a.dtype, a.width, {a.grad_out, a.src, a.out, a.grad_src}, [&](auto layout) {
    using L = decltype(layout);
    const Spans spans(on, a.indptr, a.segments, L::lanes(a.width));
    const float* of_heads[2] = {};
    for (int k = 0; k < 2; ++k) {
      const int64_t block = k == 0 ? a.at.max : a.at.min;
      if (block < 0) continue;
      float* ties = take_scratch(on, spans.last * a.width);
      start_pieces_then_heads(on, count_ties<typename L::T, L::N>, spans, a, block, ties);
      of_heads[k] = ties + spans.pieces * a.width;
    }
    start(on, spread_gradient<typename L::T, L::N>, spans.threads(), spans, a, of_heads[0],
          of_heads[1]);
  });
}

}  // namespace tougda
