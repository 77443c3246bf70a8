"""The layers inside the rest of PyTorch."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

from tests.nn.comparing import assert_layers_agree, results
from tests.nn.models import EveryLayer, example
from tougda_fast import nn

INPUTS, STRUCTURE = example()


def run(model, *inputs):
    return model(*inputs, *STRUCTURE)


def assert_changes_nothing(variant, model=None, **tolerance):
    """`variant(model, x, weight)` gives the output and gradients of `run`."""
    model = model or EveryLayer()
    twin = copy.deepcopy(model)

    def call(which, *inputs):
        return (variant if which is twin else run)(which, *inputs)

    assert_layers_agree(model, twin, call, INPUTS, **tolerance)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_stays_close_to_float32(dtype):
    def cast(model, *inputs):
        with torch.autocast("cpu", dtype):
            out = run(model, *inputs)
        assert out.dtype == dtype
        return out.float()

    assert_changes_nothing(cast, EveryLayer("mean"), rtol=0.05, atol=8 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_repeats_the_draws(reentrant):
    model, grads = EveryLayer(), []
    for forward in (run, lambda *inputs: checkpoint(run, *inputs, use_reentrant=reentrant)):
        torch.manual_seed(0)
        model.zero_grad()
        forward(model, *(x.clone().requires_grad_() for x in INPUTS)).sum().backward()
        grads.append([p.grad for p in model.parameters()])
    torch.testing.assert_close(*grads)


@pytest.mark.parametrize("cached", [False, True])
def test_a_model_trains_after_inference_on_the_same_edges(cached):
    model, (inputs, structure) = EveryLayer().eval(), example()
    model.gcn.cached = model.sg.cached = model.appnp.cached = cached
    with torch.inference_mode():
        inferred = model(*inputs, *structure)
        torch.testing.assert_close(model(*inputs, *(x.clone() for x in structure)), inferred)
    out, *_ = results(lambda x: model(x, inputs[1], *structure), inputs[:1], model.parameters)
    torch.testing.assert_close(out, inferred)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_used_model_can_be_copied(duplicate):
    model = EveryLayer()
    model.appnp.cached = True
    run(model, *INPUTS).sum().backward()
    assert_layers_agree(model, duplicate(model), run, INPUTS)


def test_layers_run_in_pygs_sequential():
    pyg = pytest.importorskip("torch_geometric")
    first, second, (edge_index, batch) = nn.GCNConv(4, 4), nn.GIBConv(4, 2).eval(), STRUCTURE
    steps = [(layer, "x, edge_index -> x") for layer in (first, second)]
    model = pyg.nn.Sequential(
        "x, edge_index, batch", [*steps, (nn.global_add_pool, "x, batch -> x")]
    )
    wanted = nn.global_add_pool(second(first(INPUTS[0], edge_index), edge_index), batch)
    assert torch.equal(model(INPUTS[0], edge_index, batch), wanted)


def test_strided_inputs_change_nothing():
    def strided(x):
        return torch.stack([x, x], dim=-1)[..., 0]

    assert_changes_nothing(lambda model, *inputs: model(*map(strided, inputs + STRUCTURE)))


def test_expanded_inputs_and_gradients_change_nothing():
    layer, row, got = nn.APPNP(2, 0.2), torch.randn(4, requires_grad=True), []
    for prepare in (lambda x: x, torch.Tensor.contiguous):
        out = layer(prepare(row.expand(12, 4)), STRUCTURE[0], prepare(torch.ones(1).expand(50)))
        got.append((out, *torch.autograd.grad(out, row, prepare(row.detach().expand(12, 4)))))
    torch.testing.assert_close(*got)


def test_a_gradient_that_torch_keeps_no_memory_for_counts_as_zero():
    x = INPUTS[0].clone().requires_grad_()
    (grad,) = torch.autograd.grad(nn.APPNP(1, 0.0)(x, STRUCTURE[0]).sgn().sum(), x)
    assert not grad.any()


def test_a_trace_records_the_kernels():
    layer, (other, (edge_index, _)) = nn.APPNP(2, 0.2), example()
    traced = make_fx(lambda x, edges: layer(x, edges))(other[0] + 1, edge_index.flip(0))
    torch.testing.assert_close(traced(other[0], edge_index), layer(other[0], edge_index))


def test_threads_share_a_model_and_its_edges():
    model, cases = EveryLayer().eval(), [example(200 + k, 9000) for k in range(6)]

    def work(case):
        return results(lambda *x: model(*x, *case[1]), case[0], model.parameters)

    with ThreadPoolExecutor(2) as pool:
        got = list(pool.map(work, [case for case in cases for _ in range(2)]))
    torch.testing.assert_close(got, [work(copy.deepcopy(case)) for case in cases for _ in range(2)])


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:This process", "ignore:This DataLoader")
def test_forked_loader_workers_can_propagate_after_the_parent_used_threads():
    layer, ((x, _), (edge_index, _)) = nn.APPNP(2, 0.2), example(3000, 40_000)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        wanted = layer(x, edge_index)
        loader = torch.utils.data.DataLoader(
            [edge_index, edge_index.clone()], batch_size=None, num_workers=2, timeout=60,
            collate_fn=lambda edges: layer(x, edges), multiprocessing_context="fork",
        )  # fmt: skip
        torch.testing.assert_close(list(loader), [wanted, wanted])
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("name", ["gcn", "sage", "sg", "appnp", "gin", "gib", "readout"])
def test_a_second_derivative_raises(name):
    x = INPUTS[0].clone().requires_grad_()
    out = getattr(EveryLayer(), name)(x, STRUCTURE[name == "readout"])
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(out.square().sum(), x, create_graph=True)


def test_importing_the_layers_loads_nothing_heavy():
    code = """
import sys, torch
before = set(sys.modules)
import tougda_fast.nn
print(*(name for name in set(sys.modules) - before))"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = ("tougda_fast", "tougda_kernels", *sys.stdlib_module_names)
    assert [name for name in loaded if name.partition(".")[0] not in ours] == []
    assert "tougda_fast.data" not in loaded
