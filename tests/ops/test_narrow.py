import pytest
import torch

from tests.oracles import assert_matches
from tougda_fast.ops.narrow import narrow_linear


@pytest.mark.parametrize("rows", [5, 4096, 4103])
def test_splitting_the_rows_changes_no_gradient(rows):
    inputs = [torch.randn(rows, 20), torch.randn(3, 20), torch.randn(3)]
    assert_matches(narrow_linear, torch.nn.functional.linear, inputs)
