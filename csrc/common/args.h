// What each kernel is given. tougda_fast/backends/kernels.py documents the meaning of every field
// and passes them in this order: inputs, then outputs. Each field is 8 bytes; an absent tensor is
// null. "Real" buffers hold float, or double when dtype is kFloat64. "Stored" buffers hold dtype
// itself.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define TOUGDA_INLINE __host__ __device__ __forceinline__
#else
#define TOUGDA_INLINE inline __attribute__((always_inline))
#endif

namespace tougda {

enum Dtype : int64_t { kFloat32, kFloat64, kBFloat16, kFloat16 };
enum Mode : int64_t { kUngated, kHard, kRelaxed, kMeanGate };
enum Norm : int64_t { kNoNorm, kSymmetric, kMeanNorm };

struct SortEdgesArgs {
  int64_t num_entries;
  const int64_t* senders;
  const int64_t* receivers;
  int64_t num_src, num_dst;
  int64_t* indptr;
  int32_t* indices;
  int64_t* order;
};

struct TransposeArgs {
  int64_t num_dst;
  const int64_t* indptr;
  const int32_t* indices;
  int64_t num_src;
  int64_t* t_indptr;
  int32_t* t_indices;
  int64_t* t_entry;
};

struct CutBatchArgs {
  int64_t num_graphs;
  const int64_t* chosen;
  const int64_t* ptr;
  const int64_t* packed_ptr;
  const int64_t* packed_indptr;
  const int32_t* packed_indices;
  const int64_t* packed_t_indptr;
  const int32_t* packed_t_indices;
  const int64_t* packed_t_entry;
  const int64_t* entry_ptr;
  int64_t num_nodes, num_entries;
  int64_t* nodes;
  int64_t* entries;
  int64_t* indptr;
  int32_t* indices;
  int64_t* t_indptr;
  int32_t* t_indices;
  int64_t* t_entry;
};

struct SampleHopArgs {
  int64_t num_nodes, num_known, rows;
  const int64_t* indptr;
  const int32_t* indices;
  const int64_t* nodes;
  const int64_t* ptr;
  int64_t num_entries, key;
  int64_t* entries;
  int32_t* senders;
  int64_t* fresh;
  int64_t* num_fresh;
};

// The inputs that weigh and weigh_backward share. Every floating buffer is real.
struct GateInputs {
  int64_t rows;
  const int64_t* indptr;
  const int32_t* indices;
  const int64_t* order;
  const void* score_dst;
  const void* score_src;
  const void* edge_score;
  const void* edge_weight;
  const int64_t* seed;
  Mode mode;
  Norm norm;
  double loop_weight, temperature, prior;
  int64_t boundary, is_double;
};

struct WeighArgs {
  GateInputs in;
  void* values;
  void* diagonal;
  void* scale;
  void* kl;
  void* gate_counts;
};

struct WeighBackwardArgs {
  GateInputs in;
  const int64_t* t_indptr;
  const int64_t* t_entry;
  const void* values;
  const void* diagonal;
  const void* scale;
  const void* gate_counts;
  const void* grad_values;
  const void* grad_diagonal;
  const void* grad_kl;
  void* grad_score_dst;
  void* grad_score_src;
  void* grad_edge_score;
  void* grad_edge_weight;
};

struct AggregateArgs {
  Dtype dtype;
  int64_t rows, width, num_src;
  const int64_t* indptr;
  const int32_t* indices;
  const int64_t* entry;
  const void* values;    // real
  const void* diagonal;  // real
  const void* h;         // stored
  const void* residual;  // stored
  const void* bias;      // real
  const int64_t* seed;
  const void* probe;  // stored
  double gain, residual_gain;
  int64_t relu;
  double dropout;
  int64_t skip_zeros;
  void* out;            // stored
  void* dots;           // real
  void* diagonal_dots;  // real
};

struct EpilogueBackwardArgs {
  Dtype dtype;
  int64_t rows, width;
  const void* grad_out;  // stored
  const void* out;       // stored
  const int64_t* seed;
  double dropout;
  int64_t with_bias;
  void* grad;       // stored
  void* grad_bias;  // real
};

struct RectifiedProductArgs {
  int64_t rows, inputs, width;
  const float* x;
  const float* weight;
  float* out;
};

struct RectifiedProductBackwardArgs {
  int64_t rows, inputs, width;
  const float* grad_out;
  const float* x;
  const float* weight;
  float* grad_x;
  float* grad_weight;
};

struct NarrowShape {
  Dtype dtype;  // every buffer is stored
  int64_t rows, width, outputs;
};

struct NarrowProductArgs {
  NarrowShape shape;
  int64_t biases;
  const void* x;
  const void* weight;
  const void* bias;
  int64_t by_output;
  void* out;
};

struct NarrowProductBackwardArgs {
  NarrowShape shape;
  const void* grad_out;
  const void* x;
  const void* weight;
  void* grad_x;
  int64_t add, biases, by_output;
  void* grad_weight;
  void* grad_bias;
};

// Where each reduction sits among the `blocks` column blocks of the output, or -1.
struct Reductions {
  int64_t blocks, sum, mean, max, min;
};

struct SegmentReduceArgs {
  Dtype dtype;
  int64_t segments, width;
  const void* src;  // stored, as is the output
  const int64_t* indptr;
  Reductions at;
  void* out;
};

struct SegmentReduceBackwardArgs {
  Dtype dtype;
  int64_t segments, width;
  const void* grad_out;  // stored, as are the rest
  const void* src;
  const void* out;
  const int64_t* indptr;
  Reductions at;
  int64_t rows;
  void* grad_src;
};

}  // namespace tougda
