"""Out-of-fold scores against refits without each sample."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn import kernel_ridge, linear_model

from tougda_fast.tougda.committee import graphs
from tougda_fast.tougda.committee.members import Known, Member
from tougda_fast.tougda.committee.models import Ridge, kernel_member

LABELS = torch.tensor([0] * 14 + [1] * 7 + [2] * 3)
Y = np.eye(3)[LABELS]
X = np.random.default_rng(0).normal(Y @ np.eye(3, 5) + 3).astype(np.float32)
OTHERS = ~np.eye(len(X), dtype=bool)


@pytest.mark.parametrize("penalty", [0.01, 3.0])
def test_ridge_is_scikit_learns_with_balanced_classes(penalty):
    weights = 1 / (3 * Y @ Y.sum(0))
    alpha = penalty * np.cov(X.T, aweights=weights, ddof=0).diagonal().mean()

    def refitted(rows):
        return linear_model.Ridge(alpha).fit(X[rows], Y[rows], weights[rows]).predict(X)

    ridge = Ridge.fit(torch.from_numpy(X), LABELS, 3, [penalty])
    left_out = np.array([refitted(rows)[k] for k, rows in enumerate(OTHERS)])
    np.testing.assert_allclose(ridge.scores(X), refitted(slice(None)) - 1 / 3, atol=1e-4)
    np.testing.assert_allclose(ridge.left_out, left_out - 1 / 3, atol=1e-4)


def test_ridge_takes_a_small_penalty_for_signal_and_a_large_one_for_noise():
    for x, wanted in (torch.eye(3)[LABELS], 0.001), (torch.randn(24, 15), 10.0):
        chosen, best = (Ridge.fit(x, LABELS, 3, given) for given in ([0.001, 10.0], [wanted]))
        assert torch.equal(chosen.weights, best.weights)


def test_kernel_ridge_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(Known, "calibrated", lambda _, *scores: Member(*scores))
    domains = torch.from_numpy(X), torch.randn(7, 5) + 3

    def kernel(domain, rows):
        return (-0.2 * torch.cdist(domains[domain][rows], domains[0]) ** 2).exp()

    def refitted(rows):
        model = kernel_ridge.KernelRidge(0.3, kernel="rbf", gamma=0.2)
        return model.fit(X[rows], (Y - Y.mean(0))[rows])

    member = kernel_member("", kernel, 7, Known.of(LABELS, 99))
    left_out = [refitted(rows).predict(X)[k] for k, rows in enumerate(OTHERS)]
    np.testing.assert_allclose(member.source, left_out, atol=1e-4)
    np.testing.assert_allclose(member.target, refitted(slice(None)).predict(domains[1]), atol=1e-4)


def test_the_tanimoto_kernel_is_the_intersection_over_the_union_of_two_multisets(monkeypatch):
    monkeypatch.setattr(graphs, "kernel_member", lambda name, kernel, *_: kernel)
    counts = np.random.default_rng(0).poisson(3 / np.arange(1, 41) ** 1.3, (90, 40))
    counts[:, 0] += 1
    known = Known.of(torch.arange(60) % 3 - 1, 99)
    kernel = graphs._tanimoto_member(sp.csr_array(counts.astype(np.float32)), 60, known)
    bags = [Counter(dict(enumerate(row))) for row in counts.tolist()]
    wanted = [[(a & bags[k]).total() / (a | bags[k]).total() for k in known.rows] for a in bags]
    found = torch.cat([kernel(0, torch.arange(60)), kernel(1, torch.arange(30))])
    np.testing.assert_allclose(found, wanted, atol=1e-6)
