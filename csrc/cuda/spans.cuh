// Divides a CSR among teams, in spans of bounded length. `Split` in tougda_fast/backends/gpu.py
// describes the scheme. Spans are numbered pieces first, then one head a row.
#pragma once

#include "runtime.cuh"

namespace tougda {

struct Span {
  int64_t row, begin, end;
};

struct Spans {
  const int64_t* indptr;  // null: every row is empty
  int64_t rows, pieces;
  int chunk_bits, lanes;
  int64_t first, last;  // those that this launch covers

  Spans(const Launch& on, const int64_t* offsets, int64_t row_count, int team_size)
      : indptr(offsets),
        rows(row_count),
        pieces(on.pieces),
        chunk_bits(int(on.chunk_bits)),
        lanes(team_size),
        first(0),
        last(on.pieces + row_count) {}

  int64_t threads() const { return (last - first) * lanes; }

  TOUGDA_DEVICE Team team() const { return Team(lanes, first); }

  // A row's pieces are those from first_piece up to end_piece: none, for most rows.
  TOUGDA_DEVICE int64_t first_piece(int64_t row) const { return chunks_before(row) + 1; }
  TOUGDA_DEVICE int64_t end_piece(int64_t row) const { return chunks_before(row + 1); }

  TOUGDA_DEVICE Span operator[](int64_t id) const {
    if (id >= last) return {0, 0, 0};
    if (id >= pieces) {
      const int64_t row = id - pieces;
      if (!indptr) return {row, 0, 0};
      return {row, indptr[row], lesser(indptr[row + 1], first_piece(row) << chunk_bits)};
    }
    const int64_t begin = id << chunk_bits;
    int64_t row = 0;  // becomes the last one that starts at or before `begin`
    for (int64_t size = rows; size > 1; size -= size / 2) {
      if (indptr[row + size / 2] <= begin) row += size / 2;
    }
    if (id < first_piece(row)) return {row, begin, begin};
    return {row, begin, lesser(indptr[row + 1], (id + 1) << chunk_bits)};
  }

 private:
  TOUGDA_DEVICE int64_t chunks_before(int64_t row) const {
    return indptr ? (indptr[row] + (int64_t(1) << chunk_bits) - 1) >> chunk_bits : 0;
  }
};

// Runs kernel(spans, args...) on the pieces and then on the heads, which add up their pieces.
template <class Kernel, class... Args>
void start_pieces_then_heads(const Launch& on, Kernel kernel, Spans spans, const Args&... args) {
  Spans pieces = spans;
  pieces.last = spans.first = spans.pieces;
  start(on, kernel, pieces.threads(), pieces, args...);
  start(on, kernel, spans.threads(), spans, args...);
}

}  // namespace tougda
