"""Torch's fused Adam and SGD steps, with their state held in buffers.

`torch.optim`'s classes import the compiler on first use, which takes longer than a small fit. The
functions behind them do not.
"""

from typing import Literal

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd


class Optimizer(torch.nn.Module):
    """An optimiser whose whole state is in its `state_dict`, so that a checkpoint holds it.

    Args:
        module: whose parameters to train.
        kind: "adam", or "sgd" with a momentum of 0.9.
        lr: the learning rate. A schedule may change the buffer `lr`; `full_lr` keeps this value.
        weight_decay: the factor of an L2 penalty.
    """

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
        # A row is a parameter, its first moment, and for Adam its second moment and count of steps.
        self._rows: list[tuple[Tensor, ...]] = []
        for k, p in enumerate(self.trained):
            state = [torch.zeros_like(p)]
            if kind == "adam":
                state += [torch.zeros_like(p), self.lr.new_zeros(())]
            for j, tensor in enumerate(state):
                self.register_buffer(f"state_{k}_{j}", tensor)
            self._rows.append((p, *state))

    def clear_gradients(self) -> None:
        for p in self.trained:
            p.grad = None

    @torch.no_grad()
    def step(self) -> None:
        """Move each parameter that has a gradient."""
        used = [(grad, *row) for row in self._rows if (grad := row[0].grad) is not None]
        if not used:
            return
        grads, parameters, *state = map(list, zip(*used, strict=True))
        if self.kind == "sgd":
            sgd(
                parameters, grads, state[0], fused=True, momentum=0.9, dampening=0.0,
                lr=self.lr,  # type: ignore[arg-type]  # as torch.optim.SGD passes a tensor
                weight_decay=self.weight_decay, nesterov=False, maximize=False,
            )  # fmt: skip
        else:
            first, second, counts = state
            adam(
                parameters, grads, first, second, [], counts, fused=True, beta1=0.9, beta2=0.999,
                lr=self.lr, weight_decay=self.weight_decay, eps=1e-8, amsgrad=False, maximize=False,
            )  # fmt: skip
