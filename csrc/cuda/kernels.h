// The CUDA kernels as the host sees them. Each queues its work on a stream and returns at once.
#pragma once

#include "../common/args.h"

namespace tougda {

// What a GPU needs beside a kernel's arguments. tougda_fast/backends/cuda.py fills it.
struct Launch {
  int64_t device;
  void* stream;
  int64_t entries, pieces, chunk_bits;  // see Spans
  float* scratch;
  int64_t scratch_size;
};

void weigh(const WeighArgs& a, Launch on);
void weigh_backward(const WeighBackwardArgs& a, Launch on);
void aggregate(const AggregateArgs& a, Launch on);
void epilogue_backward(const EpilogueBackwardArgs& a, Launch on);
void segment_reduce(const SegmentReduceArgs& a, Launch on);
void segment_reduce_backward(const SegmentReduceBackwardArgs& a, Launch on);

}  // namespace tougda
