import numpy as np
import pytest

from tests.fixtures.pairs import QUICK
from tests.samples import accuracy, rings_and_paths
from tougda_fast import TOUGDA
from tougda_fast.data.generated import generated_pair
from tougda_fast.tougda.distillation import NETWORK, _Student

PAIRS = {
    "networks": generated_pair(1000),
    "sets": (rings_and_paths(200, 0, continuous=True), rings_and_paths(200, 1, continuous=True)),
}


@pytest.mark.parametrize("kind", PAIRS)
def test_the_student_is_within_half_a_point_of_the_vote(kind, monkeypatch):
    begin, students = _Student.begin, []
    monkeypatch.setattr(_Student, "begin", lambda self: students.append(self) or begin(self))
    source, target = PAIRS[kind]
    model = TOUGDA(epochs=30).fit(source, target)
    voted = model.classes_[students[0].votes.argmax(1).cpu()]
    assert accuracy(model, target) >= (voted == target.y).mean() - 0.005 > 0.7


@pytest.mark.parametrize("meta", [True, False])
@pytest.mark.parametrize("kind", PAIRS)
def test_the_members_weights_add_up_to_1(kind, meta):
    pair = (domain.subset(np.arange(150)) for domain in PAIRS[kind])
    weights = TOUGDA(meta=meta, **QUICK).fit(*pair).members_
    assert NETWORK in weights and min(weights.values()) >= 0
    assert sum(weights.values()) == pytest.approx(1, abs=1e-5)
    assert any("self-trained" in name for name in weights) == meta


def test_two_epochs_of_sampling_are_not_far_below_the_source_only_model():
    source, target = PAIRS["networks"]
    brief = TOUGDA(epochs=2, batch_size=256, epoch_steps=1, fanout=3).fit(source, target)
    control = TOUGDA(align=False, meta=False).fit(source, target)
    assert brief.settings_.sampling == "on" and brief.score(target) > control.score(target) - 0.02
