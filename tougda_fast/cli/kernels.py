"""Loading the kernels before any work, where a stale build can be told from a fault of ours."""

from tougda_fast.backends.choice import backend_name, resolve_device, use_backend
from tougda_fast.cli.arguments import Hardware
from tougda_fast.errors import InputError


def load_kernels(hardware: Hardware) -> str:
    """The name of the back end that will run."""
    try:
        with use_backend(hardware.backend):
            if hardware.backend == "auto":
                backend_name("cpu")  # features are prepared there, whatever the device
            return backend_name(resolve_device(hardware.device))
    except RuntimeError as error:
        raise InputError(str(error)) from None
