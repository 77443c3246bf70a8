// A thread's share of a feature row: N columns, moved 16 bytes at a time and held as floats.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <initializer_list>

#include "runtime.cuh"

namespace tougda {

constexpr int kLoadBytes = 16;

template <class T, int N>
struct alignas(sizeof(T) * N < kLoadBytes ? sizeof(T) * N : kLoadBytes) Vec {
  T items[N];

  TOUGDA_DEVICE T& operator[](int k) { return items[k]; }
  TOUGDA_DEVICE const T& operator[](int k) const { return items[k]; }
};

template <int N, class T>
TOUGDA_DEVICE Vec<float, N> load(const T* from) {
  const Vec<T, N> stored = *reinterpret_cast<const Vec<T, N>*>(from);
  Vec<float, N> v;
  for (int k = 0; k < N; ++k) v[k] = float(stored[k]);
  return v;
}

template <int N, class T>
TOUGDA_DEVICE void store(T* to, const Vec<float, N>& v) {
  Vec<T, N> stored;
  for (int k = 0; k < N; ++k) stored[k] = T(v[k]);
  *reinterpret_cast<Vec<T, N>*>(to) = stored;
}

template <int N>
TOUGDA_DEVICE void add(Vec<float, N>& sum, const Vec<float, N>& x, float factor = 1) {
  for (int k = 0; k < N; ++k) sum[k] += factor * x[k];
}

template <class Stored, int Columns>
struct Layout {
  using T = Stored;
  static constexpr int N = Columns;

  // The smallest team that covers a row at once, or else a warp.
  static int lanes(int64_t width) {
    int count = 1;
    while (count < kWarp && count * N < width) count *= 2;
    return count;
  }
};

// Calls body(Layout), with wide vectors only if every row of every buffer is aligned for them.
template <class Body>
void with_layout(Dtype dtype, int64_t width, std::initializer_list<const void*> buffers,
                 const Body& body) {
  uintptr_t addresses = 0;
  for (const void* buffer : buffers) addresses |= reinterpret_cast<uintptr_t>(buffer);
  const auto with_type = [&](auto stored) {
    using T = decltype(stored);
    constexpr int N = kLoadBytes / sizeof(T);
    addresses % kLoadBytes == 0 && width % N == 0 ? body(Layout<T, N>{}) : body(Layout<T, 1>{});
  };
  switch (dtype) {
    case kFloat32: return with_type(float{});
    case kBFloat16: return with_type(__nv_bfloat16{});
    case kFloat16: return with_type(__half{});
    default: throw std::invalid_argument("the CUDA kernels do not take float64");
  }
}

}  // namespace tougda
