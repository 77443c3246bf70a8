import numpy as np

from tests.fixtures.pairs import read_pair
from tougda_fast import TOUGDA, Domain
from tougda_fast.study.source_only import SourceOnly


def test_a_fifth_of_each_class_is_hidden_and_a_rare_class_keeps_its_labels():
    y = np.repeat([0, 1, 2, -1], [50, 10, 1, 9])
    visible = SourceOnly(TOUGDA(), Domain(np.array([[0], [1]]), y=y)).visible
    assert np.bincount(visible.y[visible.labelled]).tolist() == [40, 8, 1]


def test_the_source_is_scored_with_its_own_statistics_not_the_targets():
    random, y = np.random.default_rng(0), np.arange(100) % 2
    x = np.column_stack([y + random.normal(0, 0.1, 100), random.normal(size=100)])
    source, target = (Domain(np.array([[0], [1]]), x + shift, y) for shift in (0, 4))
    plain = SourceOnly(TOUGDA(epochs=60, noise=0.0), source)
    # With its stages off, `auto` gives both domains the same statistics, and nothing could show.
    plain.model.set_params(align=True, meta=True).fit(plain.visible, target)
    assert plain.figures(target, np.eye(2)[y])["held_out_source_accuracy"] > 0.9
    assert plain.model.score(source) < 0.7


def test_agreement_is_the_share_of_equal_predictions_of_a_model_that_does_not_adapt(tmp_path):
    source, target = read_pair("table", tmp_path)
    plain = SourceOnly(TOUGDA(epochs=2, distil_epochs=2), source)
    other = plain.model.fit(plain.visible, target).predict_proba(target)
    other[:9] *= -1
    assert plain.figures(target, other)["source_only_agreement"] == 36 / 45
    losses = {name for epoch in plain.model.history_ for name in epoch["losses"]}
    assert losses == {"source", "target votes", "source votes"}
    assert not any(word in str(plain.model.members_) for word in ("self-trained", "prior"))
