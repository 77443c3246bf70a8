"""Propagation on inputs that nothing was tuned to. No case should be slower than its best peer."""

import pytest
import torch

from bench import graphs
from bench.report import Group
from bench.test_operators import NO_EDGE_LIST, SIDES, gated, ungated

STEPS = {"gated": gated, "ungated": ungated}
pytestmark = pytest.mark.parametrize("operator", STEPS)


def group(operator, by):
    return Group(f"{operator.capitalize()} propagation by {by}", each=1)


@pytest.mark.parametrize("side", NO_EDGE_LIST)
@pytest.mark.parametrize("width", [7, 100, pytest.param(512, marks=pytest.mark.large)])
@pytest.mark.parametrize("shape", ["road", "dense", "star"])
def test_shape(race, operator, shape, width, side):
    step = STEPS[operator](side, *graphs.load(shape), width)
    race(group(operator, "shape"), f"{shape}, {width}", side, step)


@pytest.mark.parametrize("side", NO_EDGE_LIST)
@pytest.mark.parametrize("threads", [1, 2])
def test_threads(race, request, operator, threads, side):
    before = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(before))
    torch.set_num_threads(threads)
    step = STEPS[operator](side, *graphs.power_law(10_000), 100)
    race(group(operator, "threads"), str(threads), side, step)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
def test_precision(race, operator, dtype, side):
    step = STEPS[operator](side, *graphs.power_law(10_000), 100, getattr(torch, dtype))
    try:
        step()
    except RuntimeError as error:
        if side not in SIDES[1:] or "BFloat16" not in str(error):
            raise
        pytest.skip(f"{side} has no {dtype} kernel")
    race(group(operator, "precision"), dtype, side, step)
