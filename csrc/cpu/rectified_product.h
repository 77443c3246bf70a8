// x @ weight where most of x is zero, as after ReLU and dropout. The zeros cost almost nothing.
#pragma once

#include "simd.h"

namespace tougda {
namespace {

constexpr int kTileVectors = kLanes<float> < 16 ? 8 : 4;
constexpr int64_t kTile = kTileVectors * kLanes<float>;  // output columns; it divides 64
constexpr int64_t kRectifiedRows = 256;                  // rows that share one load of a tile

// Where a block of rows is not zero.
struct Nonzeros {
  Buffer<int32_t> starts, columns;

  Nonzeros(const float* x, int64_t rows, int64_t inputs)
      : starts(rows + 1), columns(rows * inputs) {
    constexpr int N = kLanes<float>;
    using Bits = Vec<uint32_t, N>;
    const Bits lane_bits = (Bits{} + 1) << lane_numbers<uint32_t, N>();
    int32_t* __restrict found = columns;
    int32_t count = starts[0] = 0;
    for (int64_t row = 0; row < rows; starts[++row] = count) {
      for (int32_t first = 0; first < inputs; first += 64, x += 64) {
        Bits halves[2] = {};
        TOUGDA_UNROLL
        for (int c = 0; c < 64; c += N) {
          halves[c / 32] |= load<N>(x + c) != 0 ? lane_bits << c % 32 : Bits{};
        }
        uint64_t set = lane_sum<uint32_t, N>(halves[0]) | uint64_t(lane_sum<uint32_t, N>(halves[1]))
                                                              << 32;
        for (; set; set &= set - 1) found[count++] = first + __builtin_ctzll(set);
      }
    }
  }
};

// To [tile][input][kTile]. At their own stride, a tile's rows would evict each other.
void copy_as_tiles(const float* weight, int64_t inputs, int64_t width, float* tiles) {
  for (int64_t column = 0; column < width; column += kTile) {
    for (int64_t k = 0; k < inputs; ++k, tiles += kTile) {
      std::memcpy(tiles, weight + k * width + column, kTile * sizeof(float));
    }
  }
}

void rectified_product(const RectifiedProductArgs& args) {
  constexpr int N = kLanes<float>;
  const Buffer<float> tiles(args.inputs * args.width);
  copy_as_tiles(args.weight, args.inputs, args.width, tiles);
  expect_writes(args.out, args.rows * args.width * sizeof(float));
  parallel(Parts(args.rows, kRectifiedRows), [&](int64_t, int64_t first, int64_t end) {
    const RectifiedProductArgs a = args;
    const int64_t rows = end - first;
    const Nonzeros nonzeros(a.x + first * a.inputs, rows, a.inputs);
    const int32_t *starts = nonzeros.starts, *columns = nonzeros.columns;
    for (int64_t column = 0; column < a.width; column += kTile) {
      const float* tile = tiles + column * a.inputs;
      for (int64_t row = 0; row < rows; ++row) {
        const float* x = a.x + (first + row) * a.inputs;
        Vec<float> sum[kTileVectors] = {};
        for (int32_t e = starts[row]; e < starts[row + 1]; ++e) {
          const int64_t k = columns[e];
          TOUGDA_UNROLL
          for (int v = 0; v < kTileVectors; ++v) sum[v] += x[k] * load<N>(tile + k * kTile + v * N);
        }
        TOUGDA_UNROLL
        for (int v = 0; v < kTileVectors; ++v)
          store<N>(a.out + (first + row) * a.width + column + v * N, sum[v]);
      }
    }
  });
}

// Adds one block's share of the weights' gradient to `sums`, which is tiled as the weights are.
void rectified_block_backward(const RectifiedProductBackwardArgs a, const float* tiles,
                              int64_t first, int64_t rows, float* sums) {
  constexpr int N = kLanes<float>;
  const Nonzeros nonzeros(a.x + first * a.inputs, rows, a.inputs);
  const int32_t *starts = nonzeros.starts, *columns = nonzeros.columns;
  std::memset(a.grad_x + first * a.inputs, 0, rows * a.inputs * sizeof(float));
  for (int64_t column = 0; column < a.width; column += kTile) {
    for (int64_t row = 0; row < rows; ++row) {
      const float* x = a.x + (first + row) * a.inputs;
      float* grad_x = a.grad_x + (first + row) * a.inputs;
      Vec<float> g[kTileVectors];
      TOUGDA_UNROLL
      for (int v = 0; v < kTileVectors; ++v)
        g[v] = load<N>(a.grad_out + (first + row) * a.width + column + v * N);
      for (int32_t e = starts[row], end = starts[row + 1]; e < end; ++e) {
        const int64_t k = columns[e], at = column * a.inputs + k * kTile;
        const float value = x[k];
        Vec<float> dot[2] = {};
        TOUGDA_UNROLL
        for (int v = 0; v < kTileVectors; ++v) {
          dot[v % 2] += g[v] * load<N>(tiles + at + v * N);
          store<N>(sums + at + v * N, load<N>(sums + at + v * N) + value * g[v]);
        }
        grad_x[k] += lane_sum<float, N>(dot[0] + dot[1]);
      }
    }
  }
}

void rectified_product_backward(const RectifiedProductBackwardArgs& a) {
  const Parts parts(a.rows, 2 * kRectifiedRows, 16);
  const int64_t size = a.inputs * a.width;
  const Buffer<float> tiles((1 + parts.count) * size);
  float* sums = tiles + size;
  copy_as_tiles(a.weight, a.inputs, a.width, tiles);
  expect_writes(a.grad_x, a.rows * a.inputs * sizeof(float));
  parallel(parts, [&](int64_t part, int64_t begin, int64_t end) {
    std::memset(sums + part * size, 0, size * sizeof(float));
    for (int64_t first = begin; first < end; first += kRectifiedRows) {
      rectified_block_backward(a, tiles, first, lesser(kRectifiedRows, end - first),
                               sums + part * size);
    }
  });
  for (int64_t part = 1; part < parts.count; ++part) {
    for (int64_t k = 0; k < size; ++k) sums[k] += sums[part * size + k];
  }
  for (int64_t column = 0; column < a.width; column += kTile) {
    for (int64_t k = 0; k < a.inputs; ++k, sums += kTile) {
      std::memcpy(a.grad_weight + k * a.width + column, sums, kTile * sizeof(float));
    }
  }
}

}  // namespace
}  // namespace tougda
