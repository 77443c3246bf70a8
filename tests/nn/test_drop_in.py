"""The drop-in layers against PyG's, with PyG's weights."""

import inspect

import pytest
import torch

from tests.graphs import GRAPHS, random_edges
from tests.nn.comparing import assert_layers_agree
from tougda_fast import Graph, InputError, nn
from tougda_fast.data import load_domain

pyg = pytest.importorskip("torch_geometric")

WIDTH = 4
CASES = [
    ("GCNConv", (WIDTH, 3), {}),
    ("GCNConv", (WIDTH, 9), {"improved": True}),
    ("GCNConv", (WIDTH, 3), {"add_self_loops": False, "bias": False}),
    ("GCNConv", (WIDTH, 3), {"normalize": False}),
    ("GCNConv", (WIDTH, 3), {"normalize": False, "aggr": "mean"}),
    ("GCNConv", (WIDTH, 3), {"flow": "target_to_source", "cached": True}),
    ("SGConv", (WIDTH, 3), {"K": 3}),
    ("SGConv", (WIDTH, 9), {"K": 2, "add_self_loops": False, "bias": False}),
    ("SGConv", (WIDTH, 3), {"K": 2, "cached": True}),
    ("SGConv", (WIDTH, 3), {"K": 0}),
    ("APPNP", (4, 0.2), {}),
    ("APPNP", (2, 0.2), {"normalize": False}),
    ("APPNP", (1, 0.0), {"add_self_loops": False, "decomposed_layers": 2}),
    ("GCN2Conv", (WIDTH, 0.1), {}),
    ("GCN2Conv", (WIDTH, 0.1, 0.5, 2), {"normalize": False}),
    ("GCN2Conv", (WIDTH, 0.1, 0.5, 2), {"shared_weights": False}),
    ("SAGEConv", (WIDTH, 3), {}),
    ("SAGEConv", (WIDTH, 9), {"aggr": "sum", "normalize": True}),
    ("SAGEConv", (WIDTH, 3), {"project": True, "root_weight": False, "bias": False}),
    ("SAGEConv", (WIDTH, 3), {"aggr": pyg.nn.SumAggregation(), "flow": "target_to_source"}),
    ("GINConv", (), {"eps": 0.3}),
    ("GINConv", (), {"eps": 0.3, "train_eps": True, "aggr": "mean"}),
]
PLAIN = list({case[0]: case for case in reversed(CASES)}.values())
UNWEIGHTED = ("SAGEConv", "GINConv")


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda c: f"{c[0]} {c[1]} {list(c[2])}")


def both(name, arguments, options):
    """Our layer and PyG's, in float64, with the same weights."""

    def build(library):
        mlp = (torch.nn.Linear(WIDTH, 3),) if name == "GINConv" else ()
        return getattr(library, name)(*mlp, *arguments, **options).double()

    ours, theirs = build(nn), build(pyg.nn)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def apply(layer, x, *rest):
    return layer(x, x.sin(), *rest) if type(layer).__name__ == "GCN2Conv" else layer(x, *rest)


def features(*shape):
    return torch.randn(*shape, WIDTH, dtype=torch.float64)


def without_loops(edge_index):
    return edge_index[:, edge_index[0] != edge_index[1]]


def at_most_one_loop_each(edge_index):
    """Of several loops PyG keeps the last one's weight, but hands its gradient to all of them."""
    loops = edge_index[:, edge_index[0] == edge_index[1]].unique(dim=1)
    return torch.cat([loops, without_loops(edge_index)], dim=1)


@each(CASES)
@pytest.mark.parametrize("name", [name for name in GRAPHS if name not in ("no nodes", "hubs")])
def test_outputs_and_gradients_equal_pygs(case, name):
    edge_index, nodes = GRAPHS[name]
    x = features(nodes)
    assert_layers_agree(*both(*case), lambda layer, x: apply(layer, x, edge_index), [x])
    if case[0] in UNWEIGHTED:
        return
    weight = torch.rand(edge_index.shape[1], dtype=torch.float64) + 0.1
    assert_layers_agree(*both(*case), lambda layer, x: apply(layer, x, edge_index, weight), [x])
    edge_index = at_most_one_loop_each(edge_index)
    inputs = [x, weight[: edge_index.shape[1]]]
    assert_layers_agree(*both(*case), lambda layer, x, w: apply(layer, x, edge_index, w), inputs)


@each(PLAIN)
@pytest.mark.realdata
@pytest.mark.parametrize("name", ["ACMv9", "Twitch-ENGB"])
def test_real_graphs_give_pygs_results(case, name):
    domain = load_domain(name)
    inputs = [features(domain.num_nodes)]
    assert_layers_agree(*both(*case), lambda layer, x: apply(layer, x, domain.edge_index), inputs)


