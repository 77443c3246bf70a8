"""Runs numpy's single-threaded work on as many threads as torch has."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_LEAST_ELEMENTS = 2**18  # a millisecond of work; starting the threads takes a fifth of that


def threads_for(elements: int) -> int:
    """How many threads are worth starting for work on so many elements."""
    return max(1, min(torch.get_num_threads(), elements // _LEAST_ELEMENTS))


def on_threads(work: Callable[[_In], _Out], items: Sequence[_In], threads: int) -> list[_Out]:
    """`work` of each item. Of several errors, the first item's is raised."""
    if threads == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
