// A dense product between many rows and a small weight matrix. With a few outputs, BLAS spends most
// of one on packing, and here each output is a dot product. More outputs go in register tiles.
#pragma once

#include "tiled_product.h"

namespace tougda {
namespace {

template <class T>
TOUGDA_INLINE RealOf<T> load_one(const T* from) {
  return load<1>(from)[0];
}

template <class T>
TOUGDA_INLINE void store_one(T* to, RealOf<T> value) {
  store<1>(to, Vec<RealOf<T>, 1>{value});
}

// How far apart the rows and the outputs lie in the result, and in its gradient.
struct NarrowSteps {
  int64_t row, output;
  NarrowSteps(const NarrowShape& s, bool by_output)
      : row(by_output ? 1 : s.outputs), output(by_output ? s.rows : 1) {}
};

bool is_tiled(const NarrowShape& s, int64_t biases, bool by_output) {
  return s.dtype == kFloat32 && !by_output && s.outputs > 16 && biases % s.outputs == 0;
}

// Takes N / 2 rows and two outputs at a time, so that N dot products end as one vector. Past the
// last row or output, it redoes that one.
template <class T>
void narrow_rows(const NarrowProductArgs a, int64_t begin, int64_t end) {
  using Real = RealOf<T>;
  constexpr int N = kLanes<T>;
  const NarrowSteps steps(a.shape, a.by_output);
  const int64_t width = a.shape.width, whole = width - width % N;
  for (int64_t first = begin; first < end; first += N / 2) {
    const T* x[N / 2];
    T* out[N / 2];
    TOUGDA_UNROLL
    for (int r = 0; r < N / 2; ++r) {
      x[r] = static_cast<const T*>(a.x) + lesser(first + r, end - 1) * width;
      out[r] = static_cast<T*>(a.out) + lesser(first + r, end - 1) * steps.row;
    }
    for (int64_t pair = 0; pair < a.shape.outputs; pair += 2) {
      const int64_t output[2] = {pair, lesser(pair + 1, a.shape.outputs - 1)};
      const T* weight = static_cast<const T*>(a.weight);
      const T* weights[2] = {weight + output[0] * width, weight + output[1] * width};
      // While later pairs keep the core busy, each of them fetches one of the next rows.
      const T* next = x[pair / 2 % (N / 2)] +
                      lesser<int64_t>(N / 2, greater<int64_t>(0, end - first - N / 2)) * width;
      Vec<Real> sums[N] = {};
      for (int64_t c = 0; c < whole; c += N) {
        __builtin_prefetch(next + c);
        TOUGDA_UNROLL
        for (int k = 0; k < N; ++k) sums[k] += load<N>(x[k / 2] + c) * load<N>(weights[k % 2] + c);
      }
      Real lanes[N * N];
      TOUGDA_UNROLL
      for (int k = 0; k < N; ++k) store<N>(lanes + k * N, sums[k]);
      store<N>(lanes, lane_sums<Real, N>(lanes));
      for (int64_t c = whole; c < width; ++c) {
        TOUGDA_UNROLL
        for (int k = 0; k < N; ++k)
          lanes[k] += load_one(x[k / 2] + c) * load_one(weights[k % 2] + c);
      }
      TOUGDA_UNROLL
      for (int j = 0; j < 2; ++j) {
        const Real bias =
            output[j] < a.biases ? load_one(static_cast<const T*>(a.bias) + output[j]) : 0;
        TOUGDA_UNROLL
        for (int r = 0; r < N / 2; ++r)
          store_one(out[r] + output[j] * steps.output, lanes[2 * r + j] + bias);
      }
    }
  }
}

void narrow_product(const NarrowProductArgs& a) {
  const int64_t rows = a.shape.rows, width = a.shape.width;
  if (is_tiled(a.shape, a.biases, a.by_output)) {
    const Strided transposed{static_cast<const float*>(a.weight), 1, width};
    return tiled_product(static_cast<const float*>(a.x), rows, width, transposed, a.shape.outputs,
                         a.biases ? static_cast<const float*>(a.bias) : nullptr,
                         static_cast<float*>(a.out));
  }
  with_dtype(a.shape.dtype, [&](auto stored) {
    parallel(Parts(rows, budget_for(width)), [&](int64_t, int64_t begin, int64_t end) {
      narrow_rows<decltype(stored)>(a, begin, end);
    });
  });
}

// Sets `to`, or adds to it, the sum over k < count of factors[k * step] * rows[k], from `column`
// on. It holds K vectors of N lanes in registers, and fewer for what they leave over.
template <class T, class To, int N = kLanes<T>, int K = 8>
TOUGDA_INLINE void combine(const T* factors, int64_t step, const T* rows, int64_t count,
                           int64_t width, bool add, To* to, int64_t column = 0) {
  for (; column + K * N <= width; column += K * N) {
    Vec<RealOf<T>, N> sum[K];
    TOUGDA_UNROLL
    for (int v = 0; v < K; ++v) sum[v] = add ? load<N>(to + column + v * N) : Vec<RealOf<T>, N>{};
    for (int64_t k = 0; k < count; ++k) {
      const RealOf<T> factor = load_one(factors + k * step);
      TOUGDA_UNROLL
      for (int v = 0; v < K; ++v) sum[v] += factor * load<N>(rows + k * width + column + v * N);
    }
    TOUGDA_UNROLL
    for (int v = 0; v < K; ++v) store<N>(to + column + v * N, sum[v]);
  }
  if constexpr (K * N > 1) {
    if (column == width) return;
    combine<T, To, (K > 1 ? N : (N > 4 ? 4 : 1)), (K > 1 ? K / 2 : 1)>(factors, step, rows, count,
                                                                       width, add, to, column);
  }
}

// Adds these rows' share of the weights' gradient, and then the bias's, to `sums`.
template <class T>
void narrow_rows_backward(const NarrowProductBackwardArgs a, int64_t begin, int64_t end,
                          RealOf<T>* sums) {
  constexpr int64_t kBlock = 16;  // rows that stay in the L1 cache while each output reads them
  const NarrowSteps steps(a.shape, a.by_output);
  const int64_t width = a.shape.width, outputs = a.shape.outputs;
  const T* grad = static_cast<const T*>(a.grad_out);
  for (int64_t first = begin; first < end; first += kBlock) {
    const int64_t count = lesser(kBlock, end - first);
    for (int64_t output = 0; output < outputs; ++output) {
      const T* factors = grad + first * steps.row + output * steps.output;
      combine(factors, steps.row, static_cast<const T*>(a.x) + first * width, count, width, true,
              sums + output * width);
      RealOf<T> total = 0;
      for (int64_t k = 0; k < count; ++k) total += load_one(factors + k * steps.row);
      sums[outputs * width + output] += total;
    }
    for (int64_t row = first; row < first + count && a.grad_x; ++row) {
      combine(grad + row * steps.row, steps.output, static_cast<const T*>(a.weight), outputs, width,
              a.add, static_cast<T*>(a.grad_x) + row * width);
    }
  }
}

template <class T>
void narrow_product_backward_as(const NarrowProductBackwardArgs& a) {
  using Real = RealOf<T>;
  const int64_t rows = a.shape.rows, width = a.shape.width, outputs = a.shape.outputs;
  const bool tiled = is_tiled(a.shape, a.biases, a.by_output) && !a.add;
  const float *grad = static_cast<const float*>(a.grad_out), *x = static_cast<const float*>(a.x);
  // Tiled partial sums are large, so they are few.
  const Parts parts = tiled ? Parts(rows, 1024, 32) : Parts(rows, budget_for(width), 64);
  const int64_t size = outputs * width, padding = Buffer<Real>::kPadding;
  const int64_t stride = (size + outputs + padding) / padding * padding;  // whole cache lines
  const Buffer<Real> buffer(parts.count * stride);
  Real* sums = buffer;
  expect_writes(a.add ? nullptr : a.grad_x, rows * width * sizeof(T));
  parallel(parts, [&](int64_t part, int64_t begin, int64_t end) {
    Real* own = sums + part * stride;
    std::memset(own, 0, stride * sizeof(Real));
    if constexpr (std::is_same_v<T, float>) {
      if (tiled) {
        return add_tiled_gradient(grad + begin * outputs, x + begin * width, end - begin, outputs,
                                  width, own);
      }
    }
    narrow_rows_backward<T>(a, begin, end, own);
  });
  if (tiled && a.grad_x) {
    tiled_product(grad, rows, outputs, {static_cast<const float*>(a.weight), width, 1}, width,
                  nullptr, static_cast<float*>(a.grad_x));
  }
  for (int64_t part = 1; part < parts.count; ++part) {
    for (int64_t k = 0; k < stride; ++k) sums[k] += sums[part * stride + k];
  }
  for (int64_t k = 0; k < size; ++k) store_one(static_cast<T*>(a.grad_weight) + k, sums[k]);
  for (int64_t k = 0; k < a.biases; ++k)
    store_one(static_cast<T*>(a.grad_bias) + k, sums[size + k]);
}

void narrow_product_backward(const NarrowProductBackwardArgs& a) {
  with_dtype(a.shape.dtype, [&](auto stored) { narrow_product_backward_as<decltype(stored)>(a); });
}

}  // namespace
}  // namespace tougda
