import pytest
import torch
from torch.nn.functional import linear

from tests.oracles import assert_matches
from tougda_fast import InputError
from tougda_fast.ops import LinearScores, narrow


@pytest.mark.parametrize("shape", [(5, 20, 3), (4103, 20, 3), (601, 131, 12), (9001, 9, 2)])
def test_narrow_linear_is_linear(backend, shape):
    rows, width, outputs = shape
    inputs = [torch.randn(rows, width), torch.randn(outputs, width), torch.randn(outputs)]
    assert_matches(narrow.narrow_linear, linear, inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [(0, 8), (1, 1), (7, 7), (37, 16), (50, 221)])
def test_linear_scores_have_one_bias(backend, shape, dtype):
    inputs = [torch.randn(shape), torch.randn(2, shape[1]), torch.randn(1)]
    assert_matches(
        lambda h, weight, bias: LinearScores(weight, bias).of(h),
        lambda h, weight, bias: (h @ weight[0] + bias, h @ weight[1]),
        inputs,
        dtype,
    )


def test_a_map_that_does_not_fit_is_refused():
    x = torch.randn(4096, 32)
    with pytest.raises(InputError, match=r"bias must have shape \[3\]"):
        narrow.narrow_linear(x, torch.randn(3, 32), torch.randn(2))
    with pytest.raises(InputError, match="take width 31"):
        LinearScores(torch.randn(2, 31), torch.randn(1)).of(x)
