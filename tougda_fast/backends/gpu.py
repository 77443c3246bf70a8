"""What the Triton and CUDA back ends share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tougda_fast.backends import reference


class Split(NamedTuple):
    """How a CSR is cut into spans of bounded length, without looking at it from the host.

    The entries lie in chunks of `2**bits`. A row's *head* runs from its start to the first chunk
    boundary that is at least a whole chunk away, so short rows are all head. The rest of a long row
    is in *pieces*, one a chunk. No chunk holds pieces of two rows: piece k belongs to the row of
    entry `k << bits`, which a binary search finds, and is empty if that entry lies in a head.
    Pieces leave partial results, which are added up in a fixed order, so nothing needs an atomic.
    """

    entries: int
    pieces: int
    bits: int

    @classmethod
    def of(cls, entries: int) -> "Split":
        # Chunks grow as the root of the entries: that bounds both a span and a row's pieces.
        bits = max(6, entries.bit_length() // 2 - 3)
        return cls(entries, -(-entries >> bits) if entries > 1 << bits else 0, bits)


def scratch(like: Tensor, *shape: int) -> Tensor:
    """Float32 memory for one call. Torch reuses it only for later work on the same stream."""
    return like.new_empty(shape, dtype=torch.float32)


class GpuBackend:
    """Runs GPU kernels on their tensors' device, and leaves the rest to the reference.

    The rest is float64, dense products, and sorting and cutting graphs, where torch's own kernels
    do well and neither leave the device nor wait for it.
    """

    sort_edges = staticmethod(reference.sort_edges)
    transpose = staticmethod(reference.transpose)
    cut_batch = staticmethod(reference.cut_batch)
    sample_hop = staticmethod(reference.sample_hop)
    rectified_product = staticmethod(reference.rectified_product)
    rectified_product_backward = staticmethod(reference.rectified_product_backward)
    narrow_product = staticmethod(reference.narrow_product)
    narrow_product_backward = staticmethod(reference.narrow_product_backward)

    def __init__(self, launchers: Any) -> None:
        self.launchers = launchers

    def __getattr__(self, name: str) -> Callable[..., None]:
        in_torch, launch = getattr(reference, name), getattr(self.launchers, name)

        def run(call: Any, *outputs: Tensor) -> None:
            with torch.cuda.device_of(outputs[0]):
                (in_torch if outputs[0].dtype == torch.float64 else launch)(call, *outputs)

        setattr(self, name, run)
        return run
