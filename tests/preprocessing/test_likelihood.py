import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from tougda_fast.preprocessing.likelihood import fit_log_linear


def test_with_labels_it_is_logistic_regression():
    x = torch.randn(3, 4000) * torch.tensor([[1.0], [50], [0.01]])
    y = torch.bernoulli((torch.tensor([1.5, -0.02, 0]) @ x - 1).sigmoid()).long()
    terms = torch.stack([torch.zeros_like(x), x], dim=1)
    model = fit_log_linear(terms, torch.eye(2)[:, y], torch.tensor([0.5, 0.5]))
    standard = (x.T / x.std(1)).double()
    oracle = LogisticRegression(C=1e6, tol=1e-8).fit(standard, y).predict_proba(standard)
    np.testing.assert_allclose(model.logits(terms).softmax(0).T, oracle, atol=0.005)


def test_with_likelihood_ratios_it_finds_the_class_priors_that_em_finds():
    truth = torch.tensor([0.7, 0.2, 0.1])
    x = 2 * torch.eye(3)[:, truth.multinomial(5000, replacement=True)] + torch.randn(3, 5000)
    evidence, em = (2 * x).softmax(0), torch.full((3,), 1 / 3)
    found = fit_log_linear(torch.zeros(1, 3, 5000), evidence, em).bias.softmax(0)
    for _ in range(100):
        joint = em[:, None] * evidence
        em = (joint / joint.sum(0)).mean(1)
    np.testing.assert_allclose(found, em, atol=0.002)
    np.testing.assert_allclose(found, truth, atol=0.02)
