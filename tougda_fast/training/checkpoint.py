"""Saves a run in progress, so that it can go on to the very same end."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import safetensors
import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.files import write_atomically
from tougda_fast.loaders.sizing import Batching
from tougda_fast.tensor_files import DAMAGE, cause, serialised, under
from tougda_fast.training import distributed
from tougda_fast.training.loop import History, Plan
from tougda_fast.training.run import Identity

FORMAT_VERSION = 2
_log = logging.getLogger("tougda_fast")


class _Saved(NamedTuple):
    """The content of a checkpoint file. Format 1 has no `request`."""

    request: dict[str, str] | None
    course: str
    batching: Batching
    history: History
    tensors: dict[str, Tensor]


def restart_path(path: Path) -> Path:
    """Where a run keeps its checkpoint if the one at `path` is of an earlier recipe."""
    return path.with_name(f"{path.stem}.restarted{path.suffix}")


class Checkpoint:
    """One file of weights, optimiser and generator states, and the history of the epochs done.

    A file of this very run is resumed. One of the same request, whose recipe or method has changed
    since, stays as it is: the run starts again, with a file beside it. Any other is refused.

    Every rank makes one of these. Only rank 0 needs a `path`, and only it writes.

    Args:
        path: the file, which need not exist. With None, nothing is kept.
        identity: that of the run.
        interval: the seconds between two writes.
    """

    def __init__(self, path: Path | None, identity: Identity, interval: float) -> None:
        self._identity, self._interval = identity, interval
        path = path if distributed.is_first() else None
        while (saved := _read(path)) and saved.course != identity.course:
            _check_is_same_request(path, saved, identity)
            path = path and _start_again(path, saved)
        self._path, self._saved = path, saved
        self._saved_at = time.monotonic()

    @property
    def batching(self) -> Batching | None:
        """What the run chose when it began, if it is being resumed."""
        return self._saved.batching if self._saved else None

    def restore(self, plan: Plan) -> History:
        """Put the saved state into the plan, and return the history: empty if there is no file."""
        saved, self._saved = self._saved, None
        self._saved_at = time.monotonic()
        if saved is None:
            return []
        if self._path:
            _log.info(f"Resuming from {self._path}.")
        try:
            _stateful(plan).load_state_dict(under("module/", saved.tensors))
        except RuntimeError as error:
            raise InputError(
                f"{_name(self._path)} does not fit the method ({cause(error)}). If you have "
                "changed the method, raise its `version`. Or delete the file to start again."
            ) from None
        torch.set_rng_state(saved.tensors["random/cpu"])
        if (device := _device(plan)).type == "cuda":
            torch.cuda.set_rng_state(saved.tensors["random/cuda"], device)
        return saved.history

    def save_if_due(self, plan: Plan, batching: Batching | None, history: History) -> None:
        """Write the file, if the interval has passed. Call it at the end of an epoch."""
        if self._path is None or time.monotonic() - self._saved_at < self._interval:
            return
        tensors = {f"module/{name}": value for name, value in _stateful(plan).state_dict().items()}
        tensors["random/cpu"] = torch.get_rng_state()
        if (device := _device(plan)).type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(device)
        header = {
            "format_version": FORMAT_VERSION,
            "request": self._identity.request,
            "identity": self._identity.course,
            "history": history,
            "batching": batching,
            "digest": _digest(tensors),
        }
        write_atomically(self._path, serialised(tensors, {"run": json.dumps(header)}))
        self._saved_at = time.monotonic()


def _read(path: Path | None) -> _Saved | None:
    """Rank 0's file, on every rank. None if it does not exist."""
    with distributed.first_ranks_file(path) as own:
        if own is None or not own.exists():
            return None
        with _reporting_damage(path), safetensors.safe_open(own, "pt") as file:
            header = json.loads(file.metadata()["run"])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{_name(path)} is from a newer tougda_fast. Upgrade to resume it."
                )
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            if header["digest"] != _digest(tensors):
                raise ValueError("its contents have changed")
            batching = Batching(*header.get("batching") or ({"sampling": "off"}, "Full batch."))
            return _Saved(
                header.get("request"), header["identity"], batching, header["history"], tensors
            )


@contextmanager
def _reporting_damage(path: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"{_name(path)} is corrupt ({cause(error)}). Delete it to start again."
        ) from None


def _check_is_same_request(path: Path | None, saved: _Saved, identity: Identity) -> None:
    if saved.request is None:  # another course then shows another request, if nothing else moved
        differs = identity.unchanged_since_format_1
    else:
        differs = any(saved.request.get(part, now) != now for part, now in identity.request.items())
    if differs:
        raise InputError(
            f"{_name(path)} is from a run with other data, settings, seed, device, method or "
            "encoder. Repeat the original command, or delete the file to start again."
        )


def _start_again(path: Path, saved: _Saved) -> Path:
    other = "the features came out differently here" if saved.request else "it is of another run"
    _log.warning(
        f"{path} cannot be continued from epoch {len(saved.history)}: the recipe or method has "
        f"changed since it was written, or {other}. This run is made from the start under today's "
        f"recipe. The file is kept, and the new checkpoints go to {restart_path(path)}."
    )
    return restart_path(path)


def _name(path: Path | None) -> str:
    return str(path or "The checkpoint of process 0")


def _stateful(plan: Plan) -> torch.nn.Module:
    used = (o for phase in plan.phases for update in phase.updates for o in update.optimizers)
    optimizers = torch.nn.ModuleList(dict.fromkeys(used))
    return torch.nn.ModuleDict({"plan": plan.modules, "optimizers": optimizers})


def _device(plan: Plan) -> torch.device:
    return next(plan.modules.parameters()).device


def _digest(tensors: dict[str, Tensor]) -> str:
    """safetensors has no checksum of its own."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy(force=True).tobytes())
    return digest.hexdigest()
