import pytest
import torch

from tests.graphs import random_edges
from tougda_fast.nn import GIBEncoder, collect_bottleneck


@pytest.mark.parametrize("input_layer", [False, True])
def test_the_returned_kl_is_the_collected_one_and_that_of_the_keep_probabilities(input_layer):
    encoder = GIBEncoder(5, 8, 3, out_channels=4, input_layer=input_layer).eval()
    x, edges = torch.randn(12, 5), random_edges(12, 40)
    with collect_bottleneck() as bottleneck:
        out = encoder(x, edges)
    again, kl = encoder(x, edges, return_kl=True)
    alpha = encoder.keep_probability(x, edges)[:, edges[0] != edges[1]]
    by_hand = (alpha * (2 * alpha).log() + (1 - alpha) * (2 - 2 * alpha).log()).mean(1).sum()
    assert out.shape == (12, 4) and torch.equal(out, again)
    torch.testing.assert_close([kl, bottleneck.loss], [by_hand, by_hand])


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_skipping_the_zeros_after_dropout_changes_no_gradient(compiled):
    encoder, x, edges = GIBEncoder(5, 64, 3, dropout=0.5), torch.randn(30, 5), random_edges(30, 90)

    def gradients(model):
        torch.manual_seed(1)
        return torch.autograd.grad(model(x, edges).square().sum(), list(encoder.parameters()))

    skipping = gradients(
        torch.compile(encoder, fullgraph=True, backend="aot_eager") if compiled else encoder
    )
    assert [conv.after_dropout for conv in encoder.convs] == [False, True, True]
    for conv in encoder.convs:
        conv.after_dropout = False
    torch.testing.assert_close(skipping, gradients(encoder), rtol=1e-4, atol=1e-4)
