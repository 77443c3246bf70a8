"""Whole layers beside PyG's, forward and backward, with a gradient for the input too."""

import functools
import itertools
import time

import pytest
import torch
from torch.nn import functional

from bench import graphs, peers
from bench.report import OURS, Group
from bench.steps import assert_same, leaf, noise, training_step
from tougda_fast import nn

pyg = pytest.importorskip("torch_geometric")

GATED = Group("Gated layer", floor=8, goal=15)
DROP_IN = Group("Drop-in layers", floor=2, goal=3, each=1)
SIZES = Group("Drop-in layers by size, a fixed graph", each=1)
FRESH = Group("Drop-in layers by size, a new edge_index each call", each=1)

# name: (library, width, options for a fixed graph) -> layer
LAYERS = {
    "GCNConv": lambda library, width, **fixed: library.GCNConv(width, width, **fixed),
    "SAGEConv": lambda library, width, **_: library.SAGEConv(width, width),
    "SGConv": lambda library, width, **_: library.SGConv(width, width, K=2),  # cached: no product
    "APPNP": lambda library, width, **fixed: library.APPNP(2, 0.1, **fixed),
    "GINConv": lambda library, width, **_: library.GINConv(torch.nn.Linear(width, width)),
    "GCN2Conv": lambda library, width, **fixed: library.GCN2Conv(width, 0.1, 0.5, 1, **fixed),
}
CACHING = "GCNConv", "APPNP", "GCN2Conv"  # their first call does more than later ones
FORMS = ["edge_index", "torch CSR", "SparseTensor"]
NODES_AND_WIDTHS = [
    (100, 16),
    (100, 512),
    (10_000, 16),
    pytest.param(10_000, 512, marks=pytest.mark.large),
    pytest.param(1_000_000, 16, marks=pytest.mark.large),
]


class GatedMessagePassing(pyg.nn.MessagePassing):
    """`GIBConv` as one would write it in PyG, on the weights of one of ours."""

    def __init__(self, ours, **options):
        super().__init__()
        self.ours, self.options = ours, options

    def forward(self, x, edge_index):
        layer, h = self.ours, x @ self.ours.weight
        score_dst, score_src = functional.linear(h, layer.score_weight).unbind(1)
        scores = score_dst + layer.score_bias, score_src
        values, loops, kl = peers.gates(*edge_index, *scores, **self.options)
        out = self.propagate(edge_index, x=h, values=values).addcmul(loops.unsqueeze(1), h)
        return functional.dropout((out + layer.bias).relu(), layer.dropout), kl

    def message(self, x_j, values):
        return values.unsqueeze(1) * x_j


def gated(side, edge_index, nodes, width, dropout=0.5, **options):
    torch.manual_seed(0)
    layer, x = nn.GIBConv(width, width, relu=True, dropout=dropout), leaf(nodes, width)
    leaves = [x, *layer.parameters()]
    if side == OURS:
        return training_step(lambda: layer(x, edge_index, return_kl=True), leaves)
    peer = GatedMessagePassing(layer, **options)
    return training_step(lambda: peer(x, edge_index), leaves)


def in_form(form, edge_index, nodes):
    """The graphs are undirected and sorted, so an edge_index is its own sorted transpose."""
    if form == "edge_index":
        return edge_index
    if form == "torch CSR":
        indptr = torch._convert_indices_from_coo_to_csr(edge_index[0], nodes)
        ones = torch.ones(edge_index.shape[1])
        return torch.sparse_csr_tensor(
            indptr, edge_index[1], ones, (nodes, nodes), check_invariants=False
        )
    return pyg.typing.SparseTensor(
        row=edge_index[0], col=edge_index[1], sparse_sizes=(nodes, nodes), is_sorted=True
    )


@functools.lru_cache(maxsize=len(FORMS))
def fixed_form(form, edge_index, nodes):
    """Made once for all the cases on a graph, with its caches full."""
    made = in_form(form, edge_index, nodes)
    return made.fill_cache_() if form == "SparseTensor" else made


