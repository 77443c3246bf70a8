// Runs of the Philox stream, generated a vector of counters at a time.
#pragma once

#include "simd.h"

namespace tougda {
namespace {

// Each 32-bit word sits in the low half of a 64-bit lane, where the widening multiply wants it.
// The high halves hold rubbish until the words are packed.
struct PhiloxMath {
  static constexpr int kCounters = kVectorBytes / 8;
  using Word = Vec<uint64_t, kCounters>;

  static TOUGDA_INLINE void multiply(Word a, uint32_t b, Word& high, Word& low) {
    const Word factor = Word{} + b;
#if defined(__AVX512F__) && TOUGDA_VECTOR_BYTES == 64
    low = Word(_mm512_maskz_mul_epu32(0xFF, __m512i(a), __m512i(factor)));
#elif defined(__AVX2__) && TOUGDA_VECTOR_BYTES == 32
    low = Word(_mm256_mul_epu32(__m256i(a), __m256i(factor)));
#elif defined(__SSE2__) && TOUGDA_VECTOR_BYTES == 16
    low = Word(_mm_mul_epu32(__m128i(a), __m128i(factor)));
#else
    low = (a & 0xFFFFFFFFu) * factor;
#endif
    high = low >> 32;
  }

  // Lanes of a and b alternately, starting from lane `First` of each.
  template <int First, size_t... K>
  static TOUGDA_INLINE Word interleave(Word a, Word b, std::index_sequence<K...>) {
    return Word{(K % 2 ? b : a)[First + K / 2]...};
  }
};

// Numbers [begin, end) of the stream, as 32-bit or 16-bit units. Empty without a seed.
template <class Unit>
class RandomRun {
 public:
  RandomRun(const int64_t* seed, int64_t begin, int64_t end)
      : skipped_(begin % kPerCounter), units_(seed ? end - begin + kPerCounter + kPerStep : 0) {
    using Word = PhiloxMath::Word;
    constexpr int kCounters = PhiloxMath::kCounters;
    if (!seed) return;
    const uint64_t key = *seed;
    const int64_t count = skipped_ + end - begin;
    Word counter = lane_numbers<uint64_t, kCounters>() + uint64_t(begin / kPerCounter);
    for (int64_t at = 0; at < count; at += kPerStep, counter += kCounters) {
      Word words[4] = {counter, counter >> 32};
      philox<PhiloxMath>(words, key);
      const Word front = (words[0] & 0xFFFFFFFFu) | words[1] << 32;
      const Word back = (words[2] & 0xFFFFFFFFu) | words[3] << 32;
      constexpr auto lanes = std::make_index_sequence<kCounters>{};
      store_raw(units_ + at, PhiloxMath::interleave<0>(front, back, lanes));
      store_raw(units_ + at + kPerStep / 2,
                PhiloxMath::interleave<kCounters / 2>(front, back, lanes));
    }
  }

  const Unit* data() const { return units_ + skipped_; }

 private:
  static constexpr int64_t kPerCounter = 16 / sizeof(Unit);
  static constexpr int64_t kPerStep = kPerCounter * PhiloxMath::kCounters;
  int64_t skipped_;
  Buffer<Unit> units_;
};

// Zeroes the lanes of v that dropout removes, and scales the rest.
template <class Real>
struct Dropout {
  explicit Dropout(double rate) : threshold(dropout_threshold(rate)), gain(dropout_gain(rate)) {}

  template <int N>
  TOUGDA_INLINE Vec<Real, N> apply(Vec<Real, N> v, const uint16_t* numbers) const {
    using Wide = Vec<std::conditional_t<sizeof(Real) == 8, int64_t, int32_t>, N>;
    Wide wide;
    TOUGDA_UNROLL
    for (int k = 0; k < N; ++k) wide[k] = numbers[k];
    return wide >= threshold ? v * gain : Vec<Real, N>{};
  }

  int32_t threshold;
  Real gain;
};

}  // namespace
}  // namespace tougda
