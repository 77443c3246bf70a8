// Builds, transposes and cuts CSR structure, in time linear in nodes and entries.
#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels.h"
#include "runtime.h"

namespace tougda {
namespace {

// A stable counting sort. visit(begin, end, take) calls take(key, payload...) for those items, and
// place(position, payload...) receives each item's place. Workers count and place their own runs.
template <class Visit, class Place>
void counting_sort(int64_t items, int64_t keys, int64_t* starts, const Visit& visit,
                   const Place& place) {
  // Each worker has its own counters, so they are only worth it for many items a key.
  const int64_t workers = std::clamp<int64_t>(items / (2 * keys + 8192), 1, thread_count());
  const Buffer<int64_t> counters(workers * keys);
  const auto run = [&](int64_t worker, const auto& take) {
    visit(items * worker / workers, items * (worker + 1) / workers, take);
  };
  parallel(workers, [&](int64_t worker) {
    int64_t* count = counters + worker * keys;
    std::fill_n(count, keys, 0);
    run(worker, [count](int64_t key, auto...) { ++count[key]; });
  });
  for (int64_t key = 0, total = 0; key < keys; ++key) {
    starts[key] = total;
    for (int64_t worker = 0; worker < workers; ++worker) {
      total += std::exchange(counters[worker * keys + key], total);
    }
  }
  starts[keys] = items;
  parallel(workers, [&](int64_t worker) {
    int64_t* next = counters + worker * keys;
    run(worker, [next, place](int64_t key, auto... payload) { place(next[key]++, payload...); });
  });
}

}  // namespace

void sort_edges(const SortEdgesArgs& args) {
  const SortEdgesArgs a = args;
  expect_writes(a.indices, a.num_entries * sizeof(int32_t));
  expect_writes(a.order, a.num_entries * sizeof(int64_t));
  const auto place = [a](int64_t at, int64_t sender, int64_t edge) {
    a.indices[at] = int32_t(sender);
    a.order[at] = edge;
  };
  if (std::is_sorted(a.senders, a.senders + a.num_entries)) {
    const auto visit = [a](int64_t begin, int64_t end, const auto& take) {
      for (int64_t e = begin; e < end; ++e) take(a.receivers[e], a.senders[e], e);
    };
    return counting_sort(a.num_entries, a.num_dst, a.indptr, visit, place);
  }
  // By sender first, so that the stable sort by receiver leaves neighbours in order.
  struct Edge {
    int32_t sender, receiver;
    int64_t edge;
  };
  const Buffer<Edge> buffer(a.num_entries);
  Edge* by_sender = buffer;
  counting_sort(
      a.num_entries, a.num_src, Buffer<int64_t>(a.num_src + 1),
      [a](int64_t begin, int64_t end, const auto& take) {
        for (int64_t e = begin; e < end; ++e) take(a.senders[e], e);
      },
      [a, by_sender](int64_t at, int64_t e) {
        by_sender[at] = {int32_t(a.senders[e]), int32_t(a.receivers[e]), e};
      });
  const auto visit = [by_sender](int64_t begin, int64_t end, const auto& take) {
    for (const Edge* e = by_sender + begin; e < by_sender + end; ++e)
      take(e->receiver, e->sender, e->edge);
  };
  counting_sort(a.num_entries, a.num_dst, a.indptr, visit, place);
}

void transpose(const TransposeArgs& args) {
  const TransposeArgs a = args;
  const int64_t entries = a.indptr[a.num_dst];
  expect_writes(a.t_indices, entries * sizeof(int32_t));
  expect_writes(a.t_entry, entries * sizeof(int64_t));
  counting_sort(
      entries, a.num_src, a.t_indptr,
      [a](int64_t e, int64_t end, const auto& take) {
        int64_t row = std::upper_bound(a.indptr, a.indptr + a.num_dst + 1, e) - a.indptr - 1;
        for (; e < end; ++row) {
          for (const int64_t stop = std::min(end, a.indptr[row + 1]); e < stop; ++e)
            take(a.indices[e], row, e);
        }
      },
      [a](int64_t at, int64_t row, int64_t e) {
        a.t_indices[at] = int32_t(row);
        a.t_entry[at] = e;
      });
}

namespace {

// A packed graph owns the same run of entries in the CSR and in its transpose.
void cut_graphs(const CutBatchArgs a, int64_t first_graph, int64_t end_graph) {
  constexpr int64_t kAhead = 4;  // graphs: each starts at a random place in five arrays
  for (int64_t g = first_graph; g < end_graph; ++g) {
    const int64_t far = a.packed_ptr[a.chosen[std::min(g + 2 * kAhead, end_graph - 1)]];
    const int64_t near = a.packed_ptr[a.chosen[std::min(g + kAhead, end_graph - 1)]];
    __builtin_prefetch(a.packed_indptr + far);
    __builtin_prefetch(a.packed_t_indptr + far);
    __builtin_prefetch(a.packed_indices + a.packed_indptr[near]);
    __builtin_prefetch(a.packed_t_indices + a.packed_indptr[near]);
    __builtin_prefetch(a.packed_t_entry + a.packed_indptr[near]);

    const int64_t first_node = a.packed_ptr[a.chosen[g]];
    const int64_t node_shift = first_node - a.ptr[g];
    const int64_t entry_shift = a.packed_indptr[first_node] - a.entry_ptr[g];
    // A loop an array, so that each is vectorised.
    const auto copy = [g](const int64_t* ptr, const auto* from, int64_t shift, auto* to) {
      for (int64_t k = 0, first = ptr[g], count = ptr[g + 1] - first; k < count; ++k)
        to[first + k] = from[k] - shift;
    };
    const int64_t first_entry = a.packed_indptr[first_node];
    std::iota(a.nodes + a.ptr[g], a.nodes + a.ptr[g + 1], first_node);
    copy(a.ptr, a.packed_indptr + first_node, entry_shift, a.indptr);
    copy(a.ptr, a.packed_t_indptr + first_node, entry_shift, a.t_indptr);
    std::iota(a.entries + a.entry_ptr[g], a.entries + a.entry_ptr[g + 1], first_entry);
    copy(a.entry_ptr, a.packed_indices + first_entry, node_shift, a.indices);
    copy(a.entry_ptr, a.packed_t_indices + first_entry, node_shift, a.t_indices);
    copy(a.entry_ptr, a.packed_t_entry + first_entry, entry_shift, a.t_entry);
  }
}

}  // namespace

void cut_batch(const CutBatchArgs& a) {
  parallel(Parts(a.num_graphs, 64),
           [&](int64_t, int64_t first, int64_t end) { cut_graphs(a, first, end); });
  a.indptr[a.num_nodes] = a.t_indptr[a.num_nodes] = a.num_entries;
}

}  // namespace tougda
