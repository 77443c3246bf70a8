// Compiled once per instruction set, with TOUGDA_KERNELS and TOUGDA_VECTOR_BYTES set by setup.py.
#include "aggregate.h"
#include "epilogue_backward.h"
#include "kernels.h"
#include "narrow_product.h"
#include "rectified_product.h"
#include "segment_reduce.h"
#include "weigh.h"

namespace tougda {

const VectorKernels TOUGDA_KERNELS = {
    weigh,
    weigh_backward,
    aggregate,
    epilogue_backward,
    rectified_product,
    rectified_product_backward,
    narrow_product,
    narrow_product_backward,
    segment_reduce,
    segment_reduce_backward,
};

}  // namespace tougda
