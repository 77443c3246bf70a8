import pytest
import torch

from tests.oracles import assert_matches
from tougda_fast.ops.rectified import rectified_product


@pytest.mark.parametrize(
    ("rows", "inputs", "width"),
    [(0, 64, 64), (1, 64, 128), (700, 192, 64), (5000, 128, 128), (9, 65, 3)],
)
@pytest.mark.parametrize("threshold", [-9, 0.7, 9], ids=["dense", "a quarter set", "all zeros"])
def test_behind_a_relu_it_equals_the_dense_product(backend, rows, inputs, width, threshold):
    assert_matches(
        lambda x, weight: rectified_product(x.relu(), weight),
        lambda x, weight: x.relu() @ weight,
        [torch.randn(rows, inputs) - threshold, torch.randn(inputs, width)],
    )


def test_a_nan_is_not_skipped_as_a_zero():
    x = torch.zeros(2, 64).index_fill(1, torch.tensor(40), torch.nan)
    assert rectified_product(x, torch.ones(64, 64)).isnan().all()
