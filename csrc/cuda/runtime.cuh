// Launches, scratch memory, and sums across threads. Every sum has a fixed order.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "kernels.h"

#define TOUGDA_DEVICE __device__ __forceinline__

namespace tougda {

// A block of this size fits at any register count. Launch bounds would only make ptxas spill.
constexpr int kWarp = 32, kThreads = 256;

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
  }
}

inline int64_t blocks_for(int64_t threads) { return (threads + kThreads - 1) / kThreads; }

// Queues at least this many threads of a kernel.
template <class... Params, class... Args>
void start(const Launch& on, void (*kernel)(Params...), int64_t threads, const Args&... args) {
  if (threads == 0) return;
  if (blocks_for(threads) > INT32_MAX) throw std::length_error("too much work for one CUDA grid");
  cudaLaunchConfig_t config{};
  config.gridDim.x = unsigned(blocks_for(threads));
  config.blockDim.x = kThreads;
  config.gridDim.y = config.gridDim.z = config.blockDim.y = config.blockDim.z = 1;
  config.stream = static_cast<cudaStream_t>(on.stream);
  check(cudaSetDevice(int(on.device)));  // this library has a CUDA runtime of its own
  check(cudaLaunchKernelEx(&config, kernel, args...));
}

// Scratch memory is torch's, whose allocator follows streams and graph capture.
inline float* take_scratch(Launch& on, int64_t count) {
  if (count > on.scratch_size) throw std::logic_error("a CUDA kernel was given too little scratch");
  on.scratch_size -= count;
  on.scratch += count;
  return on.scratch - count;
}

template <class T = float>
TOUGDA_INLINE const T* typed(const void* buffer) {
  return static_cast<const T*>(buffer);
}

template <class T = float>
TOUGDA_INLINE T* typed(void* buffer) {
  return static_cast<T*>(buffer);
}

TOUGDA_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

// Neighbouring threads of one warp that share a task. They must reach each sum together, while
// the warp's other teams are free to be elsewhere.
struct Team {
  int64_t id;
  int lane, size;  // size is a power of two, up to a warp

  TOUGDA_DEVICE explicit Team(int lanes, int64_t first_id = 0)
      : id(first_id + int64_t(blockIdx.x) * (kThreads / lanes) + threadIdx.x / lanes),
        lane(threadIdx.x % lanes),
        size(lanes) {}

  TOUGDA_DEVICE float sum(float x) const {
    const unsigned members = 0xFFFFFFFFu >> (kWarp - size) << (threadIdx.x % kWarp - lane);
    for (int apart = size / 2; apart > 0; apart /= 2) x += __shfl_xor_sync(members, x, apart);
    return x;
  }
};

// Every thread of the block must call this, and each gets the sum.
TOUGDA_DEVICE float block_sum(float x) {
  __shared__ float of_warp[kThreads / kWarp];
  const Team warp(kWarp);
  x = warp.sum(x);
  if (warp.lane == 0) of_warp[threadIdx.x / kWarp] = x;
  __syncthreads();
  float total = 0;
  for (int k = 0; k < kThreads / kWarp; ++k) total += of_warp[k];
  __syncthreads();  // the next call writes of_warp again
  return total;
}

// The sum of a column of a [rows, width] matrix, by a whole block.
TOUGDA_DEVICE float column_sum(const float* matrix, int64_t rows, int64_t width, int64_t column) {
  float sum = 0;
  for (int64_t row = threadIdx.x; row < rows; row += kThreads) sum += matrix[row * width + column];
  return block_sum(sum);
}

}  // namespace tougda
