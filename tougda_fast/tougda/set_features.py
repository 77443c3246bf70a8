"""The `auto` features of a pair of sets: subtree names for molecules and the like, else values."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch

from tougda_fast.data import structure
from tougda_fast.data.arrays import Array, Matrix
from tougda_fast.loaders.batching import Prepared
from tougda_fast.ops import segment_reduce
from tougda_fast.preprocessing.preparation import Preparation, inverse_frequency, scaled
from tougda_fast.preprocessing.transforms import EdgeMeans, WeisfeilerLehmanLabels, dense, tf_idf
from tougda_fast.tougda.centring import centrings, share_change
from tougda_fast.tougda.probes import nearest_score, ridge_score, some_labelled

MAX_VOCABULARY = 1 << 15
_SUMMARISED = 64  # columns; wider values are projected at random
_COMMON = 8  # graphs
_NOTABLE_OFFSET = 0.25  # standard deviations


def is_discrete(p: Preparation) -> bool:
    """Whether nearly every node, and every edge, is of a kind that many graphs hold."""
    if _weights_vary(p):
        return False
    tables = (p.source.x, p.target.x), (p.source.edge_attr, p.target.edge_attr)
    for parts, graph in zip(tables, p.graph_of_each, strict=True):
        if parts[0] is None:
            continue
        _, kind, graphs = _kinds(np.concatenate([*map(structure.row_colours, parts)]), graph)
        if (graphs[kind] < _COMMON).sum() > 0.1 * len(kind):
            return False
    return True


def scale_values(p: Preparation) -> None:
    """Standard scores. The sets share their statistics unless there is a real offset."""
    if p.source.edge_attr is not None or _weights_vary(p):
        p.apply(EdgeMeans())
    scaled(p)
    if not sp.issparse(p.source.x):
        first, second = (d._replace(x=_graph_means(d)) for d in (p.source, p.target))
        graphs = Preparation(first, second, p.labels)
        source, target = centrings(graphs, share_change(graphs))
        if np.abs(source.offset - target.offset).max() > _NOTABLE_OFFSET:
            p.apply(source, target)


def summary_score(p: Preparation) -> float:
    """The held-out accuracy that the source graphs' sizes and their values' moments reach."""
    x, ptr = p.source.x, p.source.ptr
    assert ptr is not None
    if x.shape[1] > _SUMMARISED:
        x = x @ torch.randn(x.shape[1], _SUMMARISED).numpy()
    values = torch.tensor(dense(x))
    degrees = torch.from_numpy(structure.degrees(p.source.edge_index, len(values))).float()
    extremes = [segment_reduce(values, ptr, reduce) for reduce in ("min", "max")]
    means = segment_reduce(torch.column_stack([values, values.abs(), degrees]), ptr, "mean")
    rows = torch.column_stack([*extremes, means, ptr.diff().log1p()])
    scores = ((rows - rows.mean(0)) / (rows.std(0) + 1e-6)).numpy()
    return max(ridge_score(scores, p.labels), nearest_score(scores, p.labels))


def name_subtrees(p: Preparation, deepest: int) -> float:
    """To that depth, or less if that clearly suits the source. Returns its held-out accuracy."""
    namer = WeisfeilerLehmanLabels(deepest, np.zeros(0), np.zeros(0))
    each = [namer.colours(domain) for domain in (p.source, p.target)]
    colours = np.concatenate(each)
    graph, chosen = p.graph_of_each[0], some_labelled(p.labels, 800)
    levels = [_kinds(level, graph) for level in colours.T]
    names, graphs = (np.concatenate([level[k] for level in levels]) for k in (0, 2))
    ends = np.cumsum([len(level[0]) for level in levels])
    idf = inverse_frequency(graphs, graph[-1] + 1)

    columns = np.stack([level[1] for level in levels], axis=1) + np.append(0, ends[:-1])
    cells = graph.repeat(len(levels)), columns.ravel()
    counts = sp.csr_array((np.ones(colours.size, np.float32), cells))[chosen.numpy()]
    scores = [
        _kernel_score(tf_idf(counts[:, :end], idf * (graphs > 1), 1.0), p.labels[chosen])
        for end in ends
    ]
    error = np.sqrt(max(scores) * (1 - max(scores)) / len(chosen))
    depth = max(d for d, score in enumerate(scores) if score >= max(scores) - error)

    # A name that one graph alone holds can teach nothing about another.
    held = graphs[: ends[depth]]
    kept = np.argsort(-held, kind="stable")[: np.clip((held > 1).sum(), 1, MAX_VOCABULARY)]
    kept = kept[np.argsort(names[kept])]
    namer = replace(namer, depth=depth, vocabulary=names[kept], idf=idf[kept])
    p.applied(namer, *map(namer.named, (p.source, p.target), each))
    return scores[depth]


def _kernel_score(rows: Matrix, labels: torch.Tensor) -> float:
    """The rows are far wider than they are many, so narrow ones with their products stand in."""
    products = torch.from_numpy((rows @ rows.T).toarray()).double()
    return ridge_score(
        torch.linalg.cholesky(products + 1e-3 * torch.eye(len(products))).numpy(), labels
    )


def _weights_vary(p: Preparation) -> bool:
    weights = [d.edge_weight for d in (p.source, p.target)]
    return any(w is not None and len(w) and bool(w.min() < w.max()) for w in weights)


def _graph_means(domain: Prepared) -> Array:
    assert domain.ptr is not None
    ptr = domain.ptr.numpy()
    return (np.add.reduceat(domain.x, ptr[:-1]) / np.diff(ptr)[:, None]).astype(np.float32)


def _kinds(colours: Array, graph: Array) -> tuple[Array, Array, Array]:
    """The distinct colours, each item's place among them, and how many graphs hold each."""
    kinds, kind = np.unique(colours, return_inverse=True)
    cells = np.sort(graph * len(kinds) + kind)
    once_a_graph = cells[np.diff(cells, prepend=-1) > 0]
    return kinds, kind, np.bincount(once_a_graph % max(1, len(kinds)), minlength=len(kinds))
