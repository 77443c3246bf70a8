"""Keeps a fit apart from the modes and random state of the code that calls it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_GENERATORS = threading.RLock()  # they are the process's, so fits in threads take turns


@contextmanager
def plain_torch() -> Iterator[None]:
    """Float32, with gradients on, and neither autocast nor inference mode."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    device = "cuda" if torch.is_autocast_enabled("cuda") else "cpu"
    try:
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autocast(device, enabled=False),
        ):
            yield
    finally:
        torch.set_default_dtype(dtype)


@contextmanager
def own_generators(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators, and put them back as they were afterwards."""
    gpus = [device] if device.type == "cuda" else []
    with _GENERATORS, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        yield
