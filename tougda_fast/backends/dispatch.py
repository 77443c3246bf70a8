"""Registers each kernel as a torch operator, which allocates and then calls the back end in use."""

import re
from collections.abc import Callable
from typing import Any, get_type_hints

import torch
from torch import Tensor

from . import kernels
from .choice import backend_for

LIBRARY = torch.library.Library("tougda", "DEF")
_SCHEMA_TYPES = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    int: "SymInt",
    float: "float",
    bool: "bool",
}


def _register(kind: Any, num_outputs: int) -> Callable[[Any], kernels.Outputs]:
    """Define the operator for one kind of call. A call may nest one other tuple."""
    name = re.sub(r"(?<=.)([A-Z])", r"_\1", kind.__name__).lower()
    fields: list[tuple[str, Any]] = []
    start, stop, nested = 0, 0, None
    for field, hint in get_type_hints(kind).items():
        if hint in _SCHEMA_TYPES:
            fields.append((field, hint))
        else:
            start, stop, nested = len(fields), len(fields) + len(hint._fields), hint
            fields += get_type_hints(hint).items()
    arguments = ", ".join(f"{_SCHEMA_TYPES[hint]} {field}" for field, hint in fields)
    LIBRARY.define(f"{name}({arguments}) -> ({', '.join(['Tensor'] * num_outputs)})")

    def rebuild(flat: tuple[Any, ...]) -> Any:
        return (
            kind(*flat[:start], nested(*flat[start:stop]), *flat[stop:]) if nested else kind(*flat)
        )

    def allocate(*flat: Any) -> Any:
        outputs = rebuild(flat).outputs()
        return outputs if num_outputs > 1 else outputs[0]

    def execute(*flat: Any) -> Any:
        call = rebuild(flat)
        outputs = call.outputs()
        getattr(backend_for(outputs[0].device), name)(call, *outputs)
        return outputs if num_outputs > 1 else outputs[0]

    LIBRARY.impl(name, execute, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tougda::{name}", allocate, lib=LIBRARY)
    operator = getattr(torch.ops.tougda, name).default

    def run(call: Any) -> kernels.Outputs:
        outputs = (
            operator(*call[:start], *call[start], *call[start + 1 :]) if nested else operator(*call)
        )
        return outputs if num_outputs > 1 else (outputs,)

    return run


sort_edges = _register(kernels.SortEdges, 3)
transpose = _register(kernels.Transpose, 3)
cut_batch = _register(kernels.CutBatch, 7)
weigh = _register(kernels.Weigh, 5)
weigh_backward = _register(kernels.WeighBackward, 4)
aggregate = _register(kernels.Aggregate, 3)
epilogue_backward = _register(kernels.EpilogueBackward, 2)
segment_reduce = _register(kernels.SegmentReduce, 1)
segment_reduce_backward = _register(kernels.SegmentReduceBackward, 1)
