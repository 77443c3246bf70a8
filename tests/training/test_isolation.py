from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from tougda_fast import TOUGDA
from tougda_fast.data.generated import generated_pair


def run(_=None):
    source, target = generated_pair(100)
    return TOUGDA(epochs=4, distil_epochs=4).fit(source, target).predict_proba(target)


@contextmanager
def double_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu"), double_by_default]
)
def test_the_callers_modes_change_nothing(mode):
    with mode():
        inside = run()
    assert np.array_equal(inside, run())


def test_fits_in_two_threads_equal_a_fit_alone():
    with ThreadPoolExecutor(2) as pool:
        assert all(np.array_equal(result, run()) for result in list(pool.map(run, range(2))))
