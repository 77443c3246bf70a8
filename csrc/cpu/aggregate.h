// The sparse product with its fused epilogue. Over the transpose and with a probe, it is also the
// backward pass: one gather yields the gradient of the features and of every entry's value.
#pragma once

#include "random.h"

namespace tougda {
namespace {

// One task's entries in the order in which they are summed: where they lie, or else copied out.
template <class Real>
struct StagedEntries {
  static constexpr int kLookAhead = 12;  // entries between a prefetch and its use
  static constexpr int kOverrun = 3;     // entries that a narrow row may read past its end
  int64_t size;
  bool compacted, in_place;
  Buffer<int32_t> copied_senders, positions;  // positions: of each original entry among those kept
  Buffer<Real> copied_values;
  const int32_t* senders;
  const Real* values;

  StagedEntries(const AggregateArgs& a, const Task& task)
      : size(task.entry_end - task.entry_begin),
        compacted(a.skip_zeros && !a.probe && a.width >= 32),  // narrower rows cost less to add
        // Dots may be written over the values of the next task.
        in_place(!compacted && !a.probe && a.values && !a.entry && a.indptr &&
                 task.entry_end + kLookAhead + kOverrun <= a.indptr[a.rows]),
        copied_senders(in_place ? 0 : size + kLookAhead + kOverrun),
        positions(compacted ? size + 1 : 0),
        copied_values(in_place ? 0 : size + kOverrun),
        senders(in_place ? a.indices + task.entry_begin : copied_senders),
        values(in_place ? static_cast<const Real*>(a.values) + task.entry_begin : copied_values) {
    if (!in_place) copy(a, task.entry_begin, size);
  }

