"""What saved models and checkpoints have in common. Both are safetensors files, never pickles."""

import textwrap

import safetensors
import safetensors.torch
from torch import Tensor

# What reading a damaged file raises, in json, safetensors, torch and our own constructors.
DAMAGE = (
    safetensors.SafetensorError,
    AttributeError,
    FileNotFoundError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def cause(error: Exception) -> str:
    """The error in one short line, for a message."""
    return textwrap.shorten(f"{type(error).__name__}: {error}", 200, placeholder=" ...")


def serialised(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """The content of a safetensors file, from tensors on any device."""
    # safetensors refuses tensors that share memory, as tied weights do.
    copies = {name: value.to("cpu", copy=True).contiguous() for name, value in tensors.items()}
    return safetensors.torch.save(copies, metadata)


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): v for name, v in tensors.items() if name.startswith(prefix)}
