import numpy as np
import pytest
import torch

from tougda_fast.tougda.committee.members import Committee, Known

LABELS = (torch.arange(4000) % 10 > 6).long() + (torch.arange(4000) % 10 > 8)
KNOWN = Known.of(LABELS, 4000)


def evidence(gap=2.0):
    """Its log-likelihood for each class is `gap` times its value."""
    return gap * torch.eye(3)[LABELS] + torch.randn(4000, 3)


def member(name, gap=2.0):
    return KNOWN.calibrated(name, evidence(gap), evidence(gap))


def test_calibration_finds_the_true_posterior_from_scores_of_any_scale():
    source, target = evidence(), evidence()
    found = KNOWN.calibrated("", 40 * source + 7, 40 * target + 7).target
    assert (found - (2 * target + KNOWN.priors.log()).softmax(1)).abs().mean() < 0.01


def test_scores_that_point_the_wrong_way_give_the_class_priors():
    np.testing.assert_allclose(member("", -1.0).target, [[0.7, 0.2, 0.1]] * 4000, atol=1e-6)


@pytest.mark.parametrize("by_agreement", [False, True])
def test_a_useless_member_gets_no_weight(by_agreement):
    weights = Committee.of([member("good"), member("useless", 0.0)], KNOWN, by_agreement).weights
    assert weights == pytest.approx({"good": 1, "useless": 0}, abs=1e-6)


def test_a_member_that_disagrees_on_the_target_loses_weight():
    first = member("first")
    members = [first._replace(name=name, target=member("").target) for name in "abc"]
    members.append(first._replace(name="astray", target=first.target[torch.randperm(4000)]))
    by_skill, by_both = (Committee.of(members, KNOWN, by).weights for by in (False, True))
    assert by_skill["astray"] == pytest.approx(0.25) and by_both["astray"] < 0.02


def test_a_revised_vote_is_the_one_that_its_weights_state():
    members = {name: member(name, 1.5) for name in "abc"}
    first, second = (Committee.of([members[n] for n in two], KNOWN, True) for two in ("ab", "bc"))
    revised = first.revised(second)
    stated = sum(weight * members[name].target for name, weight in revised.weights.items())
    assert 0 < first.separation < 1
    torch.testing.assert_close(revised.joint.target, stated)
