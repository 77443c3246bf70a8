#pragma once

#include <cstdint>

struct __nv_bfloat16 {
  uint16_t bits;

  __nv_bfloat16() = default;
  explicit __nv_bfloat16(float x) {  // to nearest, ties to even
    const uint32_t all = __builtin_bit_cast(uint32_t, x);
    bits = x != x ? 0x7FFF : (all + 0x7FFF + (all >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }
};
