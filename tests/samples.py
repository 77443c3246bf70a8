"""Small domains for tests of training."""

import numpy as np
import torch

from tougda_fast import Domain
from tougda_fast.data.generated import generated_network
from tougda_fast.loaders.batching import Prepared


def rings_and_paths(count, seed=0, continuous=False, bonds=False):
    """Graphs of 1 to 12 nodes. The class is whether a graph closes into a ring.

    With `bonds` all are paths, and the class is in the edge attributes alone.
    """
    random = np.random.default_rng(seed)
    sizes = np.concatenate([[1, 2], random.integers(4, 13, count - 2)])
    y = (sizes > 2) & (random.random(count) < 0.5)
    ptr, edges, attributes = np.concatenate([[0], sizes.cumsum()]), [], []
    for start, size, label in zip(ptr, sizes, y, strict=False):
        links = [(start + k, start + (k + 1) % size) for k in range(size - (bonds or not label))]
        links = links if size > 2 else []
        edges += links + [link[::-1] for link in links]
        attributes += [[label + random.normal(0, 0.1)]] * 2 * len(links)
    x = np.eye(2)[random.integers(2, size=ptr[-1])]
    if continuous:
        x = random.normal(np.repeat(y, sizes)[:, None], 0.7, (ptr[-1], 2))
    labels = np.where(y, "ring", "path")
    return Domain(
        np.array(edges).T, x, labels, ptr=ptr, edge_attr=np.array(attributes) if bonds else None
    )


def relabelled(domain, y):
    return Domain(domain.edge_index, domain.x, y, ptr=domain.ptr)


def accuracy(model, domain):
    return (model.predict(domain) == domain.y).mean()


def tangled_network(nodes, weighted=False, attributes=False, width=5):
    """Directed, with hubs, self loops, parallel edges and nodes that nothing reaches."""
    random = np.random.default_rng(nodes)
    ends = (random.random((2, 8 * nodes)) ** [[1], [2]] * [[nodes], [nodes - 2]]).astype(np.int64)
    ends = np.hstack([ends, ends[:, :3], np.tile(np.arange(0, nodes - 2, 7), (2, 1))])
    count = ends.shape[1]
    return Prepared(
        random.standard_normal((nodes, width), np.float32),
        torch.from_numpy(ends),
        torch.from_numpy(random.random(count, np.float32) * 2) if weighted else None,
        random.standard_normal((count, 2), np.float32) if attributes else None,
        None,
    )


def mapped(array, path):
    """The array, read-only, from a file."""
    np.save(path, array)
    return np.load(path.with_suffix(".npy"), mmap_mode="r")


def measured_network(nodes, proportions=(1, 1, 1), gap=1.5, seed=0, **options):
    """A generated graph with a column for each class, which is `gap` higher for its members."""
    graph = generated_network(nodes, proportions, seed=seed, **options)
    x = np.random.default_rng(seed + 1000).normal(gap * np.eye(len(proportions))[graph.y])
    return Domain(graph.edge_index, x, graph.y)


def prepared(x, edge_index, edge_weight=None):
    return Prepared(np.asarray(x, np.float32), torch.as_tensor(edge_index), edge_weight, None, None)
