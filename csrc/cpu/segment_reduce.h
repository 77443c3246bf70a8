// Sum, mean, max and min over runs of rows, any of them in one pass (Eq. 4).
#pragma once

#include "simd.h"

namespace tougda {
namespace {

// Rows are walked in blocks of this many: down a block in registers, along memory between blocks.
constexpr int64_t kBlockRows = 8;

// Loads a vector of a row, and fetches the same place in the next block: the processor's own
// prefetching does not follow this order.
template <int N, class T>
TOUGDA_INLINE Vec<RealOf<T>, N> load_ahead(const T* from, int64_t width) {
  const uintptr_t next = reinterpret_cast<uintptr_t>(from) + kBlockRows * width * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(next));
  return load<N>(from);
}

template <class V>
TOUGDA_INLINE V larger_or_nan(V best, V x) {
  return x != x ? x : (x > best ? x : best);
}

template <class V>
TOUGDA_INLINE V smaller_or_nan(V best, V x) {
  return x != x ? x : (x < best ? x : best);
}

// Running results are kept as [sum | max | min], each `width` wide.
template <class T, bool Max, bool Min>
void segment_reduce_task(const SegmentReduceArgs& args, const Task& task, RealOf<T>* partials) {
  using Real = RealOf<T>;
  const SegmentReduceArgs a = args;
  const int64_t width = a.width;
  const T* src = static_cast<const T*>(a.src);
  const Buffer<Real> own(3 * width);
  Real* running = task.kind == Task::kPiece ? partials + 3 * width * task.piece : own;
  for (int64_t segment = task.row_begin, row = task.entry_begin; segment < task.row_end;
       ++segment) {
    const int64_t begin = row, end = lesser(a.indptr[segment + 1], task.entry_end);
    const int64_t size = a.indptr[segment + 1] - a.indptr[segment];
    const Real share = size ? Real(1) / Real(size) : 0;
    T* out = static_cast<T*>(a.out) + segment * a.at.blocks * width;
    do {
      const int64_t stop = lesser(row + kBlockRows, end);
      for_each_vector<kLanes<T>>(width, [&](auto lanes, int64_t c) TOUGDA_LAMBDA {
        constexpr int N = decltype(lanes)::value;
        using V = Vec<Real, N>;
        V sum{}, max = V{} - Real(size ? HUGE_VAL : 0), min = -max;
        const auto join = [&](const Real* other) TOUGDA_LAMBDA {
          sum += load<N>(other + c);
          if constexpr (Max) max = larger_or_nan(max, load<N>(other + width + c));
          if constexpr (Min) min = smaller_or_nan(min, load<N>(other + 2 * width + c));
        };
        if (row > begin) join(running);
        for (int64_t r = row; r < stop; ++r) {
          const V x = load_ahead<N>(src + r * width + c, width);
          sum += x;
          if constexpr (Max) max = larger_or_nan(max, x);
          if constexpr (Min) min = smaller_or_nan(min, x);
        }
        if (task.kind == Task::kMerge) {
          for (int64_t p = task.first_piece; p < task.piece; ++p) join(partials + 3 * width * p);
        }
        if (stop < end || task.kind == Task::kPiece) {
          store<N>(running + c, sum);
          if constexpr (Max) store<N>(running + width + c, max);
          if constexpr (Min) store<N>(running + 2 * width + c, min);
          return;
        }
        if (a.at.sum >= 0) store<N>(out + a.at.sum * width + c, sum);
        if (a.at.mean >= 0) store<N>(out + a.at.mean * width + c, sum * share);
        if constexpr (Max) store<N>(out + a.at.max * width + c, max);
        if constexpr (Min) store<N>(out + a.at.min * width + c, min);
      });
      row = stop;
    } while (row < end);
  }
}

// Calls body with whether max and min are asked for, as compile-time constants.
template <class Body>
void with_extrema(const Reductions& at, const Body& body) {
  const auto with_min = [&](auto max) {
    at.min >= 0 ? body(max, std::true_type{}) : body(max, std::false_type{});
  };
  at.max >= 0 ? with_min(std::true_type{}) : with_min(std::false_type{});
}

void segment_reduce(const SegmentReduceArgs& a) {
  with_dtype(a.dtype, [&](auto stored) {
    using T = decltype(stored);
    const Plan plan(a.indptr, a.segments, budget_for(a.width), Plan::kSplit);
    const Buffer<RealOf<T>> partials(3 * a.width * plan.pieces);
    expect_writes(a.out, a.segments * a.at.blocks * a.width * sizeof(T));
    with_extrema(a.at, [&](auto max, auto min) {
      parallel(plan, [&](const Task& task) {
        segment_reduce_task<T, decltype(max)::value, decltype(min)::value>(a, task, partials);
      });
    });
  });
}

// Rows that tie for an extremum share its gradient evenly. A NaN is the extremum of its column.
template <class T, bool Max, bool Min>
struct SegmentGradient {
  using Real = RealOf<T>;
  const SegmentReduceBackwardArgs a;

  template <int N>
  TOUGDA_INLINE Vec<Real, N> block(const void* matrix, int64_t segment, int64_t which,
                                   int64_t c) const {
    if (which < 0) return Vec<Real, N>{};
    return load<N>(static_cast<const T*>(matrix) + (segment * a.at.blocks + which) * a.width + c);
  }

