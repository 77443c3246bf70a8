"""Remembers the `Graph` built from some index tensors, for as long as their memory lives."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tougda_fast.backends.torch_internals import write_count
from tougda_fast.graph import Graph

_VIEWS_KEPT = 8  # of one storage: a data set's graphs may all be slices of one tensor
_Mark = bytes | Tensor | int


class _Entry(NamedTuple):
    key: Hashable
    marks: list[_Mark]
    graph: Graph


# Values are replaced whole, never changed, so threads need no lock and a fork can inherit none.
_entries: weakref.WeakKeyDictionary[torch.UntypedStorage, tuple[_Entry, ...]] = (
    weakref.WeakKeyDictionary()
)


def _mark(index: Tensor) -> _Mark:
    """What will show a change: a copy, or on a GPU, where comparing stalls, the version counter."""
    if index.is_cpu:
        return index.numpy(force=True).tobytes()
    count = write_count(index)
    return index.clone() if count is None else count


def _unchanged(index: Tensor, mark: _Mark) -> bool:
    if isinstance(mark, bytes):
        return mark.startswith(np.ascontiguousarray(index.numpy(force=True)).data)  # a memcmp
    if isinstance(mark, Tensor):
        return torch.equal(index, mark)
    return write_count(index) == mark


def cached_graph(parts: Sequence[Tensor], form: Hashable, build: Callable[[], Graph]) -> Graph:
    """`build()`, unless it has run for the same `form` and for `parts` as they are now."""
    storage = parts[0].untyped_storage()
    key = form, *[(part.data_ptr(), part.shape, part.stride(), part.dtype) for part in parts]
    known = _entries.get(storage, ())
    for entry in known:
        if entry.key == key and all(map(_unchanged, parts, entry.marks)):
            return entry.graph
    new = _Entry(key, list(map(_mark, parts)), build())
    _entries[storage] = (new, *[entry for entry in known if entry.key != key])[:_VIEWS_KEPT]
    return new.graph
