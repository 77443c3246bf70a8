"""Propagation and the sparse-feature product, forward and backward."""

import functools

import pytest
import torch

from bench import graphs, peers
from bench.report import OURS, Group
from bench.steps import assert_same, leaf, training_step
from tougda_fast import Graph, ops

GATED = Group("Gated propagation", floor=3, goal=5, each=2)
UNGATED = Group("Ungated propagation", floor=1.5, goal=2)
FEATURES = Group("Sparse features times weights")
SIDES = [OURS, *peers.PRODUCTS]
NO_EDGE_LIST = SIDES[:-1]


def gated(side, edge_index, nodes, width, dtype=torch.float32, **options):
    leaves = leaf(nodes, width, dtype=dtype), *(leaf(nodes, seed=s, dtype=dtype) for s in (2, 3))
    if side == OURS:
        graph = Graph.from_edge_index(edge_index, nodes)
        return training_step(lambda: ops.gated_propagate(leaves[0], graph, *leaves[1:]), leaves)
    peer = peers.PRODUCTS[side](edge_index, nodes, nodes)
    return training_step(lambda: peers.gated_propagate(peer, *leaves, **options), leaves)


def ungated(side, edge_index, nodes, width, dtype=torch.float32):
    h = leaf(nodes, width, dtype=dtype)
    if side == OURS:
        graph = Graph.from_edge_index(edge_index, nodes)
        return training_step(lambda: ops.propagate(h, graph), [h])
    loops = torch.arange(nodes).expand(2, -1)
    peer = peers.PRODUCTS[side](torch.cat([edge_index, loops], dim=1), nodes, nodes)
    r = peer.receivers.bincount().rsqrt().to(dtype)
    return training_step(
        functools.partial(peer.product, r[peer.receivers] * r[peer.senders], h), [h]
    )


def features(side, x, width):
    weight = leaf(x.shape[1], width)
    if side == OURS:
        return training_step(
            functools.partial(ops.sparse_product, ops.SparseFeatures(x), weight), [weight]
        )
    peer = peers.PRODUCTS[side](x.indices().flip(0), *x.shape[::-1])
    return training_step(functools.partial(peer.product, x.values()[peer.order], weight), [weight])


def bag_of_words(rows=13_000, columns=7_500, words=40):
    """The shape of the citation networks' features: a few common words, and many rare ones."""
    generator = torch.Generator().manual_seed(0)
    word = (torch.rand(rows * words, generator=generator) ** 3 * columns).long()
    index = torch.stack([torch.arange(rows).repeat_interleave(words), word])
    values = torch.rand(len(word), generator=generator)
    return torch.sparse_coo_tensor(index, values, (rows, columns), check_invariants=True).coalesce()


@pytest.mark.parametrize("side", peers.PRODUCTS)
def test_peers_compute_what_we_do(side):
    small = *graphs.power_law(100), 16
    for step in (
        lambda side: gated(side, *small, uniform=peers.our_draws),
        lambda side: ungated(side, *small),
        lambda side: features(side, bag_of_words(50, 70, 5), 16),
    ):
        results = []
        for name in (side, OURS):
            torch.manual_seed(0)
            results.append(step(name)())
        assert_same(*results)


@pytest.mark.parametrize("side", SIDES)
def test_gated(race, graph, width, side):
    edge_index, nodes = graphs.load(graph)
    if side == "edge list":
        graphs.check_room_for_messages(edge_index, width)
    race(GATED, f"{graph}, {width}", side, gated(side, edge_index, nodes, width))


@pytest.mark.parametrize("side", NO_EDGE_LIST)
def test_ungated(race, graph, width, side):
    race(UNGATED, f"{graph}, {width}", side, ungated(side, *graphs.load(graph), width))


@pytest.mark.parametrize("side", NO_EDGE_LIST)
def test_sparse_features(race, width, side):
    race(FEATURES, f"width {width}", side, features(side, bag_of_words(), width))
