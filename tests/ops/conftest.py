import pytest
import torch

from tougda_fast.backends.choice import backend_for
from tougda_fast.ops import backend_name, use_backend


def instruction_sets():
    if backend_name() != "cpu":
        return []
    return backend_for(torch.device("cpu")).extension.instruction_sets()


@pytest.fixture(params=["reference", *instruction_sets()])
def backend(request):
    """Runs a test on the reference, and on the C++ kernels in each instruction set."""
    if request.param == "reference":
        with use_backend("reference"):
            yield request.param
        return
    extension = backend_for(torch.device("cpu")).extension
    before = extension.instruction_set()
    extension.use_instruction_set(request.param)
    yield request.param
    extension.use_instruction_set(before)


@pytest.fixture(autouse=True)
def fresh_memory_is_nan():
    """An element that a kernel forgets to write then fails every comparison."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)
