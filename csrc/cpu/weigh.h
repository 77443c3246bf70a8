// Gates, self loops and degree normalisation: from scores and weights to the values of a matrix.
// Work runs in flat loops over a task's entries, since loops over short rows mispredict.
#pragma once

#include "random.h"

namespace tougda {
namespace {

constexpr int64_t kScalarBudget = 2048;  // entries per task: its buffers stay in the L1 cache

// The sum of from[0, count). It reads up to a vector past the end, which a Buffer allows.
template <class Real>
TOUGDA_INLINE Real run_sum(const Real* from, int64_t count) {
  constexpr int N = kLanes<Real>;
  Vec<Real> sum{};
  for (; count > N; count -= N, from += N) sum += load<N>(from);
  return lane_sum<Real, N>(sum +
                           (lane_numbers<Real, N>() < Real(count) ? load<N>(from) : Vec<Real>{}));
}

// Calls take(row, the sum of its part of per_entry) for each row of the task.
template <class Real, class Take>
TOUGDA_INLINE void row_sums(const int64_t* indptr, const Task& task, const Real* per_entry,
                            const Take& take) {
  for (int64_t row = task.row_begin; row < task.row_end; ++row) {
    take(row, run_sum(per_entry + (indptr[row] - task.entry_begin), indptr[row + 1] - indptr[row]));
  }
}

// The two ends of each entry of a task.
struct Entries {
  int64_t first, size;
  const int32_t* senders;
  const int64_t* order;
  Buffer<int32_t> receivers;

  Entries(const GateInputs& in, const Task& task)
      : first(task.entry_begin),
        size(task.entry_end - first),
        senders(in.indices + first),
        order(in.order),
        receivers(size) {
    constexpr int N = kLanes<float>;
    for (int64_t row = task.row_begin; row < task.row_end; ++row) {
      int64_t k = in.indptr[row] - first;  // what spills past a row, the next one overwrites
      const int64_t end = in.indptr[row + 1] - first;
      do store_raw(receivers + k, Vec<int32_t, N>{} + int32_t(row));
      while ((k += N) < end);
    }
  }

  // Where entry k stands in the caller's edge order.
  int64_t edge(int64_t k) const { return order ? order[first + k] : first + k; }
};

// What a task's entries weigh before normalisation. Both passes derive it from the inputs.
template <class Real>
struct Gates : Entries {
  using V = Vec<Real>;
  static constexpr int N = kLanes<Real>;
  Buffer<Real> counted;  // 0 for a self loop that is replaced, else 1
  Buffer<Real> weights;  // counted * edge_weight
  Buffer<Real> logits;

  Gates(const GateInputs& in, const Task& task)
      : Entries(in, task), counted(size), weights(size), logits(size) {
    const int32_t *to = receivers, *from = senders;
    const int64_t count = size;
    Real* __restrict keep = counted;
    Real* __restrict weight = weights;
    Real* __restrict logit = logits;
    if (in.mode != kUngated) {
      const Real* score_dst = static_cast<const Real*>(in.score_dst);
      const Real* score_src = static_cast<const Real*>(in.score_src);
      for (int64_t k = 0; k < count; ++k) keep[k] = to[k] != from[k];
      for (int64_t k = 0; k < count; ++k) logit[k] = score_dst[to[k]] + score_src[from[k]];
      if (const Real* edge_score = static_cast<const Real*>(in.edge_score)) {
        for (int64_t k = 0; k < count; ++k) logit[k] += edge_score[edge(k)];
      }
    } else {
      for (int64_t k = 0; k < count; ++k) keep[k] = 1;
      for (int64_t k = 1; k < count && in.loop_weight != 0; ++k) {  // a node's last loop stands
        if (to[k] == from[k] && to[k - 1] == to[k] && from[k - 1] == from[k]) keep[k - 1] = 0;
      }
    }
    if (const Real* edge_weight = static_cast<const Real*>(in.edge_weight)) {
      for (int64_t k = 0; k < count; ++k) weight[k] = keep[k] * edge_weight[edge(k)];
    } else {
      for (int64_t k = 0; k < count; ++k) weight[k] = keep[k];
    }
    for (Real* buffer : {keep, weight, logit}) store<N>(buffer + count, V{});
  }

  // Calls take(k, gate) for each vector of entries. With no seed, the draws are left out.
  template <class Take>
  TOUGDA_INLINE void evaluate(const GateInputs& in, const int64_t* seed, const Take& take) const {
    GateSettings<Real> settings(in);
    if (!seed) settings.mode = kMeanGate;
    const RandomRun<uint32_t> random(seed, first, first + size);
    const uint32_t* numbers = random.data();
    const Real* logit = logits;
    for (int64_t k = 0, count = size; k < count; k += N) {
      V u{};
      if (seed) {
        const auto top = reinterpret<Vec<int32_t, N>>(load_raw<uint32_t, N>(numbers + k) >> 9);
        u = uniform<Real>(__builtin_convertvector(top, V));
      }
      take(k, gate<VectorMath<Real>>(load<N>(logit + k), u, settings));
    }
  }

