// One translation unit, so that CUDA's headers are parsed once.
#include "aggregate.cuh"
#include "epilogue_backward.cuh"
#include "segment_reduce.cuh"
#include "weigh.cuh"
