import torch
from torch.distributions import Normal, kl_divergence

from tougda_fast.objectives import GaussianBottleneck


def test_the_feature_term_is_the_kl_of_the_distribution_that_is_sampled():
    bottleneck = GaussianBottleneck(5, 3)
    mean = bottleneck(torch.randn(20_000, 5))
    sigma = (bottleneck.sample(mean) - mean).std(0)
    wanted = kl_divergence(Normal(mean, sigma), Normal(0, 1)).mean()
    torch.testing.assert_close(bottleneck.kl(mean), wanted, atol=0.01, rtol=0)
    assert bottleneck.eval().sample(mean) is mean
