import pytest
import torch

from tests.oracles import assert_matches, reduce_each
from tougda_fast.ops import segment_reduce

REDUCTIONS = ["sum", "mean", "max", "min"]
SIZES = {
    "empty segments": [0, 3, 0, 0, 9, 1, 17, 0],
    "one row each": [1] * 300,
    "ends on and beside chunk boundaries": [64, 65, 0, 127, 129],
    "a huge one": [2, 14_000, 0, 5],
    "nothing": [0, 0],
}


def offsets(sizes):
    return torch.tensor([0, *sizes]).cumsum(0)


def check(src, indptr, names, dtype=torch.float32):
    assert_matches(
        lambda x: segment_reduce(x, indptr, names),
        lambda x: torch.cat([reduce_each(x, indptr, name) for name in names], dim=1),
        [src],
        dtype,
    )


@pytest.mark.parametrize(
    "names", [*([name] for name in REDUCTIONS), ["max", "mean"], REDUCTIONS[::-1]], ids="+".join
)
@pytest.mark.parametrize("sizes", SIZES)
def test_values_and_gradients_match_with_ties(backend, sizes, names):
    indptr = offsets(SIZES[sizes])
    check(torch.randint(-3, 4, (indptr[-1], 13)).float(), indptr, names)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("width", [1, 4, 7, 16, 45, 513])
def test_every_width_and_precision_matches(backend, width, dtype):
    check(torch.randn(30, width), offsets(SIZES["empty segments"]), REDUCTIONS, dtype)


@pytest.mark.parametrize("rows", [3, 200, 20_000])
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_nan_spreads_to_its_own_segment_and_column_only(backend, reduce, rows):
    src = torch.randn(rows + 2, 9)
    src[rows - 2, 4] = torch.nan
    out = segment_reduce(src.requires_grad_(), offsets([rows, 2]), reduce)
    assert out.isnan().nonzero().tolist() == [[0, 4]]
    (grad,) = torch.autograd.grad(out.sum(), src)
    assert grad[rows - 2, 4].item() == pytest.approx(1 / rows if reduce == "mean" else 1)
    assert grad.isfinite().all()


def test_infinities_are_ordinary_extremes(backend):
    src = torch.tensor([-torch.inf, -torch.inf, torch.inf, -torch.inf])
    assert segment_reduce(src, offsets([2, 2]), "max").tolist() == [-torch.inf, torch.inf]


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_torch_scatter_agrees(backend, reduce):
    scatter = pytest.importorskip("torch_scatter")
    indptr = offsets(SIZES["empty segments"])
    assert_matches(
        lambda x: segment_reduce(x, indptr, reduce),
        lambda x: scatter.segment_csr(x, indptr, reduce=reduce),
        [torch.randn(30, 20)],
    )
