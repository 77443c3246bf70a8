#include "runtime.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <stdexcept>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tougda {
namespace {

int32_t (*torch_parallel_for)(int64_t, int64_t, int64_t, void (*)(int64_t, int64_t, void*), void*);
int32_t (*torch_get_num_threads)(uint32_t*);

// Each worker starts on its own run of tasks, for locality, then helps with the others' runs.
struct Job {
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };
  std::vector<Share> shares;
  void (*run)(int64_t, const void*);
  const void* context;
  std::atomic<bool> out_of_memory{false};
};

void work(int64_t worker, int64_t, void* opaque) {
  Job& job = *static_cast<Job*>(opaque);
  try {
    for (size_t k = 0; k < job.shares.size(); ++k) {
      Job::Share& share = job.shares[(worker + k) % job.shares.size()];
      for (int64_t task; (task = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
        job.run(task, job.context);
      }
    }
  } catch (const std::bad_alloc&) {
    job.out_of_memory = true;
  }
}

}  // namespace

void use_thread_pool(uintptr_t parallel_for, uintptr_t get_num_threads) {
  torch_parallel_for = reinterpret_cast<decltype(torch_parallel_for)>(parallel_for);
  torch_get_num_threads = reinterpret_cast<decltype(torch_get_num_threads)>(get_num_threads);
}

int64_t thread_count() {
  uint32_t count = 1;
  if (torch_get_num_threads) torch_get_num_threads(&count);
  return count;
}

void run_tasks(int64_t count, void (*run)(int64_t, const void*), const void* context) {
  const int64_t workers = count > 1 ? std::min(count, thread_count()) : 1;
  if (workers == 1) {
    for (int64_t task = 0; task < count; ++task) run(task, context);
    return;
  }
  Job job{std::vector<Job::Share>(workers), run, context};
  for (int64_t k = 0; k < workers; ++k) {
    job.shares[k].next = count * k / workers;
    job.shares[k].end = count * (k + 1) / workers;
  }
  if (torch_parallel_for(0, workers, 1, work, &job)) throw std::runtime_error("threads failed");
  if (job.out_of_memory) throw std::bad_alloc();
}

// By hand, since glibc's aligned allocation passes its per-thread cache by.
void* allocate(size_t bytes) {
  char* block = static_cast<char*>(std::malloc(bytes + kCacheLine));
  if (!block) throw std::bad_alloc();
  const char shift = kCacheLine - reinterpret_cast<uintptr_t>(block) % kCacheLine;
  char* memory = block + shift;
  memory[-1] = shift;
  expect_writes(memory, bytes);
  return memory;
}

void release(void* memory) {
  char* shifted = static_cast<char*>(memory);
  std::free(shifted - shifted[-1]);
}

void keep_freed_memory([[maybe_unused]] bool keep) {
#ifdef __GLIBC__
  // Either call ends glibc's own tuning, so "off" is the state in which that tuning ends up.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, keep ? 1 << 30 : 64 << 20);
  if (!keep) malloc_trim(0);
#endif
}

void expect_writes([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (!memory || bytes < 2 * kHugePage) return;
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(memory) + kHugePage - 1) & ~(kHugePage - 1);
  const uintptr_t end = (reinterpret_cast<uintptr_t>(memory) + bytes) & ~(kHugePage - 1);
  madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

Plan::Plan(const int64_t* indptr, int64_t rows, int64_t budget, LongRows long_rows) : pieces(0) {
  constexpr int64_t kRowCost = 2;  // a row is read and written even when it has no entries
  const int64_t piece_size = 4 * budget;
  const auto offset = [indptr](int64_t row) { return indptr ? indptr[row] : 0; };
  std::vector<Task> cut, joins;
  for (int64_t row = 0; row < rows;) {
    const int64_t first = offset(row), size = offset(row + 1) - first;
    if (long_rows == kSplit && size > piece_size) {
      const int64_t first_piece = pieces;
      for (int64_t at = first; at < first + size; at += piece_size, ++pieces) {
        const int64_t end = std::min(at + piece_size, first + size);
        cut.push_back({Task::kPiece, row, row + 1, at, end, first_piece, pieces});
      }
      joins.push_back({Task::kMerge, row, row + 1, first, first, first_piece, pieces});
      ++row;
      continue;
    }
    int64_t end = row + 1;  // the furthest end within the budget, and at least one row
    for (int64_t limit = std::min(rows, row + budget / kRowCost); end < limit;) {
      const int64_t middle = (end + limit + 1) / 2;
      if (offset(middle) - first + kRowCost * (middle - row) <= budget) {
        end = middle;
      } else {
        limit = middle - 1;
      }
    }
    cut.push_back({Task::kRows, row, end, first, offset(end), 0, 0});
    row = end;
  }
  count = cut.size();
  merges = joins.size();
  tasks = static_cast<Task*>(allocate((count + merges) * sizeof(Task)));
  std::copy(joins.begin(), joins.end(), std::copy(cut.begin(), cut.end(), tasks));
}

Plan::~Plan() { release(tasks); }

}  // namespace tougda