@each(CASES)
def test_constant_features_give_pygs_gradients(case):
    x, edge_index = features(9), random_edges(9, 30)
    scale = [torch.ones((), dtype=torch.float64)]
    assert_layers_agree(*both(*case), lambda layer, s: s * apply(layer, x, edge_index), scale)


def in_form(form, edge_index, weight, shape):
    if form == "EdgeIndex":
        return pyg.EdgeIndex(edge_index.contiguous(), sparse_size=shape)
    if form == "int32":
        return edge_index.int()
    if form.startswith("SparseTensor"):
        return pytest.importorskip("torch_sparse").SparseTensor.from_edge_index(
            edge_index.flip(0), weight if form.endswith("values") else None, shape[::-1]
        )
    coo = torch.sparse_coo_tensor(edge_index.flip(0), weight, shape[::-1], check_invariants=True)
    return coo.coalesce().to_sparse(layout=getattr(torch, f"sparse_{form}"))


FORMS = ["EdgeIndex", "int32", "coo", "csr", "SparseTensor", "SparseTensor with values"]


@each([*PLAIN, CASES[1], CASES[3]])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore:Converting sparse", "ignore:Sparse")
def test_each_form_of_the_edges_gives_what_pyg_makes_of_it(case, form):
    edge_index = without_loops(random_edges(9, 40)).unique(dim=1)
    edges = in_form(form, edge_index, torch.rand(edge_index.shape[1]).double(), (9, 9))
    assert_layers_agree(*both(*case), lambda layer, x: apply(layer, x, edges), [features(9)])


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "SparseTensor with values"])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_matrix_counts_as_its_edge_index_and_weights(form):
    edge_index = random_edges(9, 40).unique(dim=1)
    ours, theirs = both(*CASES[0])

    def call(layer, x, weight):
        if layer is theirs:
            return layer(x, edge_index, weight)
        return layer(x, in_form(form, edge_index, weight, (9, 9)))

    assert_layers_agree(ours, theirs, call, [features(9), torch.rand(edge_index.shape[1]).double()])


@each(PLAIN)
def test_a_graph_gives_what_its_edge_index_does(case):
    edge_index = random_edges(9, 40)
    ours, theirs = both(*case)
    edges = {ours: Graph.from_edge_index(edge_index, 9), theirs: edge_index}
    assert_layers_agree(ours, theirs, lambda layer, x: apply(layer, x, edges[layer]), [features(9)])


@each([("SAGEConv", ((WIDTH, WIDTH), 3), {}), ("SAGEConv", (WIDTH, 3), {"aggr": "add"}), CASES[-1]])
@pytest.mark.parametrize("shape", [(5, 8), (8, 5)])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_bipartite_graphs_give_pygs_results(case, shape):
    edge_index = torch.stack([torch.randint(count - 1, (30,)) for count in shape]).unique(dim=1)
    ones, inputs = torch.ones(edge_index.shape[1]).double(), [features(count) for count in shape]
    for call in (
        lambda layer, *x: layer(x, edge_index),
        lambda layer, *x: layer((x[0], None), edge_index, shape),
        lambda layer, *x: layer((x[0], None), in_form("EdgeIndex", edge_index, None, shape)),
        lambda layer, *x: layer((x[0], None), in_form("csr", edge_index, ones, shape)),
    ):
        assert_layers_agree(*both(*case), call, inputs)


@each([case for case in PLAIN if case[0] != "GCN2Conv"])  # PyG's takes matrices only
@pytest.mark.parametrize(("shape", "node_dim"), [((2, 9), -2), ((9, 2), 0)])
def test_features_may_have_more_dimensions(case, shape, node_dim):
    layers, edge_index = both(*case[:2], {**case[2], "node_dim": node_dim}), random_edges(9, 40)
    if node_dim == 0 and case[0] not in UNWEIGHTED:  # PyG's weights do not broadcast there
        layers[1].node_dim = -2

    def call(layer, x):
        swap = layer.node_dim != node_dim
        return (
            layer(x.transpose(0, 1), edge_index).transpose(0, 1) if swap else layer(x, edge_index)
        )

    assert_layers_agree(*layers, call, [features(*shape)])


@pytest.mark.parametrize("name", ["GCNConv", "SGConv", "SAGEConv"])
def test_the_input_width_can_wait_for_the_first_input_or_for_weights(name):
    x, edge_index = features(9), random_edges(9, 40)
    assert getattr(nn, name)(-1, 3).double()(x, edge_index).shape == (9, 3)
    lazy, (_, theirs) = getattr(nn, name)(-1, 3).double(), both(name, (WIDTH, 3), {})
    lazy.load_state_dict(theirs.state_dict())
    assert_layers_agree(lazy, theirs, lambda layer, x: layer(x, edge_index), [x])


