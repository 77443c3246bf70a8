import pytest
import torch
from torch.nn.functional import cross_entropy

from tougda_fast.objectives import (
    PseudoLabels,
    ShareAnchor,
    semantic_clusters,
    weighted_cross_entropy,
)


@pytest.mark.parametrize(
    ("temperature", "wanted"), [(1, [0.2, 0.5, 0.3]), (0.5, [4 / 38, 25 / 38, 9 / 38])]
)
def test_labels_are_drawn_in_the_teachers_proportions(temperature, wanted):
    logits = torch.tensor([0.2, 0.5, 0.3]).log().expand(20_000, 3)
    labels, _ = PseudoLabels(20_000, 3, temperature=temperature)(logits, torch.arange(20_000))
    assert (labels.bincount() / 20_000).tolist() == pytest.approx(wanted, abs=0.015)


def test_momentum_outvotes_one_wayward_step_of_the_right_samples():
    draw, index = PseudoLabels(9, 2, momentum=0.8, temperature=0.01), torch.tensor([7, 2])
    for _ in range(5):
        draw(torch.tensor([[9.0, 0], [0, 9]]), index)
    assert draw(torch.tensor([[9.0, 0], [0, 9]]), index.flip(0))[0].tolist() == [1, 0]


def test_full_balance_gives_each_class_the_same_weight():
    labels, weights = PseudoLabels(4, 2, balance=1)(
        50 * torch.eye(2)[[0, 0, 0, 1]], torch.arange(4)
    )
    assert labels.bincount(weights).tolist() == pytest.approx([1, 1])


def test_weighted_cross_entropy_is_torchs_over_the_samples_that_count():
    logits, labels = torch.randn(6, 3), torch.randint(3, (6,))
    ours = weighted_cross_entropy(logits, labels, torch.tensor([2.0, 2, 2, 2, 0, 0]), smoothing=0.2)
    torch.testing.assert_close(ours, cross_entropy(logits[:4], labels[:4], label_smoothing=0.2))
    assert weighted_cross_entropy(logits, labels, torch.zeros(6)) == 0


def test_clustering_mends_a_teacher_that_is_often_wrong():
    truth = torch.arange(600) % 3
    embeddings = 6 * torch.eye(3)[truth] + torch.randn(600, 3)
    guesses = torch.where(torch.rand(600) < 0.4, truth, torch.randint(3, (600,)))
    assert (semantic_clusters(embeddings, torch.eye(3)[guesses]) == truth).float().mean() > 0.98


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_the_anchor_undoes_a_bias_that_shows_on_the_source_and_settles(scale):
    torch.manual_seed(0)
    members = torch.eye(2)[:, (torch.arange(4000) < 1000).long()]
    logits = scale * (0.3 * members.T + 0.3 * torch.randn(4000, 2) + torch.tensor([0.0, 0.5]))
    anchor = ShareAnchor(2, 0.6)
    shares = [(logits + anchor(logits, members)).argmax(1).float().mean().item() for _ in range(30)]
    assert logits.argmax(1).float().mean() > 0.7
    assert shares[-10:] == pytest.approx([0.25] * 10, abs=0.04)


@pytest.mark.parametrize("rows", [9, 2000])
@pytest.mark.parametrize("smoothing", [0.0, 0.3])
def test_cross_entropy_is_the_same_for_few_rows_and_many(rows, smoothing):
    logits, labels, weights = torch.randn(rows, 4), torch.randint(4, (rows,)), torch.rand(rows)
    targets = (1 - smoothing) * torch.eye(4)[labels] + smoothing / 4
    wanted = -(weights @ (targets * logits.log_softmax(1)).sum(1)) / weights.sum()
    torch.testing.assert_close(weighted_cross_entropy(logits, labels, weights, smoothing), wanted)
