import pytest
import torch

from tests.graphs import random_edges
from tests.nn.comparing import results
from tests.nn.models import EveryLayer, example
from tougda_fast import Graph, InputError, nn

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def fresh_compiler():
    """Inductor's own random numbers differ from eager ones, so comparisons turn them off."""
    torch.compiler.reset()
    with torch._inductor.config.patch(fallback_random=True):
        yield


def assert_compiled_equals_eager(compiled, model, inputs, *rest):
    both = []
    for function in (compiled, model):
        torch.manual_seed(0)
        both.append(results(lambda *x, f=function: f(*x, *rest), inputs, model.parameters))
    torch.testing.assert_close(*both, rtol=1e-4, atol=1e-5)


def test_one_compiled_graph_serves_every_size_with_eager_gradients():
    model, stance = EveryLayer(), "default"
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for nodes, edges in (12, 50), (31, 77), (200, 900):
        inputs, structure = example(nodes, edges)
        for _ in range(2):  # the second call reads the cache, which the first must not have spoilt
            with torch.compiler.set_stance(stance):
                assert_compiled_equals_eager(compiled, model, inputs, *structure)
            stance = "fail_on_recompile"


def test_each_call_of_a_compiled_layer_draws_afresh():
    layer, x, edge_index = nn.GIBConv(4, 4), torch.randn(12, 4), random_edges(12, 90)
    twice = torch.compile(lambda: (layer(x, edge_index), layer(x, edge_index)), fullgraph=True)
    with torch._inductor.config.patch(fallback_random=False):
        assert len(torch.stack([*twice(), *twice()]).detach().unique(dim=0)) == 4


def test_compiled_code_builds_a_graph_once_and_sees_changes_and_mistakes(monkeypatch):
    layer, x, edge_index = nn.GCNConv(4, 4), torch.randn(12, 4), random_edges(11, 50)
    compiled = torch.compile(layer, fullgraph=True)
    with torch.no_grad():
        compiled(x, edge_index)
        with monkeypatch.context() as patch:
            patch.delattr(Graph, "from_edge_index")
            compiled(x, edge_index)
        edge_index.numpy()[0, 0] = 11
        torch.testing.assert_close(compiled(x, edge_index), layer(x, edge_index.clone()))
        with pytest.raises(InputError, match="out of range"):
            compiled(x, edge_index + 1)


@pytest.mark.parametrize("form", ["Graph", "EdgeIndex", "csr", "SparseTensor"])
@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_other_forms_of_the_edges_compile(form, cached):
    layer = nn.GCNConv(4, 4, cached=cached)
    compiled = torch.compile(layer, fullgraph=form in ("Graph", "EdgeIndex"), backend="aot_eager")
    for nodes in (12, 12) if cached else (12, 17, 23):
        edges = random_edges(nodes, 4 * nodes)
        if form == "Graph":
            edges = Graph.from_edge_index(edges, nodes)
        elif form == "EdgeIndex":
            edges = pytest.importorskip("torch_geometric").EdgeIndex(edges)
        elif form == "SparseTensor":
            sparse = pytest.importorskip("torch_sparse").SparseTensor
            edges = sparse.from_edge_index(edges, None, (nodes, nodes))
        else:
            edges = torch.rand(nodes, nodes).round().to_sparse_csr()
        assert_compiled_equals_eager(compiled, layer, [torch.randn(nodes, 4)], edges)


@pytest.mark.parametrize("inside", [False, True])
def test_the_collector_works_around_and_inside_compiled_code(inside):
    model, edge_index = nn.GIBEncoder(4, 4, 2), random_edges(12, 50)

    def objective(encoder, x):
        with nn.collect_bottleneck() as bottleneck:
            out = encoder(x, edge_index) + encoder(-x, edge_index)
        return out.sum() + 10 * bottleneck.loss

    options = {"fullgraph": True, "backend": "aot_eager"}
    step = torch.compile(objective, **options) if inside else objective
    encoder, both = model if inside else torch.compile(model, **options), []
    for function in (lambda x: step(encoder, x),) * 2 + (lambda x: objective(model, x),):
        torch.manual_seed(0)
        both.append(results(function, [torch.randn(12, 4)], model.parameters))
    torch.testing.assert_close(both[:2], [both[2]] * 2)


def test_a_pool_compiles_without_a_size():
    x, batch = torch.randn(7, 3), torch.tensor([2, 0, 0, 1, 4, 4, 2])
    compiled = torch.compile(nn.global_mean_pool, fullgraph=True, backend="aot_eager")
    both = (results(lambda x, f=f: f(x, batch), [x]) for f in (compiled, nn.global_mean_pool))
    torch.testing.assert_close(*both)