@each([(*case[:2], {"cached": True}) for case in PLAIN if case[0] not in UNWEIGHTED])
def test_cached_keeps_the_first_graph_until_a_reset(case):
    ours, theirs = both(*case)
    x, weight = features(9), torch.rand(40).double()
    for seed in range(3):
        if seed == 2:
            ours.reset_parameters(), theirs.reset_parameters()
            ours.load_state_dict(theirs.state_dict())
        edges = random_edges(9, 40, seed), weight
        assert_layers_agree(ours, theirs, lambda layer, x, e=edges: apply(layer, x, *e), [x])


def test_appnp_drops_edges_as_pyg_does():
    x, edge_index = features(9), random_edges(9, 40)
    copies = torch.cat([edge_index + 9 * k for k in range(3000)], dim=1)
    layers = both("APPNP", (2, 0.2), {"dropout": 0.3})
    ours, theirs = (layer(x.repeat(3000, 1), copies).view(3000, 9, -1) for layer in layers)
    torch.testing.assert_close(
        torch.std_mean(ours, 0), torch.std_mean(theirs, 0), rtol=0.1, atol=0.05
    )
    evaluating = [layer.eval() for layer in layers]
    assert_layers_agree(*evaluating, lambda layer, x: layer(x, edge_index), [x])


@pytest.mark.parametrize("name", ["GCNConv", "SGConv", "SAGEConv", "GCN2Conv"])
@pytest.mark.parametrize("first", [90, -1])
def test_weights_start_from_pygs_distribution(name, first):
    arguments = (90, 0.1) if name == "GCN2Conv" else (first, 400)
    spreads = []
    for library in (nn, pyg.nn):
        layer = getattr(library, name)(*arguments)
        apply(layer, torch.ones(2, 90), random_edges(2, 2))
        spreads.append({key: value.std() for key, value in layer.state_dict().items()})
    torch.testing.assert_close(*spreads, rtol=0.1, atol=0)


@pytest.mark.parametrize("name", [case[0] for case in PLAIN])
@pytest.mark.parametrize("method", ["__init__", "forward"])
def test_arguments_have_pygs_names_order_and_defaults(name, method):
    ours, theirs = (
        inspect.signature(getattr(getattr(library, name), method)).parameters.values()
        for library in (nn, pyg.nn)
    )
    assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in theirs]


X, EDGES = torch.ones(3, 4), torch.tensor([[0, 1], [1, 2]])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.SAGEConv(4, 4, aggr="max"), "aggr must be add, sum or mean"),
        (lambda: nn.SAGEConv(4, 4, aggr=["sum", "mean"]), "aggr must be"),
        (lambda: nn.GINConv(abs, aggr_kwargs={"learn": True}), "no aggr_kwargs"),
        (lambda: nn.SAGEConv(-1, 4, project=True), "needs in_channels"),
        (lambda: nn.GCNConv(4, 4, aggr="mean"), "needs normalize=False"),
        (lambda: nn.GCNConv(4, 4, add_self_loops=True, normalize=False), "needs normalize=True"),
        (lambda: nn.GCNConv(4, 4, flow="sideways"), "flow must be"),
        (lambda: nn.GCN2Conv(4, 0.1, theta=0.5), "pass both"),
        (lambda: nn.GCNConv(4, 4)((X, X), EDGES), "needs x as a tensor"),
        (lambda: nn.GCNConv(4, 4)(X[0], EDGES), "x must have shape"),
        (lambda: nn.GCNConv(4, 4)(X[:2], EDGES), "receiver 2, which is out of range"),
        (lambda: nn.GCNConv(4, 4)(X, EDGES.float()), "must hold integers"),
        (lambda: nn.GCNConv(4, 4)(X, EDGES.tolist()), "must be a tensor, a sparse matrix or"),
        (lambda: nn.GCNConv(4, 4)(X, EDGES, torch.ones(3)), "edge_weight must have shape"),
        (lambda: nn.GCNConv(4, 4)(X, Graph.from_edge_index(EDGES, 5)), "has 5 senders"),
        (lambda: nn.GCNConv(4, 4)(X, torch.eye(3).to_sparse(), X[0]), "its own weights"),
        (lambda: nn.GCNConv(4, 4)(X, torch.ones(3, 3, 2).to_sparse(2)), "must be a matrix"),
        (lambda: nn.SAGEConv(4, 4)(X, EDGES, (3, 5)), r"size is \(3, 5\)"),
        (
            lambda: nn.SAGEConv(4, 4, flow="target_to_source")(X, torch.eye(3).to_sparse()),
            "needs an edge_index",
        ),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
