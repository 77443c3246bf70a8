"""Saves a run in progress, so that it can go on to the very same end."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor

from tougda_fast.errors import InputError
from tougda_fast.files import write_atomically
from tougda_fast.loaders.batching import Prepared
from tougda_fast.loaders.sizing import Batching
from tougda_fast.persistence.model import DAMAGE, cause, serialised, under
from tougda_fast.training.loop import Plan
from tougda_fast.training.settings import Settings, deciding

FORMAT_VERSION = 1


def non_defaults(options: Any) -> dict[str, Any]:
    """The fields of a dataclass that were changed. A field added by a later release is not one."""
    pairs = ((declared, getattr(options, declared.name)) for declared in fields(options))
    return {declared.name: value for declared, value in pairs if value != declared.default}


def run_identity(
    method: str,
    seed: int,
    device: torch.device,
    settings: Settings,
    source: Prepared,
    target: Prepared,
    labels: Tensor,
    *more: Any,
) -> str:
    """A digest of all that decides the course of a run. `labels` are the source's.

    What was chosen by the memory at hand is left out: the checkpoint records that.
    """
    run = (
        method,
        seed,
        device.type,
        deciding(non_defaults(settings)),
        source.digest(),
        target.digest(),
        *more,
    )
    text = json.dumps(run, sort_keys=True)
    return hashlib.sha256(text.encode() + labels.numpy().tobytes()).hexdigest()


def recorded_batching(path: Path, identity: str) -> Batching | None:
    """What this run chose when it began, if it has a checkpoint. `restore` reports a bad file."""
    with suppress(OSError, *DAMAGE), safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["run"])
        if header["identity"] == identity:
            return Batching(*header.get("batching") or ({"sampling": "off"}, "Full batch."))
    return None


class Checkpoint:
    """One file of weights, optimiser and generator states, and the history of the epochs done.

    `identity` stands for the data and settings. A file from any other run is refused.
    """

    def __init__(
        self, path: Path, identity: str, plan: Plan, interval: float, batching: Batching | None
    ) -> None:
        self._batching = batching
        self._path, self._identity, self._interval = path, identity, interval
        used = (o for phase in plan.phases for update in phase.updates for o in update.optimizers)
        optimizers = torch.nn.ModuleList(dict.fromkeys(used))
        self._modules = torch.nn.ModuleDict({"plan": plan.modules, "optimizers": optimizers})
        self._device = next(plan.modules.parameters()).device
        self._saved_at = time.monotonic()

    def save_if_due(self, history: list[dict[str, Any]]) -> None:
        if time.monotonic() - self._saved_at < self._interval:
            return
        tensors = {f"module/{name}": value for name, value in self._modules.state_dict().items()}
        tensors["random/cpu"] = torch.get_rng_state()
        if self._device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(self._device)
        header = {"format_version": FORMAT_VERSION, "identity": self._identity, "history": history}
        header |= {"batching": self._batching, "digest": _digest(tensors)}
        content = serialised(tensors, {"run": json.dumps(header)})
        write_atomically(self._path, content)
        self._saved_at = time.monotonic()

    def restore(self) -> list[dict[str, Any]]:
        """Put the saved state back, and return the history: empty if there is no file."""
        if not self._path.exists():
            return []
        try:
            with safetensors.safe_open(self._path, "pt") as file:
                header = json.loads(file.metadata()["run"])
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self._path} is from a newer tougda_fast. Upgrade to resume it.")
            if header["identity"] != self._identity:
                raise InputError(
                    f"{self._path} is from a run with other data, settings, seed, device, method, "
                    "encoder or version of its recipe. Repeat the original command, or delete the "
                    "file to start again."
                )
            if header["digest"] != _digest(tensors):
                raise ValueError("its contents have changed")
            self._load(tensors)
            return header["history"]
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(
                f"{self._path} is corrupt ({cause(error)}). Delete it to start again."
            ) from None

    def _load(self, tensors: dict[str, Tensor]) -> None:
        self._modules.load_state_dict(under("module/", tensors))
        torch.set_rng_state(tensors["random/cpu"])
        if self._device.type == "cuda":
            torch.cuda.set_rng_state(tensors["random/cuda"], self._device)


def _digest(tensors: dict[str, Tensor]) -> str:
    """safetensors has no checksum of its own."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy(force=True).tobytes())
    return digest.hexdigest()
