"""Estimates the memory that training on two graphs needs, and picks full batch or sampling."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import scipy.sparse as sp
import torch

from tougda_fast import memory
from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import Prepared
from tougda_fast.loaders.settings import BatchSettings
from tougda_fast.memory import GB
from tougda_fast.settings import Changes

# On a CPU, a full-batch step that needs more than this takes longer than a sampled epoch.
MOST_ON_CPU = 3 * GB
_MARGIN = 0.8  # the fraction of the available memory that is planned with
_SEEDS, _LEAST_SEEDS, _EPOCH_STEPS = 512, 16, 4
_MOST_REACHED = 30_000  # nodes of a domain in a step, past which no third hop is taken
_MOST_HOPS = 16
CHOSEN = ("sampling", "batch_size", "hops", "epoch_steps")  # the settings that are settled here


class Footprint(NamedTuple):
    """What a model's training step holds in memory, and how far its nodes see."""

    depth: int  # in hops
    feature_copies: int  # of dense features
    node_bytes: float
    edge_bytes: float


class Workload(NamedTuple):
    """All that the choice between full batch and sampling depends on."""

    domains: Sequence[Prepared]
    settings: BatchSettings
    footprint: Footprint
    device: torch.device
    size_given: bool = False  # whether the user chose `batch_size`
    ranks: int = 1
    obstacle: str | None = None  # why this model cannot be sampled, if it cannot


class Batching(NamedTuple):
    """The settings that were chosen, and a sentence that says why."""

    chosen: Changes
    reason: str


class _Size(NamedTuple):
    """Of what one pass of a model takes from a domain."""

    nodes: float
    entries: float


def kept(recorded: Batching, ranks: int) -> Batching:
    """A resumed run goes on as it began, whatever memory there is now."""
    if ranks > 1 and recorded.chosen["sampling"] == "off":
        raise InputError("This run began in full batch, so it can only be resumed by one process.")
    return recorded


def choose(work: Workload) -> Batching:
    """Settle `sampling`, and the settings of it that were left open.

    Raises:
        InputError: what was asked for cannot work, or nothing fits in memory.
    """
    s, ranks, obstacle = work.settings, work.ranks, work.obstacle
    need, room = full_batch_bytes(work.domains, work.footprint), _room(work.device)
    estimate = f"a step on the whole graphs needs about {_gb(need)}, and {_gb(room)} can be used"
    if s.sampling == "on" or ranks > 1:
        why = "sampling is on" if ranks == 1 else f"{ranks} processes share each batch"
        if obstacle:
            raise InputError(f"Training would be sampled ({why}), but {obstacle}.")
        if s.sampling == "off":
            raise InputError(
                'Several processes share a graph by sampling it: leave out `sampling="off"`.'
            )
    elif s.sampling == "off":
        return Batching({"sampling": "off"}, f"Full batch, as asked: {estimate}.")
    elif obstacle and need > room:
        raise InputError(
            f"The graphs are too large: {estimate}, but {obstacle}. "
            'To try all the same, pass `sampling="off"`.'
        )
    elif not obstacle and work.size_given:
        why = "a batch size was given"
    elif not obstacle and need > room:
        why = estimate
    elif not obstacle and work.device.type == "cpu" and need > MOST_ON_CPU:
        why = f"a step on the whole graphs ({_gb(need)}) is slower on a CPU"
    else:
        unused = f" The batch size has no effect: {obstacle}." if work.size_given else ""
        return Batching({"sampling": "off"}, f"Full batch: {estimate}.{unused}")
    # Ranks must agree, and each sees another amount of memory.
    s = _sampled(work, room if ranks == 1 else float("inf"))
    return Batching(
        {name: getattr(s, name) for name in CHOSEN},
        f"Sampling, because {why}: {s.epoch_steps} x {s.batch_size:,} seeds a domain in an epoch, "
        f"and {s.hops} x {s.fanout:,} neighbours around each.",
    )


def _sampled(work: Workload, room: float) -> BatchSettings:
    domains, footprint, fixed_size = work.domains, work.footprint, work.size_given
    seeds = work.settings.batch_size if fixed_size else _SEEDS
    s = replace(work.settings, sampling="on", batch_size=seeds)
    if not s.hops:
        # One hop more than the model's depth gives the farthest nodes their sampled degrees.
        hops, least = min(footprint.depth + 1, _MOST_HOPS), min(footprint.depth, 2)
        while hops > least and max(_reached(d, s, hops).nodes for d in domains) > _MOST_REACHED:
            hops -= 1
        s = replace(s, hops=hops)

    def need() -> float:
        return sum(_step_bytes(d, _reached(d, s, s.hops), footprint) for d in domains)

    while not fixed_size and need() > room and s.batch_size > _LEAST_SEEDS:
        s = replace(s, batch_size=s.batch_size // 2)
    if need() > room:
        raise InputError(
            f"A step on {s.batch_size:,} seeds needs about {_gb(need())}, and {_gb(room)} can be "
            "used. Lower `batch_size=`, `fanout=` or `hops=`, or free some memory."
        )
    whole_pass = -(-max(d.num_samples for d in domains) // s.batch_size)
    wanted = _EPOCH_STEPS * (1 if fixed_size else _SEEDS // s.batch_size)
    return replace(s, epoch_steps=min(whole_pass, s.epoch_steps or wanted))


def one_pass_fits(domain: Prepared, footprint: Footprint, device: torch.device) -> bool:
    """Whether there is room to predict the whole graph at once, which takes half of a step's."""
    return full_batch_bytes([domain], footprint) / 2 <= _room(device)


def full_batch_bytes(domains: Sequence[Prepared], footprint: Footprint) -> float:
    """The peak of a training step on these graphs, besides the prepared data itself."""
    return sum(_step_bytes(domain, _whole(domain), footprint) for domain in domains)


def _step_bytes(domain: Prepared, size: _Size, footprint: Footprint) -> float:
    """The factors count the tensors that a step holds. `bench/scaling.py` checks them."""
    x = domain.x
    if sp.issparse(x):
        features = 100 * x.nnz / x.shape[0]  # a value is sorted by row and by column, in two packs
    else:
        features = 4 * x.shape[1] * footprint.feature_copies
    attributes = 0 if domain.edge_attr is None else domain.edge_attr.shape[1]
    per_entry = 64 + 8 * attributes + footprint.edge_bytes
    return size.nodes * (features + footprint.node_bytes) + size.entries * per_entry


def _whole(domain: Prepared) -> _Size:
    return _Size(domain.x.shape[0], domain.edge_index.shape[1])


def _reached(domain: Prepared, s: BatchSettings, hops: int) -> _Size:
    """At most, as if every node had `fanout` neighbours that no other has."""
    whole = _whole(domain)
    nodes = s.batch_size * sum(float(s.fanout) ** hop for hop in range(hops + 1))
    return _Size(min(nodes, whole.nodes), min(nodes, whole.entries))


def _room(device: torch.device) -> float:
    if device.type != "cuda":
        return _MARGIN * memory.available()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    # The host packs the graphs before they move, which takes up to half of what a step does.
    return _MARGIN * min(torch.cuda.mem_get_info(device)[0] + cached, 2 * memory.available())


def _gb(size: float) -> str:
    return f"{size / GB:,.1f} GB" if size >= GB else f"{size / 1e6:.3g} MB"
