"""Each baseline's defining loss, worked by hand."""

from math import e, exp, log, tanh

import pytest
import torch
from torch.testing import assert_close

from tougda_fast import Graph
from tougda_fast.baselines import (
    adagcn,
    cdan,
    coco,
    dann,
    deal,
    egi,
    grade,
    mdd,
    metaalign,
    toalign,
)
from tougda_fast.baselines.losses import domain_loss, entropy
from tougda_fast.baselines.mmd import mmd
from tougda_fast.loaders.batching import Batch
from tougda_fast.ops.segments import Segments
from tougda_fast.training.loop import Step
from tougda_fast.training.network import Output


def tensor(values, grad=False):
    return torch.tensor(values, dtype=torch.float32, requires_grad=grad)


def equals(value, expected):
    assert_close(value.detach(), tensor(expected))


def filled(module, value):
    for name, p in module.named_parameters():
        torch.nn.init.constant_(p, 0.0 if "bias" in name else value)
    return module


def test_each_domain_is_half_of_the_domain_loss():
    scores = tensor([3, 1, 3]).log()  # "source" at odds of 3, 1 and 3
    equals(domain_loss(scores, 2), ((log(4 / 3) + log(2)) / 2 + log(4)) / 2)
    equals(domain_loss(scores, 2, tensor([3, 1, 7])), (0.75 * log(4 / 3) + log(2) / 4 + log(4)) / 2)


def test_entropy_is_in_nats():
    equals(entropy(tensor([[0, 0], [99, 0]])), [log(2), 0])


def test_dann_sets_the_encoder_against_the_discriminator():
    z, discriminator = tensor([[log(3)], [-log(3)]], grad=True), filled(torch.nn.Linear(1, 1), 1)
    step = Step(None)
    step.output = lambda network, view: Output(z, z, z, None, 1)
    loss = dann.adversarial_loss(None, discriminator, step)
    loss.backward()
    equals(loss, log(4 / 3))
    equals(z.grad, [[1 / 8], [-1 / 8]])  # descent brings the two together
    equals(discriminator.weight.grad, [[-log(3) / 4]])  # and makes the discriminator surer


def test_cdan_conditions_on_fixed_predictions_and_favours_sure_ones():
    logits = tensor([[0, 0], [99, 0]], grad=True)
    product, weights = cdan.conditioned(tensor([[2, 4], [1, 3]]), logits)
    equals(product, [[1, 2, 1, 2], [1, 3, 0, 0]])
    equals(weights, [1.5, 2])
    assert not product.requires_grad


def test_mdd_wants_agreement_on_the_source_and_disagreement_on_the_target():
    logits, rival = tensor([[1, 0, 0], [0, 0, 1]]), tensor([[2, 1, 1], [1, 2, 5]]).log()
    equals(mdd.margin_disparity(logits, rival, 1), -3 * log(1 / 2) - log(3 / 8))


def test_mdd_stays_finite_when_the_rival_is_certain():
    rival = tensor([[200, 0], [200, 0]], grad=True)
    loss = mdd.margin_disparity(rival.detach(), rival, 1)
    loss.backward()
    equals(loss, 200)
    equals(rival.grad, [[0, 0], [1, -1]])


def test_toalign_keeps_what_the_class_weighs_at_the_same_length():
    embedding, head = tensor([[3, 4], [3, 4], [0, 0]]), tensor([[2, 0], [4, -9 / 4]])
    equals(
        toalign.task_features(embedding, head, torch.tensor([0, 1, 0])), [[5, 0], [4, -3], [0, 0]]
    )


def test_metaalign_tests_after_a_step_and_raises_beta_where_gradients_agree():
    encoder = filled(torch.nn.Sequential(*(torch.nn.Linear(1, 1, bias=False) for _ in "ab")), 1)
    trial = metaalign.TrialStep(encoder, rate=0.1)
    a, b = trial(encoder[0].weight.sum() * 2 - encoder[1].weight.sum() * 3).values()
    equals(torch.cat([a, b]), [[0.8], [1.3]])
    (a**2 + b**2).sum().backward()
    equals(encoder[0].weight.grad, [[1.6]])  # the slope at 0.8, and not at 1
    equals(trial.beta.grad, [-0.1 * 2 * 1.6, 0.1 * 3 * 2.6])
    trial.beta.data[0] = 0.25
    equals(trial.budget(), 0.75)


