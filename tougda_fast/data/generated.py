"""Generated graphs: communities with their own vocabulary, and a shift between two domains."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.domain import Domain


def generated_network(
    nodes: int = 1500,
    shares: Sequence[float] = (0.25, 0.25, 0.25, 0.25),
    degree: float = 6.0,
    homophily: float = 0.8,
    signal: float = 0.25,
    shift: float = 0.0,
    seed: int = 0,
    name: str = "generated",
) -> Domain:
    """A labelled graph whose nodes each hold 12 words of a vocabulary of 600.

    Args:
        shares: the chance of each class.
        homophily: the fraction of edges within a class. The rest join different classes.
        signal: the fraction of words that are typical of the node's class.
        shift: from 0 to 1, how far those typical words move from the ones at 0.
    """
    random, words, vocabulary = np.random.default_rng(seed), 12, 600
    y = random.choice(len(shares), nodes, p=np.asarray(shares) / sum(shares))
    by_class, sizes = np.argsort(y, kind="stable"), np.bincount(y, minlength=len(shares))
    starts = np.cumsum(sizes) - sizes

    first = random.integers(nodes, size=int(nodes * degree / 2))
    start, size = starts[y[first]], sizes[y[first]]
    inside, draw = random.random(len(first)) < homophily, random.random(len(first))
    place = np.where(inside, start + draw * size, start + size + draw * (nodes - size))
    second = by_class[place.astype(np.int64) % nodes]
    links = sp.coo_array((first != second, (first, second)), (nodes, nodes)).tocsr()
    edge_index = np.stack((links + links.T).nonzero())

    block = vocabulary // len(shares)  # a class's typical words are half of its block
    typical = y[:, None] * block + (random.random((nodes, words)) + shift) * block / 2
    common = random.integers(vocabulary, size=(nodes, words))
    word = np.where(random.random((nodes, words)) < signal, typical.astype(np.int64), common)
    counts = np.ones(word.size, np.float32), (np.arange(nodes).repeat(words), word.ravel())
    return Domain(edge_index, sp.csr_array(counts, (nodes, vocabulary)), y, name=name)


def generated_pair(nodes: int = 1500, seed: int = 0) -> tuple[Domain, Domain]:
    """A source, and a target with other class priors, fewer edges and partly other words."""
    source = generated_network(nodes, seed=2 * seed, name="generated source")
    target = generated_network(
        nodes,
        (0.35, 0.3, 0.2, 0.15),
        degree=5,
        shift=0.6,
        seed=2 * seed + 1,
        name="generated target",
    )
    return source, target
