import pytest
import torch

from tests.backends.runners import RUNNERS, runner_params
from tougda_fast.backends import choice
from tougda_fast.ops import backend_name, use_backend


def instruction_sets():
    if backend_name() != "cpu":
        return []
    return choice.backend_for(torch.device("cpu")).extension.instruction_sets()


@pytest.fixture(params=["reference", *instruction_sets(), *runner_params(slow=RUNNERS)])
def backend(request, monkeypatch):
    """Runs a test on the reference, the C++ kernels in each instruction set and the GPU kernels."""
    if request.param in RUNNERS:
        runner = RUNNERS[request.param]()
        monkeypatch.setitem(choice._BACKENDS, request.param, ("cpu", lambda: runner))
    if request.param in choice._BACKENDS:
        with use_backend(request.param):
            assert backend_name() == request.param
            yield request.param
        return
    extension = choice.backend_for(torch.device("cpu")).extension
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
