import pytest

from tests.backends.runners import NEEDS_GPU, gpu_backend
from tougda_fast.ops import backend_name, use_backend


@pytest.fixture(params=[pytest.param(name, marks=NEEDS_GPU) for name in ("triton", "cuda")])
def gpu(request):
    """Runs a test on each GPU back end, as a user gets it."""
    gpu_backend(request.param)
    with use_backend(request.param):
        assert backend_name("cuda") == request.param
        yield request.param