  // How many of the entries belong to the first of the two domains.
  int64_t before_boundary(const GateInputs& in) const {
    return lesser(size, greater<int64_t>(0, in.indptr[in.boundary] - first));
  }
};

// Writes each entry's weight and each row's scale, and tallies KL and gates for both domains.
template <class Real>
void draw_and_count(const WeighArgs& a, const Task& task, Real* tally) {
  constexpr int N = kLanes<Real>;
  const GateInputs in = a.in;
  const Gates<Real> gates(in, task);
  Real *weights = gates.weights, *counted = gates.counted, *kl = gates.logits;
  Real *diagonal = static_cast<Real*>(a.diagonal), *scale = static_cast<Real*>(a.scale);
  for (int64_t row = task.row_begin; row < task.row_end; ++row)
    diagonal[row] = Real(in.loop_weight);
  if (in.mode != kUngated) {
    gates.evaluate(in, in.seed, [&](int64_t k, const Gate<Vec<Real>>& g) TOUGDA_LAMBDA {
      store<N>(weights + k, load<N>(weights + k) * g.mask);
      store<N>(kl + k, load<N>(counted + k) * g.kl);
    });
    const int64_t split = gates.before_boundary(in);
    tally[0] = run_sum(kl, split);
    tally[1] = run_sum(kl + split, gates.size - split);
    tally[2] = run_sum(counted, split);
    tally[3] = run_sum(counted + split, gates.size - split);
  } else if (in.loop_weight != 0) {
    for (int64_t k = 0; k < gates.size; ++k) {
      if (gates.senders[k] == gates.receivers[k]) diagonal[gates.senders[k]] = 0;
    }
  }
  const bool by_count = in.norm == kMeanNorm;
  row_sums(in.indptr, task, by_count ? counted : weights, [&](int64_t row, Real sum) TOUGDA_LAMBDA {
    scale[row] = sum + (by_count ? Real(diagonal[row] != 0) : diagonal[row]);
  });
  for (int64_t row = task.row_begin; row < task.row_end; ++row) {
    scale[row] = degree_scale(scale[row], in.norm);
    diagonal[row] *= in.norm == kSymmetric ? scale[row] * scale[row] : scale[row];
  }
  Real* values = static_cast<Real*>(a.values) + gates.first;
  const int32_t* receivers = gates.receivers;
  for (int64_t k = 0; k < gates.size; ++k) values[k] = weights[k] * scale[receivers[k]];
}

template <class Real>
void weigh_as(const WeighArgs& a) {
  const Plan plan(a.in.indptr, a.in.rows, kScalarBudget, Plan::kWhole);
  const Buffer<Real> tallies(4 * plan.count);
  Real* values = static_cast<Real*>(a.values);
  expect_writes(values, a.in.indptr[a.in.rows] * sizeof(Real));
  parallel(plan.count, [&](int64_t k) { draw_and_count<Real>(a, plan.tasks[k], tallies + 4 * k); });
  if (a.in.norm == kSymmetric) {
    parallel(plan, [&](const Task& task) {
      const Real* scale = static_cast<const Real*>(a.scale);
      for (int64_t e = task.entry_begin; e < task.entry_end; ++e)
        values[e] *= scale[a.in.indices[e]];
    });
  }
  double total[4] = {};
  for (int64_t k = 0; k < 4 * plan.count && a.in.mode != kUngated; ++k) total[k % 4] += tallies[k];
  *static_cast<Real*>(a.kl) =
      Real(total[0] / greater(total[2], 1.0) + total[1] / greater(total[3], 1.0));
  for (int domain : {0, 1}) static_cast<Real*>(a.gate_counts)[domain] = Real(total[2 + domain]);
}

// Sets sums[j] to the sum of per_entry over the entries that node j sends.
template <class Real>
void sender_sums(const WeighBackwardArgs& a, const Plan& transposed, const Real* per_entry,
                 Real* sums) {
  parallel(transposed, [&](const Task& task) {
    const int64_t size = task.entry_end - task.entry_begin;
    const Buffer<Real> terms(size);
    gather<Real>(per_entry, a.t_entry + task.entry_begin, size, terms);
    row_sums<Real>(a.t_indptr, task, terms,
                   [&](int64_t row, Real sum) TOUGDA_LAMBDA { sums[row] = sum; });
  });
}

// Fills grad_weight with dL/dw. Every value that touches node i varies as d_i^(-1/2), so dL/dd_i
// is -1/(2 d_i) times the sum of value * grad_value over them; `touching` brings the sent ones.
template <class Real>
void weight_gradients(const WeighBackwardArgs& a, const Task& task, const Entries& entries,
                      Real* touching, Real* __restrict grad_weight) {
  const Real* scale = static_cast<const Real*>(a.scale);
  const Real* grad_values = static_cast<const Real*>(a.grad_values) + entries.first;
  const int32_t *to = entries.receivers, *from = entries.senders;
  const int64_t size = entries.size;
  if (a.in.norm != kSymmetric) {
    for (int64_t k = 0; k < size; ++k) grad_weight[k] = scale[to[k]] * grad_values[k];
    return;
  }
  const Real* values = static_cast<const Real*>(a.values) + entries.first;
  const Real* diagonal = static_cast<const Real*>(a.diagonal);
  const Real* grad_diagonal = static_cast<const Real*>(a.grad_diagonal);
  for (int64_t k = 0; k < size; ++k) grad_weight[k] = values[k] * grad_values[k];
  row_sums(a.in.indptr, task, grad_weight, [&](int64_t row, Real received) TOUGDA_LAMBDA {
    const Real own = grad_diagonal ? 2 * diagonal[row] * grad_diagonal[row] : 0;
    touching[row] = Real(-0.5) * scale[row] * scale[row] * (touching[row] + received + own);
  });
  for (int64_t k = 0; k < size; ++k) {
    grad_weight[k] = scale[to[k]] * scale[from[k]] * grad_values[k] + touching[to[k]];
  }
}

template <class Real>
void gate_gradients(const WeighBackwardArgs& a, const Task& task, Real* touching,
                    Real* grad_logits) {
  constexpr int N = kLanes<Real>;
  const GateInputs in = a.in;
  const Gates<Real> gates(in, task);
  const Buffer<Real> buffer(gates.size);
  Real *grad_weight = buffer, *grad_logit = gates.logits, *counted = gates.counted;
  weight_gradients(a, task, gates, touching, grad_weight);
  store<N>(grad_weight + gates.size, Vec<Real>{});
  if (in.mode != kUngated) {
    const Real grad_kl = a.grad_kl ? *static_cast<const Real*>(a.grad_kl) : 0;
    const Real* counts = static_cast<const Real*>(a.gate_counts);
    const Vec<Real> first_share = Vec<Real>{} + grad_kl / greater<Real>(counts[0], 1);
    const Vec<Real> second_share = Vec<Real>{} + grad_kl / greater<Real>(counts[1], 1);
    const int64_t split = gates.before_boundary(in);
    const Real* weights = gates.weights;
    // A hard gate's slope does not depend on its draw.
    const int64_t* seed = in.mode == kHard && !in.edge_weight ? nullptr : in.seed;
    gates.evaluate(in, seed, [&](int64_t k, const Gate<Vec<Real>>& g) TOUGDA_LAMBDA {
      const Vec<Real> share =
          lane_numbers<Real, N>() < Real(split - k) ? first_share : second_share;
      const Vec<Real> upstream = load<N>(grad_weight + k);
      store<N>(grad_logit + k, upstream * load<N>(weights + k) * g.mask_slope +
                                   share * load<N>(counted + k) * g.kl_slope);
      store<N>(grad_weight + k, upstream * g.mask);
    });
    row_sums(in.indptr, task, grad_logit, [&](int64_t row, Real sum) TOUGDA_LAMBDA {
      static_cast<Real*>(a.grad_score_dst)[row] = sum;
    });
    std::memcpy(grad_logits + gates.first, grad_logit, gates.size * sizeof(Real));
    if (Real* to = static_cast<Real*>(a.grad_edge_score)) {
      for (int64_t k = 0; k < gates.size; ++k) to[gates.edge(k)] = grad_logit[k];
    }
  }
  if (Real* to = static_cast<Real*>(a.grad_edge_weight)) {
    for (int64_t k = 0; k < gates.size; ++k) to[gates.edge(k)] = grad_weight[k] * counted[k];
  }
}

template <class Real>
void weigh_backward_as(const WeighBackwardArgs& a) {
  const bool gated = a.in.mode != kUngated, symmetric = a.in.norm == kSymmetric;
  const int64_t rows = a.in.rows;  // gates and symmetric norms come with square graphs only
  const Plan plan(a.in.indptr, rows, kScalarBudget, Plan::kWhole);
  const Plan transposed(a.t_indptr, gated || symmetric ? rows : 0, kScalarBudget, Plan::kWhole);
  const Buffer<Real> touching(rows), per_entry(gated || symmetric ? a.in.indptr[rows] : 0);
  if (symmetric) {
    parallel(plan, [&](const Task& task) {  // multiplied in order, so that one array is gathered
      const Real* values = static_cast<const Real*>(a.values);
      const Real* grad_values = static_cast<const Real*>(a.grad_values);
      Real* __restrict moved = per_entry;
      for (int64_t e = task.entry_begin; e < task.entry_end; ++e)
        moved[e] = values[e] * grad_values[e];
    });
    sender_sums<Real>(a, transposed, per_entry, touching);
  }
  parallel(plan, [&](const Task& task) { gate_gradients<Real>(a, task, touching, per_entry); });
  if (gated) sender_sums<Real>(a, transposed, per_entry, static_cast<Real*>(a.grad_score_src));
}

void weigh(const WeighArgs& a) { a.in.is_double ? weigh_as<double>(a) : weigh_as<float>(a); }

void weigh_backward(const WeighBackwardArgs& a) {
  a.in.is_double ? weigh_backward_as<double>(a) : weigh_backward_as<float>(a);
}

}  // namespace
}  // namespace tougda
