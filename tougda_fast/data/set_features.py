"""The `auto` features of a pair of sets whose nodes are of a few kinds, such as molecules."""

from dataclasses import replace

import numpy as np

from . import structure
from .arrays import Array, owners
from .preparation import Preparation, inverse_frequency
from .transforms import Subtrees

MAX_VOCABULARY = 1 << 15
_COMMON = 8  # graphs


def is_discrete(p: Preparation) -> bool:
    """Whether nearly every node, and every edge, is of a kind that many graphs hold."""
    nodes, edges = _graph_of_each(p)
    attributes = [d.edge_attr for d in (p.source, p.target) if d.edge_attr is not None]
    tables = [(p.stacked(), nodes), *([(np.concatenate(attributes), edges)] if attributes else [])]
    for rows, graph in tables:
        _, kind, graphs = _kinds(structure.row_colours(rows), graph)
        if (graphs[kind] < _COMMON).sum() > 0.1 * len(kind):
            return False
    return True


def name_subtrees(p: Preparation, depth: int) -> None:
    namer = Subtrees(depth, np.zeros(0), np.zeros(0))
    colours = np.concatenate([namer.colours(domain) for domain in (p.source, p.target)])
    names, _, graphs = _kinds(colours.ravel(), _graph_of_each(p)[0].repeat(depth + 1))
    # A name that one graph alone holds can teach nothing about another.
    size = np.clip((graphs > 1).sum(), 1, MAX_VOCABULARY)
    kept = np.sort(np.argsort(-graphs, kind="stable")[:size])
    idf = inverse_frequency(graphs[kept], p.source.num_samples + p.target.num_samples)
    p.apply(replace(namer, vocabulary=names[kept], idf=idf))


def _graph_of_each(p: Preparation) -> tuple[Array, Array]:
    """Node and edge, with graphs numbered through both sets."""
    nodes, edges = [], []
    for domain, first in ((p.source, 0), (p.target, p.source.num_samples)):
        assert domain.ptr is not None
        nodes.append(first + owners(domain.ptr.numpy()))
        edges.append(nodes[-1][domain.edge_index[0].numpy()])
    return np.concatenate(nodes), np.concatenate(edges)


def _kinds(colours: Array, graph: Array) -> tuple[Array, Array, Array]:
    """The distinct colours, each item's place among them, and how many graphs hold each."""
    kinds, kind = np.unique(colours, return_inverse=True)
    cells = np.sort(graph * len(kinds) + kind)
    once_a_graph = cells[np.diff(cells, prepend=-1) > 0]
    return kinds, kind, np.bincount(once_a_graph % max(1, len(kinds)), minlength=len(kinds))
