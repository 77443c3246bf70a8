"""Real pairs outside the suites: other molecules, other cuts, and the suites' data bent."""

import numpy as np
from sklearn.decomposition import TruncatedSVD

from bench.scenarios import with_noise_edges
from tougda_fast import Domain, load_pair
from tougda_fast.data import FeatureCoder


def _features(pair):
    coder = FeatureCoder.fit([domain.x for domain in pair])
    return [coder.transform(domain.x) for domain in pair]


def _with_features(pair, features):
    return [Domain(d.edge_index, x, d.y, ptr=d.ptr) for d, x in zip(pair, features, strict=True)]


def _thinned(source, target, kept):
    """The target keeps these shares of its classes, which repeat if there are more classes."""
    source, target = load_pair(source, target)
    classes = np.unique(target.y, return_inverse=True)[1]
    chance = np.take(kept, classes, mode="wrap")
    return source, target.subset(np.random.default_rng(0).random(len(classes)) < chance)


def _dense_words():
    pair = load_pair("ACMv9", "DBLPv7")
    words = _features(pair)
    return _with_features(
        pair, map(TruncatedSVD(64, random_state=0).fit(words[0]).transform, words)
    )


def _few_labels():
    source, target = pair = load_pair("DBLPv7", "Citationv1")
    known = np.random.default_rng(0).random(source.num_nodes) < 0.02
    return Domain(source.edge_index, _features(pair)[0], np.where(known, source.y, -1)), target


def _noisy_edges():
    source, target = load_pair("Citationv1", "DBLPv7")
    return source, with_noise_edges(target, 0.5)[0]


def _measured_atoms():
    pair, random = load_pair("M2", "M0"), np.random.default_rng(0)
    return _with_features(pair, [random.normal(x, 0.1) for x in _features(pair)])


OTHER_PAIRS = {
    "molbace, train to valid": lambda: load_pair("ogbg-molbace:train", "ogbg-molbace:valid"),
    "MUTAG, small to large": lambda: load_pair("MUTAG:size:0/2", "MUTAG:size:1/2"),
    "NCI109, large to small": lambda: load_pair("NCI109:size:2/3", "NCI109:size:0/3"),
    "Mutagenicity, atoms as noisy numbers": _measured_atoms,
    "Letter, a third of the classes gone": lambda: _thinned("Letter-low", "Letter-med", (0, 1, 1)),
    "cdne, two classes thinned": lambda: _thinned("Citationv1", "ACMv9", (0.3, 1, 0.3, 1, 1)),
    "cdne, words as 64 numbers": _dense_words,
    "cdne, 2% labelled": _few_labels,
    "cdne, noise edges in the target": _noisy_edges,
    "airports, two classes thinned": lambda: _thinned("USA", "Europe", (0.4, 1)),
}
