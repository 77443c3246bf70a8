"""Estimates the memory that a pair of networks needs, and picks full batch or sampling."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import scipy.sparse as sp
import torch

from tougda_fast import memory
from tougda_fast.errors import InputError
from tougda_fast.loaders.batching import Prepared
from tougda_fast.loaders.sampling import Sampling
from tougda_fast.memory import GB
from tougda_fast.training.settings import Settings

# On a CPU, a full-batch step that needs more than this takes longer than a sampled epoch.
MOST_ON_CPU = 3 * GB
_MARGIN = 0.8  # the share of the available memory that is planned with
_SEEDS, _LEAST_SEEDS, _EPOCH_STEPS = 512, 16, 4
_MOST_REACHED = 30_000  # nodes of a domain in a step, past which no third hop is taken
_MOST_HOPS = 16
_CHOSEN = ("sampling", "batch_size", "hops", "epoch_steps")


class Batching(NamedTuple):
    """How networks are trained: the settings that were chosen, and a sentence that says why."""

    chosen: dict[str, Any]
    reason: str


class _Size(NamedTuple):
    """Of what one pass of a network takes from a domain."""

    nodes: float
    entries: float


def kept(recorded: Batching, ranks: int) -> Batching:
    """A resumed run goes on as it began, whatever memory there is now."""
    if ranks > 1 and recorded.chosen["sampling"] == "off":
        raise InputError("This run began in full batch, so it can only be resumed by one process.")
    return recorded


def sampling_of(s: Settings) -> Sampling:
    return Sampling(s.batch_size, s.fanout, s.hops, s.epoch_steps)


def choose(
    domains: Sequence[Prepared],
    s: Settings,
    given: Collection[str],
    device: torch.device,
    ranks: int = 1,
    obstacle: str | None = None,
) -> Batching:
    """Settle `sampling`, and what is left open about it.

    Args:
        given: the names of the settings that the user chose.
        obstacle: why this model cannot be sampled, if it cannot.
    """
    need, room = full_batch_bytes(domains, s), _room(device)
    estimate = f"a step on the whole networks needs about {_gb(need)}, and {_gb(room)} can be used"
    if s.sampling == "on" or ranks > 1:
        why = "sampling is on" if ranks == 1 else f"{ranks} processes share each batch"
        if obstacle:
            raise InputError(f"Training would be sampled ({why}), but {obstacle}.")
        if s.sampling == "off":
            raise InputError(
                "Several processes share a network by sampling it: set sampling to auto."
            )
    elif s.sampling == "off":
        return Batching({"sampling": "off"}, f"Full batch, as asked: {estimate}.")
    elif obstacle and need > room:
        raise InputError(
            f"The networks are too large: {estimate}, but {obstacle}. "
            'To try all the same, set sampling to "off".'
        )
    elif not obstacle and "batch_size" in given:
        why = "a batch size was given"
    elif not obstacle and need > room:
        why = estimate
    elif not obstacle and device.type == "cpu" and need > MOST_ON_CPU:
        why = f"a step on the whole networks ({_gb(need)}) is slower on a CPU"
    else:
        unused = f" The batch size has no effect: {obstacle}." * ("batch_size" in given)
        return Batching({"sampling": "off"}, f"Full batch: {estimate}.{unused}")
    # Ranks must agree, and each sees another amount of memory.
    s = _sampled(domains, s, "batch_size" in given, room if ranks == 1 else float("inf"))
    return Batching(
        {name: getattr(s, name) for name in _CHOSEN},
        f"Sampling, because {why}: {s.epoch_steps} x {s.batch_size:,} seeds a domain in an epoch, "
        f"and {s.hops} x {s.fanout:,} neighbours around each.",
    )


def _sampled(domains: Sequence[Prepared], s: Settings, fixed_size: bool, room: float) -> Settings:
    s = replace(s, sampling="on", batch_size=s.batch_size if fixed_size else _SEEDS)
    if not s.hops:
        # One hop more than the network's depth gives the farthest nodes their sampled degrees.
        hops = min(s.layers * s.steps + 1, _MOST_HOPS)
        least = min(s.layers * s.steps, 2)
        while hops > least and max(_reached(d, s, hops).nodes for d in domains) > _MOST_REACHED:
            hops -= 1
        s = replace(s, hops=hops)

    def need() -> float:
        return sum(_step_bytes(d, _reached(d, s, s.hops), s) for d in domains)

    while not fixed_size and need() > room and s.batch_size > _LEAST_SEEDS:
        s = replace(s, batch_size=s.batch_size // 2)
    if need() > room:
        raise InputError(
            f"A step on {s.batch_size:,} seeds needs about {_gb(need())}, and {_gb(room)} can be "
            "used. Lower batch_size, fanout or hops, or free some memory."
        )
    whole_pass = -(-max(d.num_samples for d in domains) // s.batch_size)
    wanted = _EPOCH_STEPS * (1 if fixed_size else _SEEDS // s.batch_size)
    return replace(s, epoch_steps=min(whole_pass, s.epoch_steps or wanted))


def predicts_in_chunks(domain: Prepared, s: Settings, device: torch.device) -> bool:
    """A network that was sampled in training does, and so does any that would not fit."""
    need = full_batch_bytes([domain], s) / 2  # one pass, which keeps nothing
    return domain.ptr is None and (s.sampling == "on" or need > _room(device))


def full_batch_bytes(domains: Sequence[Prepared], s: Settings) -> float:
    return sum(_step_bytes(domain, _whole(domain), s) for domain in domains)


def _step_bytes(domain: Prepared, size: _Size, s: Settings) -> float:
    """The peak of a step on so much of a domain, besides the prepared data itself.

    The factors count the tensors that a step holds. `bench/scaling.py` checks them.
    """
    x = domain.x
    if sp.issparse(x):
        features = 100 * x.nnz / x.shape[0]  # a value is sorted by row and by column, in two packs
    else:
        features = 4 * x.shape[1] * (2 + 2 * bool(s.noise))
    last = s.out_width or s.width
    columns = 3 * s.input_layer * s.width + (4 + s.steps) * ((s.layers - 1) * s.width + last)
    columns += 2 * last + 6 * s.latent + 4 * s.layers * s.pair_width
    attributes = 0 if domain.edge_attr is None else domain.edge_attr.shape[1]
    per_entry = 64 + 8 * attributes + s.layers * (8 + 12 * s.gates + 12 * bool(s.pair_width))
    passes = 1.5 if s.meta else 1
    return size.nodes * (features + 4 * columns * passes) + size.entries * per_entry


def _whole(domain: Prepared) -> _Size:
    return _Size(domain.x.shape[0], domain.edge_index.shape[1])


def _reached(domain: Prepared, s: Settings, hops: int) -> _Size:
    """At most, as if every node had `fanout` neighbours that no other has."""
    whole = _whole(domain)
    nodes = s.batch_size * sum(float(s.fanout) ** hop for hop in range(hops + 1))
    return _Size(min(nodes, whole.nodes), min(nodes, whole.entries))


def _room(device: torch.device) -> float:
    if device.type != "cuda":
        return _MARGIN * memory.available()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    # The host packs the networks before they move, which takes up to half of what a step does.
    return _MARGIN * min(torch.cuda.mem_get_info(device)[0] + cached, 2 * memory.available())


def _gb(size: float) -> str:
    return f"{size / GB:,.1f} GB" if size >= GB else f"{size / 1e6:.3g} MB"