  template <class V>
  static TOUGDA_INLINE V where_tied(V x, V extremum, V value) {
    return ((x == extremum) | (x != x)) ? value : V{};
  }

  // One pass over these rows. It writes their gradient, given `ties`, or counts ties into `found`,
  // or both. Either is [of max | of min], each `width` wide.
  template <bool Write, bool Count>
  void pass(int64_t segment, int64_t begin, int64_t end, const Real* ties, Real* found) const {
    const SegmentGradient self = *this;
    const SegmentReduceBackwardArgs& args = self.a;
    const int64_t width = a.width;
    const Real share =
        Real(1) / Real(greater<int64_t>(1, a.indptr[segment + 1] - a.indptr[segment]));
    for (int64_t row = begin; row < end; row += kBlockRows) {
      for_each_vector<kLanes<T>>(width, [&](auto lanes, int64_t c) TOUGDA_LAMBDA {
        constexpr int N = decltype(lanes)::value;
        using V = Vec<Real, N>;
        const auto of = [&](const void* matrix, int64_t which) TOUGDA_LAMBDA {
          return self.template block<N>(matrix, segment, which, c);
        };
        const V common = of(args.grad_out, args.at.sum) + share * of(args.grad_out, args.at.mean);
        V extremum[2] = {}, to_tied[2] = {}, count[2] = {};
        const auto each_extremum = [&](const auto& body) TOUGDA_LAMBDA {
          if constexpr (Max) body(0, args.at.max);
          if constexpr (Min) body(1, args.at.min);
        };
        each_extremum([&](int k, int64_t which) TOUGDA_LAMBDA {
          extremum[k] = of(args.out, which);
          if (Write) to_tied[k] = of(args.grad_out, which) / load<N>(ties + k * width + c);
          if (Count && row > begin) count[k] = load<N>(found + k * width + c);
        });
        for (int64_t r = row; r < lesser(row + kBlockRows, end); ++r) {
          V g = common;
          each_extremum([&](int k, int64_t) TOUGDA_LAMBDA {
            const V x = load_ahead<N>(static_cast<const T*>(args.src) + r * width + c, width);
            g += where_tied(x, extremum[k], to_tied[k]);
            count[k] += where_tied(x, extremum[k], V{} + 1);
          });
          if (Write) store<N>(static_cast<T*>(args.grad_src) + r * width + c, g);
        }
        each_extremum([&](int k, int64_t) TOUGDA_LAMBDA {
          if (Count) store<N>(found + k * width + c, count[k]);
        });
      });
    }
  }

  // A short segment is counted and then written, from the cache. A long one would be read from
  // memory twice, so it is written as if nothing tied, and again only if something did.
  void run() const {
    constexpr bool kExtrema = Max || Min;
    const Plan plan(a.indptr, a.segments, budget_for(a.width), Plan::kSplit);
    const int64_t stride = 2 * a.width;
    const Buffer<Real> ones(stride), piece_ties(plan.pieces * stride);
    for (int64_t c = 0; c < stride; ++c) ones[c] = 1;
    std::memset(piece_ties, 0, plan.pieces * stride * sizeof(Real));
    parallel(plan, [&](const Task& task) {
      if (task.kind == Task::kPiece) {
        return pass<true, kExtrema>(task.row_begin, task.entry_begin, task.entry_end, ones,
                                    piece_ties + task.piece * stride);
      }
      if (task.kind == Task::kMerge) {  // the totals end up with the first piece
        for (int64_t p = task.first_piece + 1; p < task.piece; ++p) {
          for (int64_t c = 0; c < stride; ++c)
            piece_ties[task.first_piece * stride + c] += piece_ties[p * stride + c];
        }
        return;
      }
      const Buffer<Real> ties(stride);
      for (int64_t segment = task.row_begin; segment < task.row_end; ++segment) {
        const int64_t begin = a.indptr[segment], end = a.indptr[segment + 1];
        if constexpr (kExtrema) pass<false, true>(segment, begin, end, nullptr, ties);
        pass<true, false>(segment, begin, end, ties, nullptr);
      }
    });
    parallel(kExtrema && plan.pieces ? plan.count : 0, [&](int64_t k) {
      const Task& task = plan.tasks[k];
      if (task.kind != Task::kPiece) return;
      const Real* ties = piece_ties + task.first_piece * stride;
      Real most = 0;
      for (int64_t c = 0; c < stride; ++c) most = greater(most, ties[c]);
      if (most > 1)
        pass<true, false>(task.row_begin, task.entry_begin, task.entry_end, ties, nullptr);
    });
  }
};

void segment_reduce_backward(const SegmentReduceBackwardArgs& a) {
  with_dtype(a.dtype, [&](auto stored) {
    using T = decltype(stored);
    expect_writes(a.grad_src, a.rows * a.width * sizeof(T));
    with_extrema(a.at, [&](auto max, auto min) {
      SegmentGradient<T, decltype(max)::value, decltype(min)::value>{a}.run();
    });
  });
}

}  // namespace
}  // namespace tougda
