// The float32 product of many rows with a small matrix, in register tiles. Only the small side is
// packed, where BLAS packs both.
#pragma once

#include "simd.h"

namespace tougda {
namespace {

constexpr int kTileLanes = kLanes<float>;
constexpr int kTileRows = 6;
constexpr int kPanelVectors = kVectorBytes == 64 ? 4 : 2;  // the sums take 3/4 of the registers
constexpr int64_t kPanelWidth = kPanelVectors * kTileLanes;

struct Strided {
  const float* data;
  int64_t row_step, column_step;
};

// A matrix as panels of kPanelWidth columns, each contiguous and filled up with zeros.
struct Panels {
  int64_t most_rows, columns;
  Buffer<float> data;

  Panels(int64_t most_rows, int64_t columns)
      : most_rows(most_rows), columns(columns), data(most_rows * (columns + kPanelWidth)) {}

  void pack(const Strided from, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t first = 0; first < columns; first += kPanelWidth) {
        const float* source = from.data + row * from.row_step + first * from.column_step;
        float* to = data + first * most_rows + row * kPanelWidth;
        const int64_t count = lesser(kPanelWidth, columns - first);
        if (from.column_step == 1 && count == kPanelWidth) {
          std::memcpy(to, source, kPanelWidth * sizeof(float));
          continue;
        }
        for (int64_t c = 0; c < kPanelWidth; ++c)
          to[c] = c < count ? source[c * from.column_step] : 0;
      }
    }
  }
};

// What a result is added to: nothing, one row for all, or the result's own memory.
struct Start {
  const float* data;
  int64_t row_step;
};

// Up to kTileRows rows and K vectors of columns. Past the last row, it redoes that one.
template <int K = kPanelVectors>
void tile(const Strided a, int64_t rows, const float* panel, int64_t depth, int64_t columns,
          const Start start, float* out, int64_t out_step) {
  constexpr int N = kTileLanes;
  if constexpr (K > 1) {
    if (columns <= (K - 1) * N)
      return tile<K - 1>(a, rows, panel, depth, columns, start, out, out_step);
  }
  const float* factors[kTileRows];
  TOUGDA_UNROLL
  for (int r = 0; r < kTileRows; ++r)
    factors[r] = a.data + lesser<int64_t>(r, rows - 1) * a.row_step;
  Vec<float> sums[kTileRows][K] = {};
  for (int64_t k = 0; k < depth; ++k) {
    TOUGDA_UNROLL
    for (int r = 0; r < kTileRows; ++r) {
      const float factor = factors[r][k * a.column_step];
      TOUGDA_UNROLL
      for (int v = 0; v < K; ++v) sums[r][v] += factor * load<N>(panel + k * kPanelWidth + v * N);
    }
  }
  TOUGDA_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    if (r == rows) return;
    const float* before = start.data ? start.data + r * start.row_step : nullptr;
    TOUGDA_UNROLL
    for (int v = 0; v < K; ++v) {
      float* to = out + r * out_step + v * N;
      if (v < K - 1 || columns == K * N) {
        store<N>(to, before ? sums[r][v] + load<N>(before + v * N) : sums[r][v]);
        continue;
      }
      float lanes[N];
      store<N>(lanes, sums[r][v]);
      for (int64_t c = 0; c < columns - v * N; ++c)
        to[c] = lanes[c] + (before ? before[v * N + c] : 0);
    }
  }
}

// out[rows, b.columns] = start + a[rows, depth] @ b[depth, b.columns]
void multiply_tiles(const Strided a, int64_t rows, const Panels& b, int64_t depth,
                    const Start start, float* out) {
  for (int64_t column = 0; column < b.columns; column += kPanelWidth) {
    for (int64_t row = 0; row < rows; row += kTileRows) {
      const float* before = start.data ? start.data + row * start.row_step + column : nullptr;
      tile({a.data + row * a.row_step, a.row_step, a.column_step}, rows - row,
           b.data + column * b.most_rows, depth, lesser(kPanelWidth, b.columns - column),
           {before, start.row_step}, out + row * b.columns + column, b.columns);
    }
  }
}

constexpr int64_t kTiledBlock = 96;  // rows that stay in the L2 cache while each panel reads them

// out[rows, columns] = bias + x[rows, depth] @ weight[depth, columns]
void tiled_product(const float* x, int64_t rows, int64_t depth, const Strided weight,
                   int64_t columns, const float* bias, float* out) {
  const Panels panels(depth, columns);
  panels.pack(weight, depth);
  expect_writes(out, rows * columns * sizeof(float));
  parallel((rows + kTiledBlock - 1) / kTiledBlock, [&](int64_t block) {
    const int64_t first = block * kTiledBlock;
    multiply_tiles({x + first * depth, depth, 1}, lesser(kTiledBlock, rows - first), panels, depth,
                   {bias, 0}, out + first * columns);
  });
}

// Adds grad.T @ x to sums[outputs, width], and the sums of grad's columns after those.
void add_tiled_gradient(const float* grad, const float* x, int64_t rows, int64_t outputs,
                        int64_t width, float* sums) {
  const Panels panels(kTiledBlock, width);
  float* __restrict totals = sums + outputs * width;
  for (int64_t first = 0; first < rows; first += kTiledBlock) {
    const int64_t count = lesser(kTiledBlock, rows - first);
    panels.pack({x + first * width, width, 1}, count);
    for (int64_t row = first; row < first + count; ++row) {
      for (int64_t k = 0; k < outputs; ++k) totals[k] += grad[row * outputs + k];
    }
    multiply_tiles({grad + first * outputs, 1, outputs}, outputs, panels, count, {sums, width},
                   sums);
  }
}

}  // namespace
}  // namespace tougda
