"""Each kernel alone, beside a copy that reads and writes as many bytes.

The bytes are those of the kernel's inputs and outputs, each counted once, so a gather's repeated
reads count against it. Both sides write to memory that they have touched before.
"""

import functools
from unittest import mock

import pytest
import torch

from bench import graphs
from bench.report import OURS, Group
from bench.steps import leaf, training_step
from tougda_fast import Graph, ops
from tougda_fast.backends import choice, dispatch
from tougda_fast.ops.rectified import rectified_product

GROUP, WIDTH = Group("Kernels beside memory bandwidth"), 128
KERNELS = [
    *("sort_edges", "transpose", "weigh", "weigh_backward", "aggregate", "aggregate, backward"),
    *("epilogue_backward", "rectified_product", "rectified_product_backward"),
    *("segment_reduce", "segment_reduce_backward"),
]


class Recording:
    """A back end that keeps every launch."""

    def __init__(self):
        self.launches = {}

    def __getattr__(self, name):
        def launch(*arguments):
            kernel = getattr(choice.backend_for(torch.device("cpu")), name)
            self.launches.setdefault(name, []).append(functools.partial(kernel, *arguments))
            kernel(*arguments)

        return launch


@pytest.fixture(scope="module", params=[10_000, pytest.param(170_000, marks=pytest.mark.large)])
def nodes(request):
    return request.param


@pytest.fixture(scope="module")
def launches(nodes):
    """Those of one pass through a gated layer, a rectified product and a readout."""
    h, scores = leaf(nodes, WIDTH), (leaf(nodes, seed=2), leaf(nodes, seed=3))
    bias, weight = leaf(WIDTH), leaf(WIDTH, WIDTH)

    def forward():
        graph = Graph.from_edge_index(*graphs.power_law(nodes))
        z, kl = ops.gated_propagate(h, graph, *scores, bias=bias, relu=True, dropout=0.5)
        ptr = torch.arange(0, nodes + 1, 25)
        return ops.segment_reduce(rectified_product(z, weight), ptr), kl

    recording = Recording()
    with mock.patch.object(dispatch, "backend_for", lambda device: recording):
        training_step(forward, [h, *scores, bias, weight])()
    firsts = {name: made[0] for name, made in recording.launches.items()}
    return firsts | {"aggregate, backward": recording.launches["aggregate"][-1]}


def tensors(value):
    if isinstance(value, tuple):
        return [tensor for part in value for tensor in tensors(part)]
    return [value] if isinstance(value, torch.Tensor) else []


@pytest.mark.parametrize("side", [OURS, "copy"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel(race, launches, nodes, kernel, side):
    step = launches[kernel]
    moved = sum({tensor.data_ptr(): tensor.nbytes for tensor in tensors(step.args)}.values())
    if side != OURS:
        step = functools.partial(torch.Tensor.copy_, *torch.ones(2, moved // 8))
    with torch.no_grad():
        race(GROUP, f"{kernel}, {nodes:,} nodes", side, step, moved=moved)
