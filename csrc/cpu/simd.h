// Compiler vector types, as wide as this file's instruction set allows, and maths on them.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "../common/edge_math.h"
#include "runtime.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

// Lambdas that take or return vectors must melt into their caller to keep them in registers.
#define TOUGDA_LAMBDA __attribute__((always_inline))
#define TOUGDA_UNROLL _Pragma("GCC unroll 16")

namespace tougda {
namespace {

constexpr int kVectorBytes = TOUGDA_VECTOR_BYTES;

struct BFloat16 {
  uint16_t bits;
};
struct Float16 {
  uint16_t bits;
};

// The type that arithmetic on T is done in.
template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(RealOf<T>);

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N = kLanes<T>>
using Vec = typename VectorOf<T, N>::type;

template <int N>
using Count = std::integral_constant<int, N>;

template <class To, class From>
TOUGDA_INLINE To reinterpret(const From& from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <class T, int N>
TOUGDA_INLINE Vec<T, N> load_raw(const void* from) {
  Vec<T, N> v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
TOUGDA_INLINE void store_raw(void* to, V v) {
  std::memcpy(to, &v, sizeof v);
}

template <int N, class T>
TOUGDA_INLINE Vec<RealOf<T>, N> load(const T* from) {
  if constexpr (std::is_floating_point_v<T>) {
    return load_raw<T, N>(from);
  } else {
    using Bits = Vec<uint32_t, N>;
    using V = Vec<float, N>;
    const Bits half = __builtin_convertvector(load_raw<uint16_t, N>(from), Bits);
    if constexpr (std::is_same_v<T, BFloat16>) {
      return reinterpret<V>(half << 16);
    } else {
      const Bits rest = (half & 0x7FFF) << 13;
      const Bits finite = reinterpret<Bits>(reinterpret<V>(rest) * 0x1p112f);
      return reinterpret<V>((rest >= 0x0F800000 ? rest | 0x7F800000 : finite) | (half & 0x8000)
                                                                                    << 16);
    }
  }
}

// Rounds to nearest, ties to even.
template <int N, class T>
TOUGDA_INLINE void store(T* to, Vec<RealOf<T>, N> v) {
  if constexpr (std::is_floating_point_v<T>) {
    store_raw(to, v);
  } else {
    using Bits = Vec<uint32_t, N>;
    const Bits bits = reinterpret<Bits>(v);
    Bits half;
    if constexpr (std::is_same_v<T, BFloat16>) {
      half = v != v ? Bits{} + 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    } else {
      const Bits rest = bits & 0x7FFFFFFF;
      const Bits tiny = reinterpret<Bits>(reinterpret<Vec<float, N>>(rest) + 0.5f) - 0x3F000000;
      const Bits normal = (rest - 0x38000000 + 0xFFF + (rest >> 13 & 1)) >> 13;
      half = rest < 0x38800000 ? tiny : (rest < 0x47800000 ? normal : Bits{} + 0x7C00);
      half = (v != v ? Bits{} + 0x7E00 : half) | (bits >> 16 & 0x8000);
    }
    store_raw(to, __builtin_convertvector(half, Vec<uint16_t, N>));
  }
}

template <class T, int N>
TOUGDA_INLINE Vec<T, N> lane_numbers() {
  Vec<T, N> v{};
  TOUGDA_UNROLL
  for (int k = 0; k < N; ++k) v[k] = T(k);
  return v;
}

template <class Real, int N>
TOUGDA_INLINE Real lane_sum(Vec<Real, N> v) {
  if constexpr (N == 1) {
    return v[0];
  } else if constexpr (N == 2) {
    return v[0] + v[1];
  } else {
    struct Halves {
      Vec<Real, N / 2> low, high;
    };
    const Halves halves = reinterpret<Halves>(v);
    return lane_sum<Real, N / 2>(halves.low + halves.high);
  }
}

// Lane k is the sum of lanes k and k ^ Bit: of b if k has that bit, and otherwise of a.
template <size_t Bit, class V, size_t... K>
TOUGDA_INLINE V fold(V a, V b, std::index_sequence<K...>) {
  return V{(K & Bit ? b : a)[K]...} + V{(K & Bit ? b : a)[K ^ Bit]...};
}

// Lane k is the lane_sum of the k-th of N vectors.
template <class Real, int N, int Bit = 1>
TOUGDA_INLINE Vec<Real, N> lane_sums(const Real* vectors) {
  if constexpr (Bit == N) {
    return load<N>(vectors);
  } else {
    return fold<Bit>(lane_sums<Real, N, 2 * Bit>(vectors),
                     lane_sums<Real, N, 2 * Bit>(vectors + Bit * N), std::make_index_sequence<N>{});
  }
}

// Calls body(Count<lanes>, column) over a row, with narrower vectors for its tail.
template <int N, class Body>
TOUGDA_INLINE void for_each_vector(int64_t width, const Body& body, int64_t column = 0) {
  for (; column + N <= width; column += N) body(Count<N>{}, column);
  if constexpr (N > 1) {
    if (column < width) for_each_vector<(N > 4 ? 4 : 1)>(width, body, column);
  }
}

// Calls body(k) for each k, having asked for array[places[k]] some turns before.
template <bool Write, class T, class Body>
TOUGDA_INLINE void each_place(const T* array, const int64_t* places, int64_t count,
                              const Body& body) {
  constexpr int64_t kAhead = 48;
  int64_t k = 0;
  for (; k + kAhead < count; ++k) {
    __builtin_prefetch(array + places[k + kAhead], Write);
    body(k);
  }
  for (; k < count; ++k) body(k);
}

template <class T>
TOUGDA_INLINE void gather(const T* from, const int64_t* places, int64_t count, T* to) {
  each_place<false>(from, places, count, [&](int64_t k) TOUGDA_LAMBDA { to[k] = from[places[k]]; });
}

template <class Body>
void with_dtype(Dtype dtype, const Body& body) {
  switch (dtype) {
    case kFloat32: return body(float{});
    case kFloat64: return body(double{});
    case kBFloat16: return body(BFloat16{});
    case kFloat16: return body(Float16{});
  }
}

// exp on [-40, 0] and log on positive normal numbers, to about an ulp, by their power series.
template <class Real>
struct VectorMath {
  static constexpr bool kDouble = std::is_same_v<Real, double>;
  static constexpr int kMantissa = kDouble ? 52 : 23;
  static constexpr Real kLog2 = Real(0.6931471805599453);
  // Adding this rounds to an integer and leaves that integer in the low bits.
  static constexpr Real kRounder = Real(3) * Real(int64_t(1) << (kMantissa - 1));
  using V = Vec<Real>;
  using Bits = Vec<std::conditional_t<kDouble, uint64_t, uint32_t>, kLanes<Real>>;

  static TOUGDA_INLINE V exp(V x) {
    const V rounded = x * Real(1.4426950408889634) + kRounder, n = rounded - kRounder;
    const V r = x - n * Real(0.693359375) + n * Real(2.1219444005469058e-4);
    constexpr int kTerms = kDouble ? 13 : 7;
    double coefficient = 1;
    TOUGDA_UNROLL
    for (int k = 2; k <= kTerms; ++k) coefficient /= k;
    V sum = V{} + Real(coefficient);
    TOUGDA_UNROLL
    for (int k = kTerms; k > 0; --k) sum = sum * r + Real(coefficient *= k);
    const Bits one = reinterpret<Bits>(V{} + Real(1));
    return sum * reinterpret<V>((reinterpret<Bits>(rounded) << kMantissa) + one);
  }

  static TOUGDA_INLINE V log(V x) {
    // x = m * 2^n with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh((m - 1) / (m + 1)).
    const Bits one = reinterpret<Bits>(V{} + Real(1)), rounder = reinterpret<Bits>(V{} + kRounder);
    const Bits root = reinterpret<Bits>(V{} + Real(0.7071067811865476)),
               bits = reinterpret<Bits>(x);
    const Bits exponent = ((bits + one - root) >> kMantissa) - (one >> kMantissa);
    const V m = reinterpret<V>(bits - (exponent << kMantissa));
    const V n = reinterpret<V>(rounder + exponent) - kRounder;
    const V s = (m - Real(1)) / (m + Real(1)), square = s * s;
    V sum{};
    TOUGDA_UNROLL
    for (int k = kDouble ? 21 : 9; k > 0; k -= 2) sum = sum * square + Real(2.0 / k);
    return s * sum + n * kLog2;
  }
};

}  // namespace
}  // namespace tougda
