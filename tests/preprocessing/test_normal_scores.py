import numpy as np
import pytest
import torch
from scipy.stats import norm, rankdata

from tests.samples import prepared
from tougda_fast.preprocessing.normal_scores import fit_normal_scores, normal_scores
from tougda_fast.preprocessing.preparation import Preparation, log_weights

X = np.random.default_rng(0).normal(size=(2000, 1))


def scored(x):
    """With its first half as the source, and the second as the target."""
    return normal_scores(x, *fit_normal_scores(*np.split(x, 2)))


@pytest.mark.parametrize("x", [X, 1e6 * X + 5e8, 1e-9 * X, np.exp(4 * X), X**3])
def test_whatever_the_units_and_tails_a_score_is_the_normal_quantile_of_the_rank(x):
    wanted = norm.ppf((rankdata(X, axis=0) - 0.5) / len(X)).clip(-3, 3)
    np.testing.assert_allclose(scored(x), wanted, atol=0.08)


def test_scores_never_fall_and_stay_bounded_beyond_the_fitted_range():
    x = np.exp(X).round()
    scores = normal_scores(np.linspace(-50, 1e3, 9999)[:, None], *fit_normal_scores(x, x))[:, 0]
    assert (np.diff(scores) >= 0).all() and -3 <= scores[0] < scores[-1] <= 3


def test_tied_values_share_their_middle_rank():
    x = np.tile([0.0] * 6 + [1] * 3 + [7], 20)[:, None]
    np.testing.assert_allclose(scored(x)[[0, 6, 9], 0], norm.ppf([0.3, 0.75, 0.95]), atol=1e-6)


@pytest.mark.parametrize("in_target", [np.full_like(X, 2023), X])
def test_a_column_that_is_constant_in_the_source_scores_0(in_target):
    assert not scored(np.vstack([np.full_like(X, 2022), in_target])).any()


def test_weights_become_logarithms_in_units_of_each_graphs_median():
    weights = torch.tensor([0.0, 1, 3, 3, 9, 3 * 1023])
    source, target = (prepared([[0]], [[0] * 6] * 2, unit * weights) for unit in (1, 1e20))
    log_weights(pair := Preparation(source, target, torch.zeros(1)))
    for domain in pair.source, pair.target:
        np.testing.assert_allclose(domain.edge_weight, [0, np.log2(4 / 3), 1, 1, 2, 10], rtol=1e-6)
