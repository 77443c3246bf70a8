"""Saves a run in progress, so that it can go on to the very same end."""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..errors import InputError
from ..files import write_atomically
from .loop import Plan

FORMAT_VERSION = 1


class Checkpoint:
    """One file of weights, optimiser and generator states, and the history of the epochs done.

    `identity` stands for the data and settings. A file from any other run is refused.
    """

    def __init__(self, path: Path, identity: str, plan: Plan, interval: float) -> None:
        self._path, self._identity, self._modules, self._interval = (
            path,
            identity,
            plan.modules,
            interval,
        )
        used = (o for phase in plan.phases for update in phase.updates for o in update.optimizers)
        self._optimizers = list(dict.fromkeys(used))
        self._device = next(plan.modules.parameters()).device
        self._saved_at = time.monotonic()

    def save_if_due(self, history: list[dict[str, Any]]) -> None:
        if time.monotonic() - self._saved_at < self._interval:
            return
        tensors = {f"module/{name}": value for name, value in self._modules.state_dict().items()}
        for k, optimizer in enumerate(self._optimizers):
            for parameter, state in optimizer.state_dict()["state"].items():
                tensors |= {
                    f"optimizer {k}/{parameter}/{name}": value for name, value in state.items()
                }
        tensors["random/cpu"] = torch.get_rng_state()
        if self._device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(self._device)
        header = {"format_version": FORMAT_VERSION, "identity": self._identity, "history": history}
        copies = {name: value.to("cpu", copy=True).contiguous() for name, value in tensors.items()}
        write_atomically(self._path, safetensors.torch.save(copies, {"run": json.dumps(header)}))
        self._saved_at = time.monotonic()

    def restore(self) -> list[dict[str, Any]]:
        """Put the saved state back, and return the history: empty if there is no file."""
        if not self._path.exists():
            return []
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        try:
            with safetensors.safe_open(self._path, "pt") as file:
                header = json.loads(file.metadata()["run"])
                version, identity = header["format_version"], header["identity"]
                for key in file.keys():  # noqa: SIM118
                    group, _, name = key.partition("/")
                    groups[group][name] = file.get_tensor(key).clone()
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{self._path} is corrupt ({error}). Delete it to start again."
            ) from None
        if version != FORMAT_VERSION:
            raise InputError(f"{self._path} is from a newer tougda_fast. Upgrade to resume it.")
        if identity != self._identity:
            raise InputError(
                f"{self._path} is from a run with other data, settings, seed or device. "
                "Repeat the original command, or use another folder."
            )
        self._modules.load_state_dict(groups["module"])
        for k, optimizer in enumerate(self._optimizers):
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key, value in groups[f"optimizer {k}"].items():
                parameter, _, name = key.partition("/")
                state[int(parameter)][name] = value
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        torch.set_rng_state(groups["random"]["cpu"])
        if self._device.type == "cuda":
            torch.cuda.set_rng_state(groups["random"]["cuda"], self._device)
        return header["history"]
