// Takes a gradient back through dropout and ReLU, and sums it for the bias.
#pragma once

#include "random.cuh"

namespace tougda {

// A thread takes N columns of one strip, which is every `strips`-th row.
template <class T, int N>
__global__ void mask_gradient(EpilogueBackwardArgs a, Dropout dropout, int64_t strips,
                              float* strip_sums) {
  const int64_t first = Team(1).id * N, stride = strips * a.width;
  if (first >= stride) return;
  Vec<float, N> sum{};
  for (int64_t at = first; at < a.rows * a.width; at += stride) {
    Vec<float, N> g = load<N>(typed<T>(a.grad_out) + at);
    if (a.out) {  // after ReLU, a positive output already shows that dropout kept the element
      const Vec<float, N> out = load<N>(typed<T>(a.out) + at);
      for (int k = 0; k < N; ++k) g[k] = out[k] <= 0 ? 0 : g[k] * dropout.gain;
    } else {
      dropout.apply(g, at);
    }
    if (a.grad) store(typed<T>(a.grad) + at, g);
    add(sum, g);
  }
  if (a.with_bias) store(strip_sums + first, sum);
}

__global__ void sum_strips(const float* strip_sums, int64_t strips, int64_t width, float* totals) {
  const float total = column_sum(strip_sums, strips, width, blockIdx.x);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

void epilogue_backward(const EpilogueBackwardArgs& a, Launch on) {
  const int64_t strips = 4 * on.pieces + 1;
  float* strip_sums = take_scratch(on, a.with_bias ? strips * a.width : 0);
  with_layout(a.dtype, a.width, {a.grad_out, a.out, a.grad}, [&](auto layout) {
    using L = decltype(layout);
    start(on, mask_gradient<typename L::T, L::N>, strips * a.width / L::N, a,
          Dropout(a.seed, a.dropout), strips, strip_sums);
  });
  if (a.with_bias) {
    start(on, sum_strips, a.width * kThreads, strip_sums, strips, a.width, typed(a.grad_bias));
  }
}

}  // namespace tougda