def test_adagcns_critic_raises_the_distance_with_slopes_held_near_one():
    critic = filled(adagcn.WassersteinCritic(1), 0.5)  # f(z) = 8 tanh(z / 2)
    equals(critic.distance(tensor([[2], [0], [-2]]), 2), 12 * tanh(1))
    equals(critic.penalty(tensor([[0], [2]])), (9 + (4 * (1 - tanh(1) ** 2) - 1) ** 2) / 2)
    # Far out the slope is 0, at the samples and between them.
    equals(critic.loss(tensor([[50], [90]]), 1), 10)
    assert critic.loss(tensor([[1e4], [-1e4]]), 1).item() == pytest.approx(10 - 16)


def test_grade_discriminates_on_every_layer_and_the_logits():
    discrepancy = filled(grade.SubtreeDiscrepancy(2, 1), 1)
    layers, logits = tensor([[1, log(3)], [0, 2]], grad=True), tensor([[-1], [-2]], grad=True)
    loss = discrepancy(Output(layers, None, logits, None, 1))
    loss.backward()
    equals(loss, (log(4 / 3) + log(2)) / 2)
    equals(torch.cat([layers.grad, logits.grad], 1), [[1 / 8] * 3, [-1 / 4] * 3])
    equals(discrepancy.logits.weight.grad, [[1 / 8 - 2 / 4]])


def test_egi_rewards_true_pairs_and_punishes_false_ones():
    equals(egi.jensen_shannon(tensor([3]).log(), tensor([3, 1]).log()), log(4 / 3) + log(8) / 2)


def test_mmd_of_two_points_sums_five_kernels():
    apart = sum(exp(-1 / width) for width in (0.25, 0.5, 1, 2, 4))
    equals(mmd(tensor([[1, 2]]), tensor([[4, 6]])), 10 - 2 * apart)
    equals(mmd(torch.ones(3, 2), torch.ones(2, 2)), 0)


def test_mmds_closed_form_gradient_is_autograds():
    z = torch.randn(9, 3, dtype=torch.float64, requires_grad=True)
    squares = (z.unsqueeze(0) - z.unsqueeze(1)).square().sum(2)
    k = sum((-squares / (squares.sum().item() / 72 * 2**power)).exp() for power in range(-2, 3))
    plain, ours = k[:4, :4].mean() + k[4:, 4:].mean() - 2 * k[:4, 4:].mean(), mmd(z[:4], z[4:])
    assert_close(ours, plain)
    assert_close(torch.autograd.grad(3 * ours, z), torch.autograd.grad(3 * plain, z))


def test_deal_moves_each_graph_a_fixed_distance_down_its_score():
    graph = Graph.from_edge_index(torch.zeros(2, 0, dtype=torch.long), 3)
    batch = Batch(torch.ones(3, 1), graph, None, None, Segments(torch.tensor([0, 2, 3]), 3), 2)
    moved = deal.perturbed(batch, lambda b: tensor([[3, -4, 0], [0, 0, 2]]) @ b.x)
    equals((moved.x - 1) / deal.RADIUS, [[-0.6], [0.8], [-1]])


def test_deal_learns_only_the_labels_on_which_its_two_depths_agree():
    shallow = tensor([[1, 0], [1, 0], [-1, 0], [-1, 0], [-1, 0]])
    logits = tensor([[3, 1], [3, 1], [1, 3], [1, 3], [3, 2]]).log()  # the last sits with class 1
    equals(deal.distilled_loss(shallow, logits), log(4 / 3))


def test_coco_draws_a_target_graph_to_the_class_that_wins_the_vote():
    source, labels = tensor([[2, 0], [0, 1], [0, 3], [1, 0]]), torch.tensor([0, 1, 1, -1])
    # The similarities are 2, 0, 0 for the first graph, and 0, 2, 2 for the second.
    loss = coco.cross_domain(source, labels, tensor([[5, 0], [0, 5]]), 2)
    equals(loss, (-log(e**2 / (e**2 + 2)) - log(e**2 / (2 * e**2 + 1))) / 2)
