// tougda_kernels._cpu: the Python face of the CPU kernels, and the choice of instruction set.
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "../common/bind.h"
#include "kernels.h"
#include "runtime.h"

namespace tougda {
namespace {

struct InstructionSet {
  std::string name;
  const VectorKernels* kernels;
};

// Those that this processor runs, slowest first.
std::vector<InstructionSet> supported() {
  std::vector<InstructionSet> sets{{"baseline", &baseline_kernels}};
#ifdef TOUGDA_X86
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back({"avx2", &avx2_kernels});
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
    sets.push_back({"avx512", &avx512_kernels});
  }
#endif
  return sets;
}

bool on_amd() {
#ifdef TOUGDA_X86
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

InstructionSet active;

template <class Args>
void bind_vector(pybind11::module_& module, const char* name,
                 void (*VectorKernels::*kernel)(const Args&)) {
  bind<Args>(module, name, [kernel](const Args& args) { (active.kernels->*kernel)(args); });
}

}  // namespace
}  // namespace tougda

PYBIND11_MODULE(_cpu, module) {
  using namespace tougda;
  active = supported().back();
  module.attr("source_digest") = TOUGDA_SOURCE_DIGEST;
  module.attr("on_amd") = on_amd();
  module.def("use_thread_pool", use_thread_pool);
  module.def("keep_freed_memory", keep_freed_memory);
  module.def("instruction_set", [] { return active.name; });
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const InstructionSet& set : supported()) names.push_back(set.name);
    return names;
  });
  module.def("use_instruction_set", [](const std::string& name) {
    for (const InstructionSet& set : supported()) {
      if (set.name == name) return void(active = set);
    }
    throw pybind11::value_error("this processor has no instruction set named " + name);
  });

  bind<SortEdgesArgs>(module, "sort_edges", sort_edges);
  bind<TransposeArgs>(module, "transpose", transpose);
  bind<CutBatchArgs>(module, "cut_batch", cut_batch);
  bind<SampleHopArgs>(module, "sample_hop", sample_hop);
  bind_vector(module, "weigh", &VectorKernels::weigh);
  bind_vector(module, "weigh_backward", &VectorKernels::weigh_backward);
  bind_vector(module, "aggregate", &VectorKernels::aggregate);
  bind_vector(module, "epilogue_backward", &VectorKernels::epilogue_backward);
  bind_vector(module, "rectified_product", &VectorKernels::rectified_product);
  bind_vector(module, "rectified_product_backward", &VectorKernels::rectified_product_backward);
  bind_vector(module, "narrow_product", &VectorKernels::narrow_product);
  bind_vector(module, "narrow_product_backward", &VectorKernels::narrow_product_backward);
  bind_vector(module, "segment_reduce", &VectorKernels::segment_reduce);
  bind_vector(module, "segment_reduce_backward", &VectorKernels::segment_reduce_backward);
}
