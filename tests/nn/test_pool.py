import pytest
import torch

from tests.nn.comparing import results
from tougda_fast import InputError, nn
from tougda_fast.ops.segments import Segments

SORTED = torch.tensor([0, 0, 0, 2, 3, 3, 3])
PTR = torch.tensor([0, 3, 3, 4, 7])
SHUFFLE = torch.tensor([4, 0, 3, 1, 6, 2, 5])


@pytest.mark.parametrize("name", ["global_add_pool", "global_mean_pool", "global_max_pool"])
@pytest.mark.parametrize("shape", [(7,), (7, 5), (2, 7, 5)])
@pytest.mark.parametrize(
    ("batch", "size"), [(SORTED, None), (SORTED[SHUFFLE], None), (SORTED, 6), (None, None)]
)
def test_pools_equal_pygs(name, shape, batch, size):
    pyg, x = pytest.importorskip("torch_geometric"), torch.randn(shape)
    pools = getattr(nn, name), getattr(pyg.nn, name)
    torch.testing.assert_close(*(results(lambda x, f=f: f(x, batch, size), [x]) for f in pools))


def test_every_way_to_name_the_graphs_gives_one_readout():
    x, readout = torch.randn(7, 5), nn.Readout(["max", "mean"])
    wanted = torch.cat([nn.global_max_pool(x, SORTED), nn.global_mean_pool(x, SORTED)], dim=1)
    for got in (
        readout(x, SORTED.int()),
        readout(x[SHUFFLE], SORTED[SHUFFLE]),
        readout(x, ptr=PTR, size=4),
        readout(x, ptr=Segments(PTR, 7)),
        readout(x, Segments(PTR, 7)),
        readout(x.expand(2, 7, 5), SORTED)[1],
    ):
        torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(readout(x[:3]), wanted[:1])


def test_no_nodes_give_zeros():
    x, batch = torch.ones(0, 5), SORTED[:0]
    assert nn.global_max_pool(x, batch).shape == (0, 5)
    assert torch.equal(nn.global_mean_pool(x, batch, 2), torch.zeros(2, 5))


def test_offsets_changed_after_the_forward_pass_do_not_reach_the_backward_one():
    x, ptr = torch.ones(7, 2, requires_grad=True), PTR.clone()
    out = nn.Readout("sum")(x, ptr=ptr)
    ptr.numpy()[:] = 0
    assert torch.equal(torch.autograd.grad(out.sum(), x)[0], x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batch": SORTED - 1}, "batch names graph -1"),
        ({"batch": SORTED[SHUFFLE], "size": 3}, "graph 3, which is out of range for 3"),
        ({"batch": SORTED, "size": -1}, "size must be"),
        ({"batch": SORTED[:5]}, r"batch must have shape \[7\]"),
        ({"batch": SORTED.float()}, "int32 or int64"),
        ({"ptr": PTR, "size": 9}, "ptr is for 4 graphs"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        nn.Readout()(torch.ones(7, 5), **arguments)