 private:
  void copy(const AggregateArgs& a, int64_t first, int64_t count) {
    const Real* given = static_cast<const Real*>(a.values);
    int32_t* __restrict to_sender = copied_senders;
    Real* __restrict to_value = copied_values;
    if (!given) {
      for (int64_t k = 0; k < count; ++k) to_value[k] = 1;
    } else if (a.entry) {
      for (int64_t k = 0; k < count; ++k) to_value[k] = given[a.entry[first + k]];
    } else {
      for (int64_t k = 0; k < count; ++k) to_value[k] = given[first + k];
    }
    int32_t kept = 0;
    if (compacted) {
      int32_t* __restrict to_position = positions;
      for (int64_t k = 0; k < count; ++k) {
        const Real value = to_value[k];
        to_position[k] = kept;
        to_sender[kept] = a.indices[first + k];
        to_value[kept] = value;
        kept += value != 0;
      }
      to_position[count] = kept;
    } else {
      for (int64_t k = 0; k < count; ++k) to_sender[k] = a.indices[first + k];
      kept = int32_t(count);
    }
    for (int k = 0; k < kLookAhead + kOverrun; ++k) to_sender[kept + k] = 0;
    for (int k = 0; k < kOverrun; ++k) to_value[kept + k] = 0;
  }
};

// Eight sums fill half of the registers. The rarer types get fewer instances, to build sooner.
template <class T>
constexpr int kMaxTile = std::is_same_v<T, float> ? 8 : 4;

// Sums each row in tiles of K vectors of N lanes, held in registers. Where the width does not
// divide, the last tile and its last vector step back and redo a few columns.
template <class T, int N, int K, bool Probed>
void aggregate_task(const AggregateArgs& args, const Task task, RealOf<T>* partials) {
  using Real = RealOf<T>;
  using V = Vec<Real, N>;
  const AggregateArgs a = args;  // a local copy, which stores cannot alias
  constexpr bool kOneTile = N > 1 && 2 * K <= kMaxTile<T>;  // see aggregate_task_for
  const int64_t width = a.width, span = lesser<int64_t>(K * N, width);
  const auto offset = [span](int v) TOUGDA_LAMBDA { return v < K - 1 ? v * N : span - N; };
  const T* h = static_cast<const T*>(a.h);
  const Real gain = Real(a.gain), residual_gain = Real(a.residual_gain);
  const bool ragged = width % (K * N) != 0;
  const bool epilogue = a.residual || a.bias || a.relu || a.seed;
  const bool prefetch = a.num_src * width * sizeof(T) > (1 << 20);  // beyond a core's own cache

  const StagedEntries<Real> staged(a, task);
  const int32_t* senders = staged.senders;
  const Real* values = staged.values;
  // An entry's dot product is kept in L lanes. On narrow rows, summing them costs as much as the
  // rest, so it is left for the end, where L entries share the work.
  constexpr int L = K <= 4 ? N : 1;
  using Dot = std::conditional_t<L == N, V, Real>;
  const Buffer<Real> dot_buffer(Probed ? (staged.size + L + staged.kOverrun) * L : 0);
  Real* dots = dot_buffer;
  const RandomRun<uint16_t> random(a.seed, task.row_begin * width, task.row_end * width);
  const Dropout<Real> dropout(a.dropout);

  int64_t end = 0;
  for (int64_t row = task.row_begin; row < task.row_end; ++row) {
    const int64_t begin = end;
    end = row + 1 < task.row_end && a.indptr ? a.indptr[row + 1] - task.entry_begin : staged.size;
    if (staged.compacted) end = staged.positions[end];
    Dot diagonal_dot{};

    for (int64_t done = 0; done < (kOneTile ? 1 : width); done += kOneTile ? 1 : span) {
      const int64_t column = kOneTile ? 0 : lesser(done, width - span), at = row * width + column;
      V sum[K] = {}, probe[K];
      if constexpr (Probed) {
        TOUGDA_UNROLL
        for (int v = 0; v < K; ++v)
          probe[v] = load<N>(static_cast<const T*>(a.probe) + at + offset(v));
        if (ragged) {  // columns that are redone must not count twice
          TOUGDA_UNROLL
          for (int v = 0; v < K; ++v) {
            const Real redone = Real(greater<int64_t>(done - column, v * N) - offset(v));
            probe[v] = lane_numbers<Real, N>() >= redone ? probe[v] : V{};
          }
        }
      }
      const auto add = [&](const T* from, Real value, V* to) TOUGDA_LAMBDA {
        V dot[2] = {};
        TOUGDA_UNROLL
        for (int v = 0; v < K; ++v) {
          const V x = load<N>(from + offset(v));
          to[v] += value * x;
          if constexpr (Probed) dot[v % 2] = v < 2 ? probe[v] * x : dot[v % 2] + probe[v] * x;
        }
        if constexpr (K > 1) dot[0] += dot[1];
        if constexpr (L == N) {
          return dot[0];
        } else {
          return lane_sum<Real, N>(dot[0]);
        }
      };

      const T* tile = h + (h ? column : 0);
      const auto add_entry = [&](int64_t k, V* to) TOUGDA_LAMBDA {
        if (prefetch) {
          const char* ahead =
              reinterpret_cast<const char*>(tile + senders[k + staged.kLookAhead] * width);
          TOUGDA_UNROLL
          for (size_t byte = 0; byte < K * N * sizeof(T); byte += 64)
            __builtin_prefetch(ahead + byte);
        }
        Dot dot = add(tile + senders[k] * width, values[k], to);
        if constexpr (Probed) {
          if (done) dot += reinterpret<Dot>(load<L>(dots + k * L));
          store_raw(dots + k * L, dot);
        }
      };
      // Adds four entries, or as many as are `left`, in a sum of their own.
      const auto add_four = [&](int64_t k, V left) TOUGDA_LAMBDA {
        V four[K] = {}, more[K] = {};
        TOUGDA_UNROLL
        for (int j = 0; j < 4; ++j) {
          add_entry(k + j, more);
          TOUGDA_UNROLL
          for (int v = 0; v < K; ++v) four[v] = left > Real(j) ? more[v] : four[v];
        }
        TOUGDA_UNROLL
        for (int v = 0; v < K; ++v) sum[v] += four[v];
      };
      // On the narrowest rows, an entry costs less than waiting for the sum before it, or than a
      // mispredicted end of the row. At width 16, fours gained nothing.
      if (kOneTile && N * K <= 8 && end - begin > 1) {
        int64_t k = begin;
        for (; k + 4 < end; k += 4) add_four(k, V{} + 4);
        add_four(k, V{} + Real(end - k));
      } else {
        for (int64_t k = begin; k < end; ++k) add_entry(k, sum);
      }
      const auto each = [&](const auto& step) TOUGDA_LAMBDA {
        TOUGDA_UNROLL
        for (int v = 0; v < K; ++v) step(sum[v], offset(v));
      };
      if (task.kind == Task::kPiece) {
        Real* partial = partials + task.piece * width + column;
        each([&](V& s, int64_t c) TOUGDA_LAMBDA { store<N>(partial + c, s); });
        continue;
      }
      for (int64_t piece = task.first_piece; piece < task.piece; ++piece) {
        const Real* partial = partials + piece * width + column;
        each([&](V& s, int64_t c) TOUGDA_LAMBDA { s += load<N>(partial + c); });
      }
      if (a.diagonal) diagonal_dot += add(h + at, static_cast<const Real*>(a.diagonal)[row], sum);
      if (gain != 1) each([&](V& s, int64_t) TOUGDA_LAMBDA { s *= gain; });
      if (!Probed && epilogue) {
        if (a.residual) {
          const T* residual = static_cast<const T*>(a.residual) + at;
          each([&](V& s, int64_t c) TOUGDA_LAMBDA { s += residual_gain * load<N>(residual + c); });
        }
        if (a.bias) {
          const Real* bias = static_cast<const Real*>(a.bias) + column;
          each([&](V& s, int64_t c) TOUGDA_LAMBDA { s += load<N>(bias + c); });
        }
        if (a.relu) each([&](V& s, int64_t) TOUGDA_LAMBDA { s = s < V{} ? V{} : s; });
        if (a.seed) {
          const uint16_t* numbers = random.data() + (at - task.row_begin * width);
          each([&](V& s, int64_t c)
                   TOUGDA_LAMBDA { s = dropout.template apply<N>(s, numbers + c); });
        }
      }
      each([&](V& s, int64_t c) TOUGDA_LAMBDA { store<N>(static_cast<T*>(a.out) + at + c, s); });
    }
    if (Probed && a.diagonal && task.kind != Task::kPiece) {
      static_cast<Real*>(a.diagonal_dots)[row] =
          gain * lane_sum<Real, L>(reinterpret<Vec<Real, L>>(diagonal_dot));
    }
  }
  if constexpr (Probed) {
    std::memset(dots + staged.size * L, 0, L * sizeof(Dot));
    for (int64_t k = 0; k < staged.size && L > 1; k += L)
      store<L>(dots + k, lane_sums<Real, L>(dots + k * L));
    for (int64_t k = 0, e = task.entry_begin; k < staged.size; ++k, ++e) {
      static_cast<Real*>(a.dots)[a.entry ? a.entry[e] : e] = gain * dots[k];
    }
  }
}

// The instance of aggregate_task that wastes least on rows of this width.
template <class T, bool Probed, int N = kLanes<T>, int K = kMaxTile<T>>
auto aggregate_task_for(int64_t width) {
  if constexpr (N > 4 && kMaxTile<T> == 8) {
    if (width < N) return aggregate_task_for<T, Probed, N / 2, 2>(width);
  } else if constexpr (N > 1) {
    if (width < N) return aggregate_task_for<T, Probed, 1, (kMaxTile<T> == 8 ? 3 : 1)>(width);
  }
  if constexpr (K > 1) {
    const int64_t vectors = (width + N - 1) / N, tiles = (vectors + kMaxTile<T> - 1) / kMaxTile<T>;
    if (vectors <= (K - 1) * tiles) return aggregate_task_for<T, Probed, N, K - 1>(width);
  }
  return &aggregate_task<T, N, K, Probed>;
}

template <class T>
void aggregate_as(const AggregateArgs& a) {
  const auto run =
      a.probe ? aggregate_task_for<T, true>(a.width) : aggregate_task_for<T, false>(a.width);
  const Plan plan(a.indptr, a.rows, budget_for(a.width), Plan::kSplit);
  const Buffer<RealOf<T>> partials(plan.pieces * a.width);
  expect_writes(a.out, a.rows * a.width * sizeof(T));
  parallel(plan, [&](const Task& task) { run(a, task, partials); });
}

// Neighbouring rows share the cache lines of permuted values, but the features that stream between
// them evict those lines. On a large graph, the permutations therefore get passes of their own.
template <class T>
void aggregate_between_permutations(const AggregateArgs& a) {
  using Real = RealOf<T>;
  const int64_t entries = a.indptr[a.rows], step = 16384;
  const Buffer<Real> buffer(entries);  // a task reads its values before it writes its dots
  Real *ordered = buffer, *dots = static_cast<Real*>(a.dots);
  const auto in_runs = [&](const auto& body) {
    parallel((entries + step - 1) / step, [&](int64_t k) {
      body(ordered + k * step, a.entry + k * step, lesser(step, entries - k * step));
    });
  };
  AggregateArgs inner = a;
  inner.entry = nullptr;
  if (a.values) {
    inner.values = ordered;
    in_runs([&](Real* run, const int64_t* places, int64_t count) {
      gather(static_cast<const Real*>(a.values), places, count, run);
    });
  }
  if (a.probe) inner.dots = ordered;
  aggregate_as<T>(inner);
  if (!a.probe) return;
  expect_writes(dots, entries * sizeof(Real));
  in_runs([&](const Real* run, const int64_t* places, int64_t count) {
    each_place<true>(dots, places, count,
                     [&](int64_t k) TOUGDA_LAMBDA { dots[places[k]] = run[k]; });
  });
}

void aggregate(const AggregateArgs& a) {
  with_dtype(a.dtype, [&](auto stored) {
    using T = decltype(stored);
    const bool permutes =
        a.entry && a.indptr[a.rows] > 65536;  // at 22k entries, a loss; at 306k, a gain
    permutes ? aggregate_between_permutations<T>(a) : aggregate_as<T>(a);
  });
}

}  // namespace
}  // namespace tougda
