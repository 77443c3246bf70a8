// The CPU kernels. The floating-point ones exist once per instruction set.
#pragma once

#include "../common/args.h"

namespace tougda {

struct VectorKernels {
  void (*weigh)(const WeighArgs&);
  void (*weigh_backward)(const WeighBackwardArgs&);
  void (*aggregate)(const AggregateArgs&);
  void (*epilogue_backward)(const EpilogueBackwardArgs&);
  void (*rectified_product)(const RectifiedProductArgs&);
  void (*rectified_product_backward)(const RectifiedProductBackwardArgs&);
  void (*narrow_product)(const NarrowProductArgs&);
  void (*narrow_product_backward)(const NarrowProductBackwardArgs&);
  void (*segment_reduce)(const SegmentReduceArgs&);
  void (*segment_reduce_backward)(const SegmentReduceBackwardArgs&);
};

extern const VectorKernels baseline_kernels, avx2_kernels, avx512_kernels;

void sort_edges(const SortEdgesArgs&);
void transpose(const TransposeArgs&);
void cut_batch(const CutBatchArgs&);
void sample_hop(const SampleHopArgs&);

}  // namespace tougda
