import numpy as np
import pytest
from sklearn import metrics as reference

from tougda_fast.targets import metrics


@pytest.mark.parametrize("seed", range(5))
def test_macro_f1_is_scikit_learns_even_with_classes_on_one_side_only(seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.choice([0, 1, 4, 6], 30), rng.choice([0, 1, 2, 4], 30)
    expected = reference.f1_score(truth, predicted, average="macro")
    assert metrics.macro_f1(truth, predicted) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("levels", [1, 3, 20, 10**6])
@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_scores_of_a_ranking_are_scikit_learns_with_any_ties(name, levels):
    rng = np.random.default_rng(levels)
    scores = (rng.integers(levels, size=200) / levels).astype(np.float32)
    is_positive = rng.random(200) < 0.1 + scores / 2
    expected = getattr(reference, f"{name}_score")(is_positive, scores)
    assert getattr(metrics, name)(is_positive, scores) == pytest.approx(expected, abs=1e-12)
