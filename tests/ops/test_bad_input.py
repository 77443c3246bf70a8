import pytest
import torch

from tougda_fast import Graph, InputError
from tougda_fast.ops import SparseFeatures, gated_propagate, propagate, segment_reduce, use_backend

EDGES = torch.tensor([[0, 1, 2], [1, 2, 0]])
GOOD = {
    "h": torch.ones(3, 4),
    "graph": Graph.from_edge_index(EDGES),
    "score_dst": torch.ones(3),
    "score_src": torch.ones(3),
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"h": torch.ones(2, 4)}, r"h must have shape \[3, width"),
        ({"h": torch.ones(3)}, "h must have shape"),
        ({"h": torch.ones(3, 0)}, "width >= 1"),
        ({"h": torch.ones(3, 4).long()}, "h must have dtype"),
        ({"h": torch.ones(3, 4).numpy()}, "h must be a tensor"),
        ({"h": torch.ones(3, 4).to_sparse()}, "h must be dense"),
        ({"h": torch.ones(3, 4, device="meta")}, "h is on device meta"),
        ({"score_dst": torch.ones(4)}, r"score_dst must have shape \[3\]"),
        ({"score_src": torch.ones(3).double()}, "score_src has dtype torch.float64"),
        ({"score_src": None}, "must be tensors"),
        ({"edge_score": torch.ones(2)}, "edge_score must have shape"),
        ({"edge_weight": torch.ones(3, device="meta")}, "edge_weight is on device"),
        ({"bias": torch.ones(3)}, r"bias must have shape \[4\]"),
        ({"graph": EDGES}, "use Graph.from_edge_index"),
        ({"graph": Graph.from_edge_index(EDGES, (3, 5))}, "as many senders as receivers"),
        ({"mode": "soft"}, "mode must be one of hard, relaxed, mean"),
        ({"prior": 1.0}, "prior must be"),
        ({"temperature": 0.0}, "temperature must be"),
        ({"dropout": 1.5}, "dropout must be"),
        ({"steps": -1}, "steps must be"),
    ],
)
def test_gated_propagate_names_the_bad_argument(change, message):
    with pytest.raises(InputError, match=message):
        gated_propagate(**GOOD | change)


@pytest.mark.parametrize(
    "options", [{}, {"norm": "none"}, {"norm": "mean", "self_loops": False, "steps": 2}]
)
def test_a_rectangular_graph_cannot_have_loops_symmetry_or_steps(options):
    with pytest.raises(InputError, match="as many senders as receivers"):
        propagate(torch.ones(3, 2), Graph.from_edge_index(EDGES, (3, 5)), **options)


@pytest.mark.parametrize("indptr", [[0, 9], [1, 4], [0, 3, 2, 4], [0, -5, 4], [0.0, 4.0], [[0, 4]]])
def test_segment_offsets_are_checked(indptr):
    with pytest.raises(InputError, match="indptr must"):
        segment_reduce(torch.ones(4, 2), torch.tensor(indptr))


@pytest.mark.parametrize("reduce", ["median", [], ["sum", "sum"]])
def test_reductions_are_checked(reduce):
    with pytest.raises(InputError, match="reduce must"):
        segment_reduce(torch.ones(4, 2), torch.tensor([0, 4]), reduce)


def test_sparse_features_must_be_finite():
    with pytest.raises(InputError, match="finite"):
        SparseFeatures(torch.tensor([[0, torch.inf]]))


def test_an_unknown_back_end_lists_the_known_ones():
    with pytest.raises(InputError, match="reference"), use_backend("tpu"):
        pass


def test_a_second_derivative_raises():
    h = torch.ones(3, 4, requires_grad=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(propagate(h, GOOD["graph"]).sum(), h, create_graph=True)
