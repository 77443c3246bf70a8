import math

import pytest
import torch

from tougda_fast.objectives import Contrastive, info_nce


def test_info_nce_on_orthogonal_pairs_is_equation_2_by_hand():
    loss = info_nce(torch.eye(3), 5 * torch.eye(3), temperature=0.5)
    assert loss.item() == pytest.approx(-math.log(math.e**2 / (math.e**2 + 2)))


def test_only_the_anchors_take_part_and_they_stay_paired():
    view, contrastive = torch.randn(200_000, 8, requires_grad=True), Contrastive(8, 0.1, anchors=50)
    matched = contrastive(view, view)
    assert torch.autograd.grad(matched, view)[0].any(1).sum() == 50
    assert matched < 0.5 * contrastive(view, view.flip(0))
