"""The features and the members for classifying the graphs of a set."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from tougda_fast import ops
from tougda_fast.data import structure
from tougda_fast.data.arrays import Array, Matrix, offsets, owners
from tougda_fast.data.blocks import column_moments
from tougda_fast.loaders.batching import Prepared
from tougda_fast.preprocessing import preparation, transforms
from tougda_fast.preprocessing.normal_scores import GraphColumns, fit_normal_scores, normal_scores
from tougda_fast.preprocessing.preparation import Preparation
from tougda_fast.preprocessing.transforms import WeisfeilerLehmanLabels, dense
from tougda_fast.tougda.committee.members import Committee, Known, Member
from tougda_fast.tougda.committee.models import (
    Features,
    Kernel,
    forest_member,
    kernel_member,
    ridge_member,
    self_trained_member,
)
from tougda_fast.tougda.settings import TougdaSettings

_MOST_KNOWN = 6000  # a kernel's cost is cubic in these. The network member learns from all.
_MOST_LABELS, _LABELS_FOR_TREES = 1 << 15, 1024  # of the Weisfeiler-Lehman labels
_FRAGMENT_DEPTH = 2  # the radius of the usual molecular fingerprint, ECFP4
_COMMON = 8  # graphs that must share a kind of node before it is one
_WIDEST = 64  # wider node features are projected at random before they are summarised
_WAVES = 256  # random Fourier features, for nodes and again for edges
_ROUNDS = 3  # of self-training


def has_measurements(pair: Preparation) -> bool:
    """Whether nodes or edges hold measurements, and not a few kinds such as atoms and bonds."""
    domains = pair.source, pair.target
    if any(
        w is not None and len(w) and w.min() < w.max() for w in (d.edge_weight for d in domains)
    ):
        return True
    tables = [d.x for d in domains], [d.edge_attr for d in domains]
    for parts, graph in zip(tables, pair.graph_of_each, strict=True):
        if parts[0] is not None:
            colours = np.concatenate([*map(structure.row_colours, parts)])
            _, counts = _count(colours[:, None], graph)
            rare = (counts > 0).sum(axis=0) < _COMMON
            if counts[:, rare].sum() > 0.1 * len(colours):
                return True
    return False


def graph_committee(pair: Preparation, settings: TougdaSettings, measured: bool) -> Committee:
    """Prepare the pair's features in place, and fit the members to them."""
    preparation.log_weights(pair)
    known, sources = Known.of(pair.labels, _MOST_KNOWN), pair.source.num_samples
    domains = pair.source, pair.target
    labeller = WeisfeilerLehmanLabels(settings.subtree_depth, np.zeros(0), np.zeros(0))
    colours = [*map(labeller.colours, _flags_alone(pair) if measured else domains)]
    together, graph = np.concatenate(colours), pair.graph_of_each[0]
    labels, counts = _count(together, graph)
    present = _count(together[:, : 1 + _FRAGMENT_DEPTH], graph)[1].sign()
    members = [_tanimoto_member(counts, sources, known), _fragment_member(present, sources, known)]

    if measured:
        if pair.source.edge_attr is not None or pair.source.edge_weight is not None:
            pair.apply(transforms.EdgeMeans())
        preparation.scaled(pair)
    nodes = _narrow_nodes(pair)
    summaries = [*map(_summary, domains, nodes)]
    members.append(_summary_member(summaries, known))
    commonest = np.argsort(-(counts[:sources] > 0).sum(axis=0), kind="stable")[:_LABELS_FOR_TREES]
    table = np.hstack([counts[:, commonest].toarray(), np.concatenate(summaries)])
    members.append(forest_member("trees", (table[:sources], table[sources:]), known, leaf_size=1))

    if measured:
        embedded = _mean_embeddings(domains, nodes)
        members.append(ridge_member("mean embedding", embedded, known))
    committee = teacher = Committee.of(members, known, by_agreement=settings.meta)
    if measured and settings.meta:
        for _ in range(_ROUNDS):
            taught = self_trained_member(
                "mean embedding", embedded, known, teacher.joint, settings.align, [0.1]
            )
            teacher = Committee.of([taught], known, by_agreement=False)
        # It sees no graph's own columns, so it must earn its place beside those that do.
        committee = committee.revised(Committee.of([taught, *members], known, by_agreement=True))
    if not measured:
        # A label that one graph alone holds can teach nothing about another.
        held = (counts > 0).sum(axis=0)
        kept = np.sort(
            np.argsort(-held, kind="stable")[: np.clip((held > 1).sum(), 1, _MOST_LABELS)]
        )
        idf = preparation.inverse_frequency(held[kept], counts.shape[0])
        labeller = replace(labeller, vocabulary=labels[kept], idf=idf)
        pair.applied(labeller, *map(labeller.named, domains, colours))
    pair.apply(GraphColumns(*fit_normal_scores(*map(GraphColumns.values, domains))))
    return committee


def _count(colours: Array, graph: Array) -> tuple[Array, Matrix]:
    """The distinct values of `[items, rounds]` colours, and how often each graph holds each."""
    labels, column = np.unique(colours.ravel(), return_inverse=True)
    cells = graph.repeat(colours.shape[1]), column
    shape = int(graph.max(initial=-1)) + 1, len(labels)
    return labels, sp.csr_array((np.ones(colours.size, np.float32), cells), shape)


def _flags_alone(pair: Preparation) -> list[Prepared]:
    """The domains with only their binary columns, which are what has kinds to count."""
    domains = [pair.source, pair.target]
    for field in ("x", "edge_attr"):
        if (parts := [getattr(d, field) for d in domains])[0] is not None:
            flags = preparation.binary_columns(*parts)
            domains = [d._replace(**{field: getattr(d, field)[:, flags]}) for d in domains]
    return domains


