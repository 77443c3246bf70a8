"""The default recipe on input that is legal but unusual, for nodes and for sets of graphs."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.samples import mapped
from tougda_fast import TOUGDA, Domain
from tougda_fast.nn import SAGEConv
from tougda_fast.tougda.committee import models

NODES, SIZE = 96, 4  # a set's graphs are rings of that size
NODE = np.arange(NODES)
NEXT = NODE - NODE % SIZE + (NODE + 1) % SIZE
RINGS = np.array([[*NODE, *NEXT], [*NEXT, *NODE]])
CLASSES = NODE // SIZE % 2
NOISE = np.random.default_rng(0).normal(size=(NODES, 600))
X = NOISE[:, :3] + 2 * CLASSES[:, None]
WORDS = NOISE[:, :200] + (np.arange(200) % 2 == CLASSES[:, None]) > 2
EDGES = np.arange(RINGS.shape[1])
NO_EDGES = {"edge_index": RINGS[:, :0]}
BRIEF = {"epochs": 2, "distil_epochs": 2, "pretrain_epochs": 1, "cluster_epochs": 1, "width": 8}

IN_BOTH = {
    "no edges": NO_EDGES,
    "no edges, but weights": NO_EDGES | {"edge_weight": np.zeros(0)},
    "no features": {"x": None},
    "nothing at all": NO_EDGES | {"x": None},
    "constant features": {"x": np.ones((NODES, 3))},
    "one column": {"x": X[:, :1]},
    "huge values": {"x": 1e30 * X},
    "directed": {"edge_index": RINGS[:, :NODES:2]},
    "self loops alone": {"edge_index": np.stack([NODE, NODE])},
    "repeated edges and loops": {"edge_index": np.hstack([RINGS, RINGS, [NODE, NODE]])},
    "repeated rows": {"x": np.eye(2)[CLASSES]},
    "zero weights": {"edge_weight": 0.0 * EDGES},
    "some zero weights": {"edge_weight": 1.0 * (EDGES % 3)},
    "huge and tiny weights": {"edge_weight": np.array([1e-30, 1, 1e30])[EDGES % 3]},
    "edge columns": {"edge_attr": NOISE[:2, : len(EDGES)].T},
    "narrow and sparse": {"x": sp.csr_array(WORDS[:, :20])},
    "words": {"x": sp.csr_array(WORDS)},
    "words beside a table": {"x": np.hstack([X, WORDS])},
    "600 columns": {"x": NOISE + CLASSES[:, None]},
}
IN_ONE = ["no edges", "constant features", "some zero weights"]
SETTINGS = [
    {"features": "given"},
    {"features": "scaled"},
    {"features": "standardised"},
    {"encoder": lambda width: SAGEConv(width, 4)},
    {"recipe": "paper", "features": "adapted"},
    {"pretrain": True},
    {"align": False},
    {"meta": False},
    {"align": False, "meta": False},
    {"gates": False},
    {"edge_features": False},
    {"subtree_depth": 0},
]


@pytest.fixture(params=["nodes", "set"])
def domain(request, monkeypatch):
    monkeypatch.setattr(models, "_TREES", 10)  # they would take most of the time
    usual = {"edge_index": RINGS, "x": X, "y": CLASSES, "num_nodes": NODES}
    if request.param == "set":
        usual |= {"y": CLASSES[::SIZE], "ptr": np.arange(0, NODES + 1, SIZE)}
    return lambda **changes: Domain(**usual | changes)


def check_fit(source, target, **settings):
    model = TOUGDA(**BRIEF | settings).fit(source, target)
    np.testing.assert_allclose(model.predict_proba(target).sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(source, domain="source").sum(1), 1, atol=1e-5)
    if model.recipe == "auto":
        assert sum(model.members_.values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("case", IN_BOTH)
def test_unusual_graphs_and_features_give_probabilities(domain, case):
    check_fit(domain(**IN_BOTH[case]), domain(**IN_BOTH[case]))


@pytest.mark.parametrize("case", IN_ONE)
def test_so_do_those_in_one_domain_alone(domain, case):
    check_fit(domain(**IN_BOTH[case]), domain())
    check_fit(domain(), domain(**IN_BOTH[case]))


@pytest.mark.parametrize("x", [X, sp.csr_array(WORDS), None], ids=["table", "words", "none"])
def test_so_does_a_target_of_one_sample(domain, x):
    check_fit(domain(x=x), domain(x=x).subset([0]))


def test_so_do_two_labels_and_a_class_of_one(domain):
    y, places = domain().y, np.arange(domain().num_samples)
    check_fit(domain(labelled=np.isin(places, [0, places[-1]])), domain())
    check_fit(domain(y=np.where(places, y, 2)), domain())


def test_so_do_mapped_features(domain, tmp_path):
    source = domain(x=mapped(X.astype(np.float32), tmp_path / "x"))
    check_fit(source, source)


@pytest.mark.parametrize("settings", SETTINGS, ids=" and ".join)
def test_so_do_other_settings(domain, settings):
    check_fit(domain(), domain(), **settings)
