import pytest
import torch

from tougda_fast.objectives import Alignment, centroid_gap, donsker_varadhan


@pytest.mark.parametrize("gap", [0.0, 1.0, 1.5])
def test_the_critic_raises_its_bound_to_the_known_kl_of_two_gaussians(gap):
    alignment = Alignment(2, samples=100_000)
    optimizer = torch.optim.Adam(alignment.parameters(), 0.01)

    def bound(count):
        return alignment(torch.randn(count, 2) + torch.tensor([gap, 0]), torch.randn(count, 2))

    for _ in range(250):
        optimizer.zero_grad()
        bound(1000).backward()
        optimizer.step()
    assert bound(100_000).item() == pytest.approx(gap**2 / 2, abs=0.06)


def test_the_same_loss_moves_the_domains_together():
    alignment, offset = Alignment(2), torch.tensor([2.0, -1.0], requires_grad=True)
    optimizer = torch.optim.Adam(
        [{"params": alignment.parameters()}, {"params": offset, "lr": 0.02}], 0.02
    )
    for _ in range(300):
        optimizer.zero_grad()
        alignment(torch.randn(3000, 2) + offset, torch.randn(300, 2)).backward()
        optimizer.step()
    assert offset.norm() < 0.4


def test_the_bound_is_a_mean_minus_a_log_mean_exp_and_does_not_overflow():
    assert donsker_varadhan(
        torch.tensor([1.0, 3.0]), torch.tensor([1.0, 3.0]).log()
    ) == pytest.approx(2 - 0.693147)
    assert donsker_varadhan(torch.tensor([500.0]), torch.tensor([499.0])) == 1


def test_the_centroid_gap_of_a_hand_worked_case():
    source, target = torch.tensor([[0.0], [4.0]]), torch.tensor([[1.0], [1.0], [1.0], [7.0]])
    in_target = torch.tensor([[1.0, 1, 1, 0], [0, 0, 0, 1]])
    # Gaps of 1 and 3, shares of 1/2 and 1/4, and a variance of 4.
    gap = centroid_gap(source, target, torch.eye(2), in_target)
    assert gap.item() == pytest.approx((1 / 2 + 9 / 4) / 4, abs=1e-4)


def test_other_shares_and_a_missing_class_leave_no_centroid_gap():
    source, target = torch.tensor([[0.0], [4.0], [9.0]]), torch.tensor([[0.0], [0.0], [4.0]])
    in_target = torch.tensor([[1.0, 1, 0], [0, 0, 1], [0, 0, 0]])
    assert centroid_gap(source, target, torch.eye(3), in_target) < 1e-6
