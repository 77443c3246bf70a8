"""Registers each kernel as a torch operator, which allocates and then calls the back end in use.

The operators, `torch.ops.tougda.*`, exist for tracers and check nothing. `ops` is the interface.
"""

import re
from collections.abc import Callable
from operator import itemgetter
from typing import Any, get_type_hints

import torch
from torch import Tensor
from torch.overrides import has_torch_function

from tougda_fast.backends import kernels
from tougda_fast.backends.choice import backend_for
from tougda_fast.backends.torch_internals import dispatch_mode_is_on, profiler_is_on

LIBRARY = torch.library.Library("tougda", "DEF")
_SCHEMA_TYPES = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    kernels.Written: "Tensor(a!)",
    int: "SymInt",
    float: "float",
    bool: "bool",
}
_PLAIN = frozenset({Tensor, torch.nn.Parameter})


def _is_traced() -> bool:
    """Whether the compiler, a tracer or a dispatch mode is watching torch's calls."""
    return torch.compiler.is_compiling() or bool(dispatch_mode_is_on()) or torch.jit.is_tracing()


def can_run_directly(tensor: Tensor) -> bool:
    """Whether nothing is tracing, and the tensor is just the memory that it points to.

    Then torch's dispatcher has nothing to do, and it costs more than a kernel on a small graph.
    """
    return not _is_traced() and _are_plain((tensor,))


def _are_plain(tensors: tuple[Tensor | None, ...]) -> bool:
    if has_torch_function(tensors):  # true of any tensor under a function mode
        return False
    try:
        for x in tensors:
            if x is not None and (type(x) not in _PLAIN or (not x.data_ptr() and x.numel())):
                return False
    except RuntimeError:  # no storage, as under vmap
        return False
    return True


def define(
    schema: str, run: Callable[..., Any], fake: Callable[..., Any], on_host: bool = False
) -> Callable[..., Any]:
    """Make `run` an operator for whatever traces it. It is a kernel, or reads tensors `on_host`."""

    def run_contiguous(*arguments: Any) -> Any:
        # The dispatcher turns a gradient that is known to be zero into one number, expanded.
        return run(*[x.contiguous() if isinstance(x, Tensor) else x for x in arguments])

    name = schema.partition("(")[0]
    LIBRARY.define(schema, tags=(torch.Tag.cudagraph_unsafe,) if on_host else ())
    LIBRARY.impl(name, run if on_host else run_contiguous, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tougda::{name}", fake, lib=LIBRARY)
    return getattr(torch.ops.tougda, name).default


def _register(kind: Any, num_outputs: int) -> Callable[[Any], kernels.Outputs]:
    """Define the operator for one kind of call. A call may nest one other tuple."""
    name = re.sub(r"(?<=.)([A-Z])", r"_\1", kind.__name__).lower()
    fields: list[tuple[str, Any]] = []
    start, stop, nested = 0, 0, None
    for field, hint in get_type_hints(kind, include_extras=True).items():
        if hint in _SCHEMA_TYPES:
            fields.append((field, hint))
        else:
            start, stop, nested = len(fields), len(fields) + len(hint._fields), hint
            fields += get_type_hints(hint).items()
    arguments = ", ".join(f"{_SCHEMA_TYPES[hint]} {field}" for field, hint in fields)
    schema = f"{name}({arguments}) -> ({', '.join(['Tensor'] * num_outputs)})"
    tensors = itemgetter(
        *[k for k, (_, hint) in enumerate(fields) if hint not in (int, float, bool)]
    )

    def rebuild(flat: tuple[Any, ...]) -> Any:
        return (
            kind(*flat[:start], nested(*flat[start:stop]), *flat[stop:]) if nested else kind(*flat)
        )

    def allocate(*flat: Any) -> Any:
        outputs = rebuild(flat).outputs()
        return outputs if num_outputs > 1 else outputs[0]

    def launch(call: Any) -> kernels.Outputs:
        outputs = call.outputs()
        getattr(backend_for(outputs[0].device), name)(call, *outputs)
        return outputs

    def execute(*flat: Any) -> Any:
        outputs = launch(rebuild(flat))
        return outputs if num_outputs > 1 else outputs[0]

    operator = define(schema, execute, allocate)

    def run(call: Any) -> kernels.Outputs:
        flat = (*call[:start], *call[start], *call[start + 1 :]) if nested else call
        # The profiler lists what is dispatched.
        if not _is_traced() and _are_plain(tensors(flat)) and not profiler_is_on():
            return launch(call)
        return operator(*flat) if num_outputs > 1 else (operator(*flat),)

    return run


sort_edges = _register(kernels.SortEdges, 3)
transpose = _register(kernels.Transpose, 3)
cut_batch = _register(kernels.CutBatch, 7)
sample_hop = _register(kernels.SampleHop, 4)
weigh = _register(kernels.Weigh, 5)
weigh_backward = _register(kernels.WeighBackward, 4)
aggregate = _register(kernels.Aggregate, 3)
epilogue_backward = _register(kernels.EpilogueBackward, 2)
rectified_product = _register(kernels.RectifiedProduct, 1)
rectified_product_backward = _register(kernels.RectifiedProductBackward, 2)
narrow_product = _register(kernels.NarrowProduct, 1)
narrow_product_backward = _register(kernels.NarrowProductBackward, 2)
segment_reduce = _register(kernels.SegmentReduce, 1)
segment_reduce_backward = _register(kernels.SegmentReduceBackward, 1)
