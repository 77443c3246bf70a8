"""Torch's fused Adam and SGD steps, with their state held in buffers.

`torch.optim`'s classes import the compiler on first use, which takes longer than a small fit.
Its functions cost a small network more than the fused step that they call.
"""

from typing import Any, Literal

import torch
from torch import Tensor


class Optimizer(torch.nn.Module):
    """Trains the parameters of `module`. SGD has a momentum of 0.9."""

    lr: Tensor  # on the device, so that a captured step sees it change

    def __init__(
        self,
        module: torch.nn.Module,
        kind: Literal["adam", "sgd"],
        lr: float,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__()
        self.trained = [p for p in module.parameters() if p.requires_grad]
        self.kind, self.full_lr, self.weight_decay = kind, lr, weight_decay
        self.register_buffer("lr", self.trained[0].new_tensor(lr, dtype=torch.float32))
        self._counts = self.lr.new_zeros(len(self.trained))  # of steps, for Adam
        self._ones = torch.ones_like(self._counts)
        # A fused step takes one dtype. A row is a parameter, its first moment, and for Adam its
        # second moment and its count of steps.
        self._rows: dict[torch.dtype, list[tuple[Tensor, ...]]] = {}
        for k, p in enumerate(self.trained):
            state = [torch.zeros_like(p)]
            if kind == "adam":
                state += [torch.zeros_like(p), self._counts[k]]
            for j, tensor in enumerate(state):
                self.register_buffer(f"state_{k}_{j}", tensor)
            self._rows.setdefault(p.dtype, []).append((p, *state))

    def clear_gradients(self) -> None:
        for p in self.trained:
            p.grad = None

    @torch.no_grad()
    def step(self) -> None:
        for rows in self._rows.values():
            if used := [(*row, grad) for row in rows if (grad := row[0].grad) is not None]:
                parameters, *state, grads = zip(*used, strict=True)
                self._move(parameters, grads, *state)

    def _move(self, *columns: Any) -> None:
        shared: Any = {"lr": self.lr, "weight_decay": self.weight_decay, "maximize": False}
        if self.kind == "sgd":
            torch._fused_sgd_(
                *columns, momentum=0.9, dampening=0.0, nesterov=False, is_first_step=False, **shared
            )
            return
        parameters, grads, first, second, counts = columns
        if len(counts) == len(self.trained):
            self._counts.add_(self._ones)
        else:
            torch._foreach_add_(counts, 1)
        torch._fused_adam_(
            parameters, grads, first, second, [], counts,
            beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, **shared,
        )  # fmt: skip
