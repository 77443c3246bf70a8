"""Training by several processes, each of which encodes a share of every batch.

The encoded rows are joined, and every rank then works out the same losses from the same random
numbers. So ranks agree on each statistic of a batch, and no objective knows that they exist.
"""

import importlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import Share
from tougda_fast.training.isolation import own_generators

_NO_JOB = -1


def rank_and_ranks() -> tuple[int, int]:
    """This process's place among those that train together, and their number."""
    if dist.is_available() and dist.is_initialized():
        return dist.get_rank(), dist.get_world_size()
    return 0, 1


def is_first() -> bool:
    """Whether this is rank 0, or the only process. It alone writes files and prints."""
    return rank_and_ranks()[0] == 0


@contextmanager
def launched(on_gpu: bool) -> Iterator[None]:
    """Join the other processes, if `torchrun` started any."""
    if not dist.is_torchelastic_launched() or os.environ["WORLD_SIZE"] == "1":
        yield
        return
    if on_gpu:
        if (local := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise InputError("Each process needs a GPU of its own. Lower --nproc-per-node.")
        torch.cuda.set_device(local)
    # DistributedDataParallel imports this. Any later, its default arguments would hold the group
    # for good, and a thread of gloo's that outlives Python aborts the process.
    importlib.import_module("torch.distributed.nn")
    dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
    try:
        yield
    finally:
        leave()


def leave() -> None:
    """Go on alone."""
    if rank_and_ranks()[1] > 1:
        dist.destroy_process_group()


def from_first(values: Tensor) -> Tensor:
    """Rank 0's tensor. Every rank passes one of the same shape."""
    if rank_and_ranks()[1] == 1:
        return values
    sent = values.to("cuda" if dist.get_backend() == "nccl" else values.device, copy=True)
    dist.broadcast(sent, 0)
    return sent.to(values.device)


def _bytes_from_first(content: bytes) -> bytes:
    if rank_and_ranks()[1] == 1:
        return content
    if not (size := int(from_first(torch.tensor(len(content))))):
        return b""
    own = bytearray(content if is_first() else size)
    return from_first(torch.frombuffer(own, dtype=torch.uint8)).numpy().tobytes()


def json_from_first(value: object) -> Any:
    """Rank 0's value, as JSON carries it."""
    return json.loads(_bytes_from_first(json.dumps(value).encode()))


def announce(job: int) -> int:
    """On rank 0, name the job that all ranks do next. It alone knows which are done already."""
    try:
        return int(from_first(torch.tensor(job)))
    except RuntimeError:  # gloo's word for a closed connection
        raise InputError("Another process of this job has stopped. Its output says why.") from None


def dismiss() -> None:
    """On rank 0, let the other ranks end, and go on alone."""
    announce(_NO_JOB)
    leave()


def announced_jobs() -> Iterator[int]:
    """On any other rank, each job that rank 0 names, until it dismisses them."""
    while (job := announce(_NO_JOB)) != _NO_JOB:
        yield job
    leave()


def check_agreement(what: str, values: Tensor, tolerance: float = 0.0) -> None:
    """Each rank reads and prepares the data itself. Unnoticed, a difference would spoil the fit."""
    same_size = int(from_first(torch.tensor(values.numel()))) == values.numel()
    if not (same_size and torch.allclose(values, from_first(values), tolerance, tolerance)):
        raise InputError(
            f"Process {rank_and_ranks()[0]} differs from process 0 in {what}. Give every machine "
            "the same command, data and library versions."
        )


@contextmanager
def first_ranks_file(path: Path | None) -> Iterator[Path | None]:
    """Rank 0's `path`. Any other rank gets a temporary copy, if that file exists, or else None."""
    to_send = rank_and_ranks()[1] > 1 and is_first() and path and path.exists()
    content = _bytes_from_first(path.read_bytes() if path and to_send else b"")
    if is_first() or not content:
        yield path if is_first() else None
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "checkpoint"
        copy.write_bytes(content)
        yield copy


def own_draws(share: Share | None) -> AbstractContextManager[None]:
    """Random numbers of this rank's own, for work on its share. Outside, ranks draw alike."""
    if share is None:
        return nullcontext()
    return own_generators(int(torch.randint(1 << 62, ())) + share.rank, share.places.device)


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, share: Share) -> Tensor:
        ctx.share = share
        joined = rows.new_zeros(share.total + 1, rows.shape[1]).index_copy_(0, share.places, rows)
        dist.all_reduce(joined)
        return joined[:-1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        # Every rank holds the whole gradient, and DistributedDataParallel divides by their number.
        padded = torch.nn.functional.pad(grad, (0, 0, 0, 1))
        return padded.index_select(0, ctx.share.places) * ctx.share.ranks, None


def joined(rows: Tensor, share: Share | None) -> Tensor:
    """The rows of all ranks, in the order in which one process would have them."""
    return rows if share is None else _Join.apply(rows, share)


class _Losses(torch.nn.Module):
    def __init__(self, compute: Callable[[Any], Tensor], trained: Iterable[Tensor]) -> None:
        super().__init__()
        self.compute, self.trained = compute, torch.nn.ParameterList(trained)

    def forward(self, step: Any) -> Tensor:
        return self.compute(step)


def in_parallel(
    compute: Callable[[Any], Tensor], trained: Iterable[Tensor]
) -> Callable[[Any], Tensor]:
    """`compute`, with a backward pass that averages the gradients of `trained` over the ranks."""
    if rank_and_ranks()[1] == 1:
        return compute
    # Pre-training leaves the head unused, for one.
    return torch.nn.parallel.DistributedDataParallel(
        _Losses(compute, trained), find_unused_parameters=True
    )


def share_buffers(encoders: Iterable[torch.nn.Module]) -> None:
    """Running statistics, such as batch normalisation's, become rank 0's."""
    if rank_and_ranks()[1] > 1:
        for buffer in (buffer for encoder in encoders for buffer in encoder.buffers()):
            buffer.copy_(from_first(buffer))
