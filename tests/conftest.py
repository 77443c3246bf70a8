import os

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not os.environ.get("TOUGDA_DATA"):
        pytest.skip("needs the benchmark files: set TOUGDA_DATA")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
