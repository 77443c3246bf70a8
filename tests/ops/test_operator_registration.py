import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.nn.models import EveryLayer, example
from tougda_fast import Graph
from tougda_fast.ops import segment_reduce
from tougda_fast.ops.rectified import rectified_product


class Recorder(TorchDispatchMode):
    """Keeps the first and the last call of each of our operators."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "tougda":
            kept = tuple(x.detach() if isinstance(x, torch.Tensor) else x for x in arguments)
            self.calls[operator] = [*self.calls.get(operator, [])[:1], kept]
        return operator(*arguments, **options or {})


@pytest.mark.slow
def test_every_operator_passes_opcheck():
    (x, weight), (edge_index, batch) = example()
    graph = Graph.from_edge_index(edge_index)
    chosen, ptr, entry_ptr = torch.tensor([0]), torch.tensor([0, 12]), torch.tensor([0, 50])
    with Recorder() as recorder:
        EveryLayer()(x, weight, edge_index, batch).sum().backward()
        segment_reduce(x, ptr)
        square = torch.randn(64, 64, requires_grad=True)
        rectified_product(square.relu(), square).sum().backward()
        packed = ptr, *graph.csr[:2], *Graph.from_edge_index(edge_index)._transposed
        torch.ops.tougda.cut_batch(chosen, ptr, *packed, entry_ptr, 12, 50)
        draws = graph.csr.indptr.diff().clamp(max=2).cumsum(0)
        draws = torch.cat([ptr[:1], draws])
        torch.ops.tougda.sample_hop(*graph.csr[:2], torch.arange(12), draws, int(draws[-1]), 7)
    names = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("tougda::")}
    assert {operator.name() for operator in recorder.calls} == names
    for operator, calls in recorder.calls.items():
        for arguments in calls:
            torch.library.opcheck(operator, arguments)
