"""`tougda info`."""

import platform
from typing import Any

import torch

from tougda_fast import __version__
from tougda_fast.backends.choice import availability, backend_for, backend_name, resolve_device
from tougda_fast.cli.arguments import Info
from tougda_fast.cli.display import print_json, print_table
from tougda_fast.data.benchmarks.storage import cache_folder


def run(options: Info) -> None:
    """Show versions, and which back ends can run."""
    reasons, device = availability(), resolve_device("auto")
    native = None if reasons["cpu"] else backend_for(torch.device("cpu")).extension
    facts: dict[str, Any] = {
        "tougda_fast": __version__,
        "python": platform.python_version(),
        "torch": torch.__version__,
        "platform": platform.platform(),
        "device": str(device),
        "backend": backend_name(device),
        "instruction_set": native and native.instruction_set(),
        "threads": torch.get_num_threads(),
        "cache": str(cache_folder()),
    }
    backends = {
        name: f"not available: {why}" if why else "available" for name, why in reasons.items()
    }
    if options.json:
        print_json(facts | {"backends": backends})
    else:
        print_table(
            None,
            [*facts.items(), *((f"{name} back end", state) for name, state in backends.items())],
        )