def drop_in(library, name, form, edge_index, nodes, width, fresh=False):
    """Ours is never `cached`. With `fresh`, each call copies the edges and then converts them."""
    fixed = {"cached": True} if library is not nn and not fresh else {}
    layer, x = LAYERS[name](library, width, **fixed), leaf(nodes, width)
    parameters = [parameter for _, parameter in sorted(layer.named_parameters())]
    for seed, parameter in enumerate(parameters):
        parameter.data = noise(*parameter.shape, seed=seed) / width**0.5
    inputs = (x, x) if name == "GCN2Conv" else (x,)
    edges = (
        (in_form(form, edge_index.clone(), nodes) for _ in itertools.count())
        if fresh
        else itertools.repeat(fixed_form(form, edge_index, nodes))
    )
    return training_step(lambda: layer(*inputs, next(edges)), [x, *parameters])


def usable_forms(edge_index, width, fresh):
    """On a large fixed graph the edge list is many times slower than a matrix, and is not tried."""
    forms = FORMS if pyg.typing.WITH_TORCH_SPARSE else FORMS[:2]
    return forms[edge_index.shape[1] * width > (graphs.MAX_MESSAGES if fresh else 2**24) :]


def best_time(step, warm_up):
    """The shortest of the calls that fit in 30 ms, and of two at least if they fit in 0.3 s."""
    if warm_up:
        step()
    times = []
    while sum(times) < (0.3 if len(times) < 2 else 0.03):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def race_drop_in(race, group, case, side, name, edge_index, nodes, width, fresh=False):
    arguments, rounds = (edge_index, nodes, width, fresh), None
    if side == OURS:
        step = drop_in(nn, name, "edge_index", *arguments)
    else:
        steps = [
            drop_in(pyg.nn, name, f, *arguments) for f in usable_forms(edge_index, width, fresh)
        ]
        warm_up = not fresh and name in CACHING
        times = [best_time(step, warm_up) for step in steps]
        step, rounds = steps[times.index(min(times))], 3 if min(times) > 0.1 else None
    race(group, f"{name}, {case}, {width}", side, step, rounds)


def test_the_gated_peer_computes_what_we_do():
    edge_index, nodes = graphs.power_law(100)
    small = edge_index.flip(0), nodes, 16  # by receiver, the order in which gates are drawn
    assert_same(*(gated(side, *small, 0.0, uniform=peers.our_draws)() for side in ("PyG", OURS)))


@pytest.mark.parametrize("name", LAYERS)
def test_pyg_computes_what_we_do_in_each_form(name):
    small = *graphs.power_law(100), 16
    for form, fresh in itertools.product(usable_forms(small[0], 16, True), [False, True]):
        ours = drop_in(nn, name, "edge_index", *small, fresh)()
        assert_same(drop_in(pyg.nn, name, form, *small, fresh)(), ours)


@pytest.mark.parametrize("side", [OURS, "PyG"])
def test_gated_layer(race, graph, width, side):
    edge_index, nodes = graphs.load(graph)
    if side != OURS:
        graphs.check_room_for_messages(edge_index, width)
    race(GATED, f"{graph}, {width}", side, gated(side, edge_index, nodes, width))


@pytest.mark.parametrize("side", [OURS, "PyG"])
@pytest.mark.parametrize("name", LAYERS)
def test_drop_in(race, graph, width, name, side):
    race_drop_in(race, DROP_IN, graph, side, name, *graphs.load(graph), width)


@pytest.mark.parametrize("side", [OURS, "PyG"])
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(("nodes", "width"), NODES_AND_WIDTHS)
@pytest.mark.parametrize("fresh", [False, True], ids=["fixed", "fresh"])
def test_sizes(race, fresh, nodes, width, name, side):
    graph = graphs.power_law(nodes, degree=4)
    race_drop_in(race, FRESH if fresh else SIZES, nodes, side, name, *graph, width, fresh)
