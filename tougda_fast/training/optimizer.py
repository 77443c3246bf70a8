"""Torch's fused Adam and SGD steps, with their state held in buffers.

`torch.optim`'s classes import the compiler on first use, which takes longer than a small fit.
"""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd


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
        self._states = []  # for each parameter: its first moment, and for Adam its second and count
        for k, p in enumerate(self.trained):
            state = [torch.zeros_like(p)]
            if kind == "adam":
                state += [torch.zeros_like(p), torch.zeros_like(self.lr)]
            for j, tensor in enumerate(state):
                self.register_buffer(f"state_{k}_{j}", tensor)
            self._states.append(state)

    def clear_gradients(self) -> None:
        for p in self.trained:
            p.grad = None

    @torch.no_grad()
    def step(self) -> None:
        rows = [
            (p, p.grad, *state)
            for p, state in zip(self.trained, self._states, strict=True)
            if p.grad is not None
        ]
        if not rows:
            return
        parameters, grads, first, *rest = map(list, zip(*rows, strict=True))
        shared: Any = {
            "lr": self.lr,
            "weight_decay": self.weight_decay,
            "fused": True,
            "maximize": False,
        }
        if self.kind == "sgd":
            sgd(parameters, grads, first, momentum=0.9, dampening=0.0, nesterov=False, **shared)
        else:
            second, counts = rest
            adam(
                parameters,
                grads,
                first,
                second,
                [],
                counts,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                **shared,
            )
