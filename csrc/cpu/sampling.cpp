// One hop of neighbour sampling. A node's draw depends on the key and on that node alone, and new
// nodes are numbered in ascending order, so the number of threads changes nothing.
#include <algorithm>

#include "../common/edge_math.h"
#include "kernels.h"
#include "runtime.h"

namespace tougda {
namespace {

constexpr int64_t kTaskEntries = 2048;

struct ScalarMath {
  static void multiply(uint32_t a, uint32_t b, uint32_t& high, uint32_t& low) {
    const uint64_t product = uint64_t(a) * b;
    high = uint32_t(product >> 32);
    low = uint32_t(product);
  }
};

// A node's own stream: number k is word k % 4 of the counter (node, k / 4).
class NodeStream {
 public:
  NodeStream(uint64_t key, int64_t node) : key_(key), node_(uint32_t(node)) {}

  int64_t below(int64_t bound) {
    if (used_ % 4 == 0) {
      words_[0] = node_;
      words_[1] = used_ / 4;
      philox<ScalarMath>(words_, key_);
    }
    return int64_t(uint64_t(words_[used_++ % 4]) * uint64_t(bound) >> 32);
  }

 private:
  uint64_t key_;
  uint32_t node_, used_ = 0, words_[4];
};

void draw(const SampleHopArgs& a, int64_t node, int64_t wanted, int64_t* entries) {
  const int64_t first = a.indptr[node], degree = a.indptr[node + 1] - first;
  if (wanted == degree) {
    for (int64_t k = 0; k < wanted; ++k) entries[k] = first + k;
    return;
  }
  NodeStream stream(a.key, node);
  const int64_t turn = stream.below(degree);
  for (int64_t k = 0, begin = 0; k < wanted; ++k) {
    const int64_t end = (k + 1) * degree / wanted;
    const int64_t place = turn + begin + stream.below(end - begin);
    entries[k] = first + (place < degree ? place : place - degree);
    begin = end;
  }
}

// A bit for each node of the graph. For a million nodes it stays in a core's cache, where a hash
// table of one batch would not.
class NodeSet {
 public:
  explicit NodeSet(int64_t nodes) : size_(nodes / 64 + 1), words_(size_), before_(size_) {
    std::fill_n(static_cast<uint64_t*>(words_), size_, 0);
  }

  void add(int64_t node) { words_[node / 64] |= uint64_t(1) << node % 64; }

  // Lists the members in ascending order, and returns their number. `rank` is valid afterwards.
  int64_t close(int32_t* members) {
    int64_t count = 0;
    for (int64_t w = 0; w < size_; ++w) {
      before_[w] = int32_t(count);
      for (uint64_t bits = words_[w]; bits; bits &= bits - 1) {
        members[count++] = int32_t(64 * w + __builtin_ctzll(bits));
      }
    }
    return count;
  }

  int64_t rank(int64_t node) const {
    const uint64_t lower = words_[node / 64] & ((uint64_t(1) << node % 64) - 1);
    return before_[node / 64] + __builtin_popcountll(lower);
  }

 private:
  int64_t size_;
  Buffer<uint64_t> words_;
  Buffer<int32_t> before_;
};

}  // namespace

void sample_hop(const SampleHopArgs& args) {
  const SampleHopArgs a = args;
  const int64_t* drawing = a.nodes + a.num_known - a.rows;
  const Plan plan(a.ptr, a.rows, kTaskEntries, Plan::kWhole);
  parallel(plan, [&](const Task& task) {
    for (int64_t row = task.row_begin; row < task.row_end; ++row) {
      draw(a, drawing[row], a.ptr[row + 1] - a.ptr[row], a.entries + a.ptr[row]);
    }
    // In a loop of their own, these cache misses overlap.
    for (int64_t e = task.entry_begin; e < task.entry_end; ++e)
      a.senders[e] = a.indices[a.entries[e]];
  });

  NodeSet reached(a.num_nodes);
  for (int64_t k = 0; k < a.num_known; ++k) reached.add(a.nodes[k]);
  for (int64_t e = 0; e < a.num_entries; ++e) reached.add(a.senders[e]);
  const Buffer<int32_t> members(a.num_known + a.num_entries), places(a.num_known + a.num_entries);
  const int64_t count = reached.close(members);
  std::fill_n(static_cast<int32_t*>(places), count, -1);
  for (int64_t k = 0; k < a.num_known; ++k) places[reached.rank(a.nodes[k])] = int32_t(k);
  int64_t fresh = 0;
  for (int64_t k = 0; k < count; ++k) {
    if (places[k] >= 0) continue;
    places[k] = int32_t(a.num_known + fresh);
    a.fresh[fresh++] = members[k];
  }
  std::fill(a.fresh + fresh, a.fresh + a.num_entries, 0);
  *a.num_fresh = fresh;

  parallel(plan, [&](const Task& task) {
    for (int64_t e = task.entry_begin; e < task.entry_end; ++e)
      a.senders[e] = places[reached.rank(a.senders[e])];
  });
}

}  // namespace tougda
