// One thread's numbers from the Philox stream.
#pragma once

#include "../common/edge_math.h"
#include "vectors.cuh"

namespace tougda {

struct ThreadMath {
  static TOUGDA_INLINE float exp(float x) { return ::expf(x); }
  static TOUGDA_INLINE float log(float x) { return ::logf(x); }
  static TOUGDA_INLINE void multiply(uint32_t a, uint32_t b, uint32_t& high, uint32_t& low) {
    const uint64_t product = uint64_t(a) * b;
    high = uint32_t(product >> 32);
    low = uint32_t(product);
  }
};

// The 128 bits of one counter. Two halves, since indexing an array would push it out of registers.
struct RandomBits {
  uint64_t front, back;

  TOUGDA_DEVICE RandomBits(const int64_t* seed, int64_t counter) {
    uint32_t words[4] = {uint32_t(counter), uint32_t(counter >> 32)};
    philox<ThreadMath>(words, uint64_t(*seed));
    front = words[0] | uint64_t(words[1]) << 32;
    back = words[2] | uint64_t(words[3]) << 32;
  }

  TOUGDA_DEVICE uint32_t from(int bit) const {
    return uint32_t((bit < 64 ? front : back) >> (bit & 63));
  }
};

TOUGDA_DEVICE float gate_number(const int64_t* seed, int64_t entry) {
  return uniform<float>(float(RandomBits(seed, entry >> 2).from(32 * int(entry & 3)) >> 9));
}

struct Dropout {
  const int64_t* seed;  // null: nothing is dropped
  uint32_t threshold;
  float gain;

  Dropout(const int64_t* key, double rate)
      : seed(key), threshold(dropout_threshold(rate)), gain(float(dropout_gain(rate))) {}

  // v starts at element `at` of the mask. N divides both `at` and 8, so one counter covers it.
  template <int N>
  TOUGDA_DEVICE void apply(Vec<float, N>& v, int64_t at) const {
    if (!seed) return;
    const RandomBits bits(seed, at >> 3);
    for (int k = 0; k < N; ++k) {
      v[k] = (bits.from(16 * (int(at & 7) + k)) & 0xFFFF) >= threshold ? v[k] * gain : 0;
    }
  }
};

}  // namespace tougda
