import threading

import pytest
import torch

from tests.graphs import random_edges
from tests.nn.comparing import results
from tests.oracles import dense
from tougda_fast import InputError, nn
from tougda_fast.ops import SparseFeatures

EDGES = random_edges(9, 40)
OPTIONS = [
    {},
    {"bias": False, "relu": True, "prior": 0.8},
    {"steps": 3, "teleport": 0.2, "root_weight": True},
    {"steps": 2, "norm": "mean", "edge_dim": 2},
    {"steps": 0, "root_weight": True, "pair_dim": 3},
    {"norm": "none", "edge_dim": 2, "pair_dim": 3, "teleport": 0.3},
]


def written_out(layer, x, weight, attr):
    """The layer's docstring, with mean gates, in dense matrices. Returns out, kl and alpha."""
    (senders, receivers), h = EDGES, x @ layer.weight
    logit = h[receivers] @ layer.score_weight[0] + h[senders] @ layer.score_weight[1]
    logit = logit + layer.score_bias
    if layer.attr_weight is not None:
        logit = logit + attr @ layer.attr_weight
    if layer.pair_weight is not None:
        ends = h @ layer.pair_weight
        logit = logit + (ends[receivers] * ends[senders]).sum(1) / 3**0.5
    alpha, real, prior = logit.sigmoid(), senders != receivers, layer.prior
    matrix = dense(EDGES, alpha * weight * real, (9, 9)) + torch.eye(9)
    if layer.norm == "sym":
        matrix = matrix * torch.outer(*[matrix.sum(1).rsqrt()] * 2)
    elif layer.norm == "mean":
        matrix = matrix / (1 + receivers[real].bincount(minlength=9)[:, None])
    out = h
    for _ in range(layer.steps):
        out = (1 - layer.teleport) * matrix @ out + layer.teleport * h
    out = out + (0 if layer.root is None else x @ layer.root)
    out = out + (0 if layer.bias is None else layer.bias)
    kl = alpha * (alpha / prior).log() + (1 - alpha) * ((1 - alpha) / (1 - prior)).log()
    return out.relu() if layer.relu else out, kl[real].mean(), alpha.where(real, 1)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_layer_and_its_gradients_follow_its_equation(options):
    layer = nn.GIBConv(5, 4, mode="mean", **options).double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    inputs = [torch.randn(9, 5).double(), torch.rand(40).double(), torch.randn(40, 2).double()]

    def ours(x, weight, attr):
        attr = attr if "edge_dim" in options else None
        out, kl = layer(x, EDGES, weight, attr, return_kl=True)
        return torch.cat([out.flatten(), kl[None], layer.keep_probability(x, EDGES, attr)])

    def oracle(*inputs):
        return torch.cat([y.flatten() for y in written_out(layer, *inputs)])

    torch.testing.assert_close(*(results(f, inputs, layer.parameters) for f in (ours, oracle)))


def test_sparse_features_give_what_dense_ones_do():
    layer, x = nn.GIBConv(5, 4, root_weight=True).eval(), torch.randn(9, 5).relu()
    both = [
        results(lambda x=x: layer(x, EDGES), [], layer.parameters) for x in (x, SparseFeatures(x))
    ]
    torch.testing.assert_close(*both)


def test_training_draws_afresh_and_evaluation_takes_the_mean_without_dropout():
    layer, x = nn.GIBConv(5, 4), torch.randn(9, 5)
    assert not torch.equal(layer(x, EDGES), layer(x, EDGES))
    layer.mode = "mean"
    mean = layer(x, EDGES)
    layer.mode, layer.dropout = "hard", 0.5
    assert 8 < (layer(x, EDGES) == 0).sum() < 28
    assert torch.equal(layer.eval()(x, EDGES), mean)


def test_without_gates_it_is_a_gcn_layer_with_no_idle_parameter():
    layer, gcn = nn.GIBConv(5, 4, gated=False, edge_dim=2, pair_dim=3), nn.GCNConv(5, 4)
    gcn.load_state_dict({"lin.weight": layer.weight.T, "bias": layer.bias})
    x = torch.randn(9, 5)
    out, kl = layer(x, EDGES, edge_attr=torch.ones(40, 2), return_kl=True)
    torch.testing.assert_close(out, gcn(x, EDGES))
    assert kl == 0 and (layer.keep_probability(x, EDGES) == 1).all()
    assert [name for name, _ in layer.named_parameters()] == ["weight", "bias"]


def test_gates_start_at_the_prior():
    alpha = nn.GIBConv(5, 4, prior=0.8).keep_probability(
        torch.zeros(2, 5), torch.tensor([[0], [1]])
    )
    torch.testing.assert_close(alpha, torch.tensor([0.8]))


def test_a_block_collects_each_call_inside_it_and_leaves_nothing_on_the_layer():
    layer, (source, target) = nn.GIBConv(5, 4), torch.randn(2, 9, 5)
    kl = [layer(x, EDGES, return_kl=True)[1] for x in (source, target)]
    before = dict(vars(layer))
    with nn.collect_bottleneck() as outer:
        assert outer.loss == 0
        layer(source, EDGES)
        with nn.collect_bottleneck() as inner:
            layer(target, EDGES)
        layer(target, EDGES, return_kl=True)
    layer(source, EDGES)
    torch.testing.assert_close([outer.loss, inner.loss], [kl[0] + kl[1], kl[1]])
    assert torch.autograd.grad(outer.loss, layer.score_weight)[0].any()
    assert vars(layer) == before


def test_a_block_ignores_other_threads_and_closes_on_an_error():
    layer, x = nn.GIBConv(5, 4), torch.randn(9, 5)
    with pytest.raises(InputError), nn.collect_bottleneck() as bottleneck:
        thread = threading.Thread(target=layer, args=(x, EDGES))
        thread.start(), thread.join()
        layer(x[:2], EDGES)
    layer(x, EDGES)
    assert not bottleneck.terms


@pytest.mark.parametrize(
    ("options", "call", "message"),
    [
        ({"mode": "soft"}, None, "mode must be"),
        ({"prior": 1}, None, "prior must be"),
        ({"steps": 1.5}, None, "steps must be"),
        ({"dropout": 2}, None, "dropout must be"),
        ({"pair_dim": -1}, None, "not negative"),
        ({}, {"x": torch.ones(9, 3)}, r"x must have shape \[nodes, 5\]"),
        ({}, {"edge_attr": torch.ones(40, 2)}, "build it with edge_dim"),
        ({"edge_dim": 2}, {}, r"edge_attr must have shape \[40, 2\], not None"),
    ],
)
def test_mistakes_are_named(options, call, message):
    with pytest.raises(InputError, match=message):
        nn.GIBConv(5, 4, **options)(**{"x": torch.ones(9, 5), "edge_index": EDGES, **call})
