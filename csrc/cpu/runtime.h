// Threads, work division and memory for the CPU kernels.
// The kernels are compiled once per instruction set, so whatever they share is either defined out
// of line, in runtime.cpp, or local to each file: the linker must never pick an AVX copy for all.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tougda {

// Takes the addresses of torch_parallel_for and torch_get_num_threads.
void use_thread_pool(uintptr_t parallel_for, uintptr_t get_num_threads);
int64_t thread_count();
void run_tasks(int64_t count, void (*run)(int64_t task, const void* context), const void* context);

constexpr size_t kCacheLine = 64;
// The memory starts on a cache line, so that no vector straddles two.
void* allocate(size_t bytes);
void release(void* memory);
// Whether the C library holds on to freed memory, or returns it to the system.
void keep_freed_memory(bool keep);
// Asks for huge pages under a large fresh output: faulting it in can cost as much as the kernel.
void expect_writes(void* memory, size_t bytes);

// Whole rows and their entries, one piece of a long row, or the merge of that row's pieces.
struct Task {
  enum Kind { kRows, kPiece, kMerge } kind;
  int64_t row_begin, row_end, entry_begin, entry_end;
  int64_t first_piece;  // of the long row
  int64_t piece;        // this piece, or for a merge one past the row's last
};

// Cuts CSR rows into tasks of about `budget` entries. The cut does not depend on the number of
// threads, so neither does the order of any sum. A null indptr stands for rows with no entries.
class Plan {
 public:
  enum LongRows { kWhole, kSplit };
  Plan(const int64_t* indptr, int64_t rows, int64_t budget, LongRows long_rows);
  Plan(const Plan&) = delete;
  ~Plan();

  Task* tasks;  // `count` tasks of rows and pieces, then `merges` merges
  int64_t count, merges, pieces;
};

namespace {

template <class Body>
void parallel(int64_t count, const Body& body) {
  run_tasks(
      count, [](int64_t task, const void* context) { (*static_cast<const Body*>(context))(task); },
      &body);
}

// Runs every task of the plan, and the merges once those are done.
template <class Body>
void parallel(const Plan& plan, const Body& body) {
  parallel(plan.count, [&](int64_t k) { body(plan.tasks[k]); });
  parallel(plan.merges, [&](int64_t k) { body(plan.tasks[plan.count + k]); });
}

// Uninitialised scratch, padded so that a vector may start at its last element.
template <class T>
class Buffer {
 public:
  static constexpr int64_t kPadding = 128 / sizeof(T);
  explicit Buffer(int64_t size) : data_(static_cast<T*>(allocate((size + kPadding) * sizeof(T)))) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { release(data_); }
  operator T*() const { return data_; }

 private:
  T* data_;
};

template <class T>
T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
T greater(T a, T b) {
  return a < b ? b : a;
}

// Entries per task for rows this wide: about 10 microseconds of work.
inline int64_t budget_for(int64_t width) { return greater<int64_t>(64, 65536 / (width + 16)); }

// Dense rows in equal parts, an even number of them if there are several. Every kernel thereby
// gives each of two cores the same half, which stays in that core's cache. The cut does not depend
// on the number of threads.
struct Parts {
  int64_t rows, count;
  Parts(int64_t rows, int64_t per_part, int64_t most = INT64_MAX)
      : rows(rows), count(lesser(most, 2 * rows < per_part ? 1 : 2 + rows / per_part / 2 * 2)) {}
  int64_t start(int64_t part) const { return rows / count * part + lesser(part, rows % count); }
};

// Calls body(part, its first row, one past its last).
template <class Body>
void parallel(const Parts& parts, const Body& body) {
  parallel(parts.count, [&](int64_t k) { body(k, parts.start(k), parts.start(k + 1)); });
}

}  // namespace
}  // namespace tougda
