import pytest
import torch
from torch.nn.functional import linear

from tests.oracles import assert_matches
from tougda_fast import InputError
from tougda_fast.ops import LinearScores, backend_name, narrow


@pytest.mark.parametrize("shape", [(5, 20, 3), (4103, 20, 3), (601, 131, 12), (9001, 9, 2)])
def test_narrow_linear_is_linear(backend, shape):
    rows, width, outputs = shape
    inputs = [torch.randn(rows, width), torch.randn(outputs, width), torch.randn(outputs)]
    assert_matches(narrow.narrow_linear, linear, inputs)


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize(
    "shape", [(0, 8, 17), (1, 1, 17), (7, 3, 64), (97, 100, 100), (4201, 33, 49), (203, 130, 257)]
)
def test_the_kernel_takes_many_outputs(backend, shape, biased):
    rows, width, outputs = shape
    inputs = [torch.randn(rows, width), torch.randn(outputs, width), torch.randn(outputs * biased)]
    assert_matches(
        lambda x, weight, bias: narrow.NarrowProduct.apply(x, weight, bias, False),
        lambda x, weight, bias: x @ weight.T + (bias if biased else bias.sum()),
        inputs,
    )


@pytest.mark.parametrize("outputs", [4, 40])
def test_a_constant_input_gets_no_gradient(backend, outputs, monkeypatch):
    monkeypatch.setattr(narrow, "on_amd", lambda: True)
    x = torch.randn(2100, 32)
    weight = torch.randn(32, outputs, requires_grad=True)
    assert "NarrowProduct" in type(narrow.narrow_product(x, weight).grad_fn).__name__
    assert_matches(lambda w: narrow.narrow_product(x, w), lambda w: x.to(w.dtype) @ w, [weight])


def test_many_outputs_give_the_same_bits_on_any_number_of_threads():
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((9000, 40), (70, 40), (70,))]
    grad, before, found = torch.randn(9000, 70), torch.get_num_threads(), []
    if backend_name() != "cpu":
        pytest.skip("the CPU kernels are not built")
    for threads in (1, 3):
        torch.set_num_threads(threads)
        out = narrow.NarrowProduct.apply(*inputs, False)
        found.append([out, *torch.autograd.grad(out, inputs, grad)])
    torch.set_num_threads(before)
    assert all(map(torch.equal, *found))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [(0, 8), (1, 1), (7, 7), (37, 16), (50, 221)])
def test_linear_scores_have_one_bias(backend, shape, dtype):
    inputs = [torch.randn(shape), torch.randn(2, shape[1]), torch.randn(1)]
    assert_matches(
        lambda h, weight, bias: LinearScores(weight, bias).of(h),
        lambda h, weight, bias: (h @ weight[0] + bias, h @ weight[1]),
        inputs,
        dtype,
    )


def test_a_map_that_does_not_fit_is_refused():
    x = torch.randn(4096, 32)
    with pytest.raises(InputError, match=r"bias must have shape \[3\]"):
        narrow.narrow_linear(x, torch.randn(3, 32), torch.randn(2))
    with pytest.raises(InputError, match="take width 31"):
        LinearScores(torch.randn(2, 31), torch.randn(1)).of(x)
