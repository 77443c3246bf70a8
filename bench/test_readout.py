"""The readout, forward and backward. Every side is given its index ready-made."""

import pytest
import torch

from bench.report import OURS, Group
from bench.steps import assert_same, leaf, training_step
from tougda_fast.ops import segment_reduce

GROUPS = {
    "sum": Group("Readout, sum", floor=1),
    "mean": Group("Readout, mean", floor=1),
    "max": Group("Readout, max", floor=2),
    "mean max": Group("Readout, mean and max", floor=2.5),
}
UNEVEN = Group("Readout of tiny and huge graphs together", each=1)
# graphs, mean nodes a graph, width
CASES = [(128, 5, 64), (128, 30, 64), (4096, 30, 128), (8, 10_000, 128)]


def with_index_add(x, ptr, batch, sizes, reduce):
    zeros = x.new_zeros(len(sizes), x.shape[1])
    if reduce == "max":
        return zeros.scatter_reduce_(0, batch[:, None].expand_as(x), x, "amax", include_self=False)
    total = zeros.index_add_(0, batch, x)
    return total if reduce == "sum" else total / sizes[:, None]


def with_segment_reduce(x, ptr, batch, sizes, reduce):
    return torch.segment_reduce(x, reduce, offsets=ptr, unsafe=True)


def with_torch_scatter(x, ptr, batch, sizes, reduce):
    return getattr(torch.ops.torch_scatter, f"segment_{reduce}_csr")(x, ptr, None)


PEERS = {
    "index_add": with_index_add,
    "segment_reduce": with_segment_reduce,
    "torch-scatter": with_torch_scatter,
}


def readout(side, names, graphs, nodes, width, huge=()):
    sizes = torch.randint(1, 2 * nodes, (graphs,), generator=torch.Generator().manual_seed(0))
    sizes = torch.cat([sizes, sizes.new_tensor(huge)])
    ptr, batch = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)]), torch.repeat_interleave(sizes)
    x, names = leaf(len(batch), width), names.split()
    if side == "torch-scatter":
        pytest.importorskip("torch_scatter")

    def peer():
        results = [PEERS[side](x, ptr, batch, sizes, name) for name in names]
        results = [y[0] if isinstance(y, tuple) else y for y in results]
        return torch.cat(results, dim=1) if len(results) > 1 else results[0]

    return training_step((lambda: segment_reduce(x, ptr, names)) if side == OURS else peer, [x])


@pytest.mark.parametrize("side", PEERS)
def test_peers_compute_what_we_do(side):
    for names in GROUPS:
        assert_same(*(readout(name, names, 9, 4, 5)() for name in (side, OURS)))


@pytest.mark.parametrize("side", [OURS, *PEERS])
@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("names", GROUPS)
def test_readout(race, names, case, side):
    name = "{} graphs of {}, width {}".format(*case)
    race(GROUPS[names], name, side, readout(side, names, *case))


@pytest.mark.parametrize("side", [OURS, *PEERS])
@pytest.mark.parametrize("names", GROUPS)
def test_uneven(race, names, side):
    race(UNEVEN, names, side, readout(side, names, 1000, 2, 100, huge=[50_000]))
