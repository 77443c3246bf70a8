// tougda_kernels._cuda: the Python face of the CUDA kernels. Importing it needs no driver.
#include "../common/bind.h"
#include "kernels.h"

namespace tougda {
namespace {

template <class Args>
void bind_launch(pybind11::module_& module, const char* name, void (*kernel)(const Args&, Launch)) {
  struct Call {
    Args args;
    Launch on;
  };
  bind<Call>(module, name, [kernel](const Call& call) { kernel(call.args, call.on); });
}

}  // namespace
}  // namespace tougda

PYBIND11_MODULE(_cuda, module) {
  using namespace tougda;
  module.attr("source_digest") = TOUGDA_SOURCE_DIGEST;
  bind_launch(module, "weigh", weigh);
  bind_launch(module, "weigh_backward", weigh_backward);
  bind_launch(module, "aggregate", aggregate);
  bind_launch(module, "epilogue_backward", epilogue_backward);
  bind_launch(module, "segment_reduce", segment_reduce);
  bind_launch(module, "segment_reduce_backward", segment_reduce_backward);
}
