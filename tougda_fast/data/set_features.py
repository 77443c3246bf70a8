"""The `auto` features of a pair of sets whose nodes are of a few kinds, such as molecules."""

from dataclasses import replace

import numpy as np

from . import structure
from .arrays import Matrix, owners
from .preparation import Preparation, inverse_frequency
from .transforms import Subtrees

MAX_VOCABULARY = 1 << 15


def has_few_kinds(rows: Matrix) -> bool:
    """Whether rows repeat, ten times each on average. Measurements and bags of words do not."""
    return len(np.unique(structure.row_colours(rows))) <= max(1, rows.shape[0] / 10)


def name_subtrees(p: Preparation, depth: int) -> None:
    attributes = [d.edge_attr for d in (p.source, p.target) if d.edge_attr is not None]
    by_edges = bool(attributes) and has_few_kinds(np.concatenate(attributes))
    namer = Subtrees(depth, by_edges, np.zeros(0), np.zeros(0))
    once_a_graph = []
    for domain in (p.source, p.target):
        assert domain.ptr is not None
        names, name = np.unique(namer.colours(domain), return_inverse=True)
        cells = owners(domain.ptr.numpy())[:, None] * len(names) + name.reshape(-1, depth + 1)
        once_a_graph.append(names[np.unique(cells) % len(names)])
    names, graphs = np.unique(np.concatenate(once_a_graph), return_counts=True)
    # A name that one graph alone holds can teach nothing about another.
    size = np.clip((graphs > 1).sum(), 1, MAX_VOCABULARY)
    kept = np.sort(np.argsort(-graphs, kind="stable")[:size])
    idf = inverse_frequency(graphs[kept], p.source.num_samples + p.target.num_samples)
    p.apply(replace(namer, vocabulary=names[kept], idf=idf))
