// Stands in for CUDA's header, so that the kernels' sources run unchanged on the CPU.
// Each thread of a block is a coroutine that runs until it must wait for others. A shuffle or
// barrier that not all of its threads reach is an error, where a GPU would hang or return rubbish.
// Launches take blocks and threads in varying order, so a race shows as results that do not repeat.
#pragma once

#include <setjmp.h>
#include <ucontext.h>

#include <cstdint>
#include <functional>
#include <random>
#include <stdexcept>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static

struct dim3 {
  unsigned x, y, z;
};
inline dim3 threadIdx, blockIdx;

using cudaStream_t = struct Stream*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorLaunchFailure };
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorLaunchFailure ? "threads diverged around a shuffle or a barrier"
                                          : "invalid grid or block";
}

namespace shim {

constexpr unsigned kMaxThreads = 256, kWarp = 32;

struct Thread {
  enum { kReady, kShuffling, kAtBarrier, kDone } state;
  unsigned members, partner;
  float offered, received;
  bool started;
  jmp_buf resume;  // swapcontext would make a system call at every switch
  char stack[1 << 16];
};

inline Thread threads[kMaxThreads];
inline jmp_buf scheduler;
inline std::function<void()> body;
inline unsigned block_size, at_barrier;
inline std::minstd_rand orders;

[[gnu::noinline]] inline void yield() {
  if (!_setjmp(threads[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

inline void run_bodies() {
  for (;; yield()) {
    body();
    threads[threadIdx.x].state = Thread::kDone;
  }
}

[[gnu::noinline]] inline void resume(unsigned index) {
  Thread& thread = threads[threadIdx.x = index];
  if (_setjmp(scheduler)) return;
  if (thread.started) _longjmp(thread.resume, 1);
  thread.started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = thread.stack;
  context.uc_stack.ss_size = sizeof thread.stack;
  makecontext(&context, run_bodies, 0);
  setcontext(&context);
}

// Whether every thread came to its end.
inline bool run_block(bool backwards) {
  at_barrier = 0;
  for (unsigned k = 0; k < block_size; ++k) threads[k].state = Thread::kReady;
  for (bool moved = true; moved;) {
    moved = false;
    for (unsigned k = 0; k < block_size; ++k) {
      const unsigned index = backwards ? block_size - 1 - k : k;
      if (threads[index].state == Thread::kReady) resume(index), moved = true;
    }
  }
  bool finished = true;
  for (unsigned k = 0; k < block_size; ++k) {
    if (threads[k].state != Thread::kDone) finished = threads[k].started = false;
  }
  return finished;
}

}  // namespace shim

inline void __syncthreads() {
  using namespace shim;
  threads[threadIdx.x].state = Thread::kAtBarrier;
  if (++at_barrier < block_size) return yield();
  at_barrier = 0;
  for (unsigned k = 0; k < block_size; ++k) threads[k].state = Thread::kReady;
}

inline float __shfl_xor_sync(unsigned members, float x, int apart) {
  using namespace shim;
  const unsigned lane = threadIdx.x % kWarp;
  Thread *warp = threads + (threadIdx.x - lane), &self = warp[lane];
  self.state = Thread::kShuffling;
  self.members = members, self.partner = lane ^ apart, self.offered = x;
  bool complete = members >> lane & 1;
  for (unsigned rest = members; rest && complete; rest &= rest - 1) {
    const Thread& other = warp[__builtin_ctz(rest)];
    complete = other.state == Thread::kShuffling && other.members == members &&
               (members >> other.partner & 1);
  }
  if (!complete) yield();
  for (unsigned rest = members; rest && complete; rest &= rest - 1) {
    Thread& other = warp[__builtin_ctz(rest)];
    other.received = warp[other.partner].offered;
    other.state = Thread::kReady;
  }
  return self.received;
}

template <class... Params, class... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Params...),
                               const Args&... args) {
  const dim3 grid = config->gridDim, block = config->blockDim;
  if (!grid.x || !block.x || block.x > shim::kMaxThreads ||
      grid.y * grid.z * block.y * block.z != 1) {
    return cudaErrorInvalidConfiguration;
  }
  shim::block_size = block.x;
  shim::body = [&] { kernel(args...); };
  const unsigned order = shim::orders() >> 8;
  for (unsigned k = 0; k < grid.x; ++k) {
    blockIdx.x = order & 1 ? grid.x - 1 - k : k;
    if (!shim::run_block(order & 2)) return cudaErrorLaunchFailure;
  }
  return cudaSuccess;
}
