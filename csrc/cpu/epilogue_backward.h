// Takes a gradient back through dropout and ReLU, and sums it for the bias, in one pass.
#pragma once

#include "random.h"

namespace tougda {
namespace {

template <class T>
void epilogue_backward_rows(const EpilogueBackwardArgs& args, int64_t begin, int64_t end,
                            RealOf<T>* sums) {
  using Real = RealOf<T>;
  const EpilogueBackwardArgs a = args;
  const Dropout<Real> dropout(a.dropout);
  // After ReLU, a positive output already shows that dropout kept the element.
  const int64_t* seed = a.out ? nullptr : a.seed;
  const RandomRun<uint16_t> random(seed, begin * a.width, end * a.width);
  for (int64_t row = begin; row < end; ++row) {
    for_each_vector<kLanes<T>>(a.width, [&](auto lanes, int64_t column) TOUGDA_LAMBDA {
      constexpr int N = decltype(lanes)::value;
      using V = Vec<Real, N>;
      const int64_t at = row * a.width + column;
      V g = load<N>(static_cast<const T*>(a.grad_out) + at);
      if (a.out) g = load<N>(static_cast<const T*>(a.out) + at) <= V{} ? V{} : g * dropout.gain;
      if (seed) g = dropout.template apply<N>(g, random.data() + (at - begin * a.width));
      if (a.grad) store<N>(static_cast<T*>(a.grad) + at, g);
      if (a.with_bias) store<N>(sums + column, load<N>(sums + column) + g);
    });
  }
}

void epilogue_backward(const EpilogueBackwardArgs& a) {
  with_dtype(a.dtype, [&](auto stored) {
    using T = decltype(stored);
    using Real = RealOf<T>;
    const Parts parts(a.rows, budget_for(a.width));
    const int64_t stride = a.width + Buffer<Real>::kPadding;  // no two tasks share a cache line
    const Buffer<Real> sums(parts.count * stride);
    expect_writes(a.grad, a.rows * a.width * sizeof(T));
    parallel(parts, [&](int64_t part, int64_t begin, int64_t end) {
      std::memset(sums + part * stride, 0, a.width * sizeof(Real));
      epilogue_backward_rows<T>(a, begin, end, sums + part * stride);
    });
    if (!a.with_bias) return;
    Real* total = static_cast<Real*>(a.grad_bias);
    for (int64_t c = 0; c < a.width; ++c) total[c] = 0;
    for (int64_t part = 0; part < parts.count; ++part) {
      for (int64_t c = 0; c < a.width; ++c) total[c] += sums[part * stride + c];
    }
  });
}

}  // namespace
}  // namespace tougda