def _tanimoto_member(counts: Matrix, sources: int, known: Known) -> Member:
    """The kernel is the sum of two graphs' lesser counts over the sum of their greater ones."""
    # With a column for each label's first copy, second copy and so on, the first is a dot product.
    cells = counts.tocoo()
    cell = owners(starts := offsets(cells.data.astype(np.int64)))
    copies = offsets(counts.max(axis=0).toarray().ravel().astype(np.int64))
    column = copies[cells.col[cell]] + np.arange(len(cell)) - starts[cell]
    shape = counts.shape[0], copies[-1]
    rows = sp.csr_array((np.ones(len(cell), np.float32), (cells.row[cell], column)), shape)
    sizes, products = torch.from_numpy(rows.sum(axis=1)), _products(rows, sources, known)

    def kernel(domain: int, places: Tensor) -> Tensor:
        shared = products(domain, places)
        return shared.div_(
            (sizes[places + domain * sources, None] + sizes[known.rows]).sub_(shared)
        )

    return kernel_member("subtrees", kernel, shape[0] - sources, known)


def _fragment_member(present: Matrix, sources: int, known: Known) -> Member:
    """Linear in which small subtrees a graph holds, so that it serves graphs of other sizes too."""
    products, usual = _products(present, sources, known), float(present[:sources].sum() / sources)

    def kernel(domain: int, places: Tensor) -> Tensor:
        return products(domain, places).div_(2 * usual)  # its graphs share more, so shrink it more

    return kernel_member("fragments", kernel, present.shape[0] - sources, known)


def _products(rows: Matrix, sources: int, known: Known) -> Kernel:
    """The linear kernel of sparse rows, which hold the source's graphs and then the target's."""
    # A sparse product is slow on the columns that many graphs hold, and a dense one on the rest.
    common = rows.sum(axis=0) > rows.shape[0] / 30
    often, seldom = rows[:, common], rows[:, ~common]
    fitted = known.rows.numpy()
    often_known, seldom_known = torch.from_numpy(often[fitted].toarray()), seldom[fitted].T.tocsr()

    def kernel(domain: int, places: Tensor) -> Tensor:
        chosen = places.numpy() + domain * sources
        products = torch.from_numpy((seldom[chosen] @ seldom_known).toarray())
        return products.addmm_(torch.from_numpy(often[chosen].toarray()), often_known.T)

    return kernel


def _narrow_nodes(pair: Preparation) -> list[Tensor]:
    """Each domain's node features, dense, at most `_WIDEST` wide and at least one."""
    parts, width = [pair.source.x, pair.target.x], pair.source.x.shape[1]
    if width > _WIDEST:
        basis = torch.randn(width, _WIDEST).numpy() / _WIDEST**0.5
        parts = [x @ basis for x in parts]
    return [torch.tensor(dense(x)) if width else torch.ones(x.shape[0], 1) for x in parts]


def _summary(domain: Prepared, x: Tensor) -> Array:
    """A row a graph: its own columns, and five statistics of features, degrees and differences."""
    assert domain.ptr is not None
    graph = transforms.graph_of(domain)
    degree = ops.propagate(torch.ones(len(x), 1), graph, domain.edge_weight, "none", False)
    own = torch.cat([x, degree], dim=1)
    around = ops.propagate(own, graph, norm="mean", self_loops=False)
    values = torch.cat([own, (own - around).abs() * (degree > 0)], dim=1)
    statistics = ops.segment_reduce(values, domain.ptr, ["mean", "sum", "max", "min"])
    squares = ops.segment_reduce(values.square(), domain.ptr, "mean")
    deviations = (squares - statistics[:, : values.shape[1]].square()).clamp(min=0).sqrt()
    return np.hstack([GraphColumns.values(domain), statistics.numpy(), deviations.numpy()])


def _summary_member(summaries: list[Array], known: Known) -> Member:
    """A Gaussian kernel on normal scores, which falls to 1 / e^2 at the usual distance."""
    knots = fit_normal_scores(*summaries)
    scores = [torch.from_numpy(normal_scores(rows, *knots)) for rows in summaries]
    fitted = scores[0][known.rows]
    variance = float(fitted.var(0, correction=0).sum()) + 1e-6

    def kernel(domain: int, rows: Tensor) -> Tensor:
        return torch.cdist(scores[domain][rows], fitted).square_().div_(-variance).exp_()

    return kernel_member("summary", kernel, len(scores[1]), known)


def _mean_embeddings(domains: tuple[Prepared, Prepared], nodes: list[Tensor]) -> Features:
    """Sums of random Fourier features, over each graph's nodes and over its edges' two ends."""
    spread = np.sqrt(column_moments(nodes[0].numpy())[1].sum()) + 1e-6
    waves = torch.randn(3, nodes[0].shape[1], _WAVES) / float(spread)
    waves[0] *= 2**0.5  # an edge has twice the coordinates of a node
    phases = 2 * torch.pi * torch.rand(3, _WAVES)

    def embedded(domain: Prepared, x: Tensor) -> Array:
        assert domain.ptr is not None
        graph, parts = transforms.graph_of(domain), []
        for span in torch.arange(_WAVES).split(32):  # so that memory stays small
            alone, receiving, sending = (x @ waves[..., span] + phases[:, None, span]).cos_()
            edges = receiving * ops.propagate(sending, graph, domain.edge_weight, "none", False)
            parts += [ops.segment_reduce(values, domain.ptr, "sum") for values in (alone, edges)]
        return torch.cat(parts, dim=1).numpy()

    return embedded(domains[0], nodes[0]), embedded(domains[1], nodes[1])
