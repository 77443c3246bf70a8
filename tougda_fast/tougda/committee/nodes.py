"""The features and the members for classifying the nodes of a graph."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
import torch

from tougda_fast.data import structure
from tougda_fast.data.arrays import Array
from tougda_fast.data.blocks import column_moments
from tougda_fast.preprocessing import transforms
from tougda_fast.preprocessing.bases import Covariance
from tougda_fast.preprocessing.gates import EdgeGates
from tougda_fast.preprocessing.neighbourhoods import Neighbourhoods
from tougda_fast.preprocessing.normal_scores import NormalScores, fit_normal_scores
from tougda_fast.preprocessing.preparation import Preparation, bag_of_words, log_weights
from tougda_fast.tougda.committee.members import Committee, Known, Member
from tougda_fast.tougda.committee.models import (
    PENALTIES,
    Features,
    Ridge,
    forest_member,
    ridge_member,
    rows_at,
    self_trained_member,
    some_rows,
)
from tougda_fast.tougda.committee.neighbour_prior import NeighbourPrior
from tougda_fast.tougda.committee.shift import class_aware_offset, has_offset
from tougda_fast.tougda.settings import TougdaSettings

_SMOOTH_WIDTH, _PRINCIPAL_WIDTH = 64, 96  # wider gained nothing on six kinds of bags of words
_WIDEST_TABLE = 512  # a projection can lose the one column that matters, so narrower ones stay
_MOST_KNOWN = 20_000
_LEAF_SIZE = 20  # smaller leaves fit the source better, and transfer worse
_FINE_LEAF_SIZE = 5  # for a node's own columns, in which a class may have any shape
_EVIDENCE = 3  # nats, in all: a likelihood ratio of 20
_ROUNDS = 4  # of self-training
# Smoothed rows are not independent, so leave-one-out would choose too small a penalty for them.
_SMOOTHED_PENALTIES = {"two hops": [1.0], "PageRank": [1.0], "deep PageRank": [3.0]}


class _Columns(NamedTuple):
    """Views of the prepared features: a node's own, its centralities, and three smoothed blocks."""

    own: Features
    plain: Features  # those of `own` that were not chosen with the edges in view
    table: Features | None  # those of `near` that follow any projection; None for a bag of words
    own_table: Features | None  # the same of `own`; None also if nodes have no features
    near: Features  # own features, centralities and one hop
    one_hop: Features
    pagerank: Features
    deep: Features
    centred: bool  # whether the last two are centred in each domain, to remove an offset


def node_committee(pair: Preparation, settings: TougdaSettings) -> Committee:
    """Prepare the pair's features in place, and fit the members to them."""
    known = Known.of(pair.labels, _MOST_KNOWN)
    columns = _prepare(pair, known, settings)
    committee = _committee(pair, columns, known, settings)
    if columns.centred and settings.meta:
        _remove_offset(pair, committee)
    return committee


def _committee(
    pair: Preparation, columns: _Columns, known: Known, settings: TougdaSettings
) -> Committee:
    own = _own_features(columns.own, known, columns.centred)
    members = [member._replace(source=member.source[known.rows]) for member in own]
    # Smoothing turns even noise into a mark of each source community, which looks like skill.
    evidence = known.skill(ridge_member("", columns.plain, known)) * len(known.rows)
    trees = []
    if columns.table:
        leaf_size = min(_LEAF_SIZE, 1 + len(known.rows) // _LEAF_SIZE)
        trees.append(forest_member("trees", columns.table, known, leaf_size))
    if columns.own_table:
        trees.append(forest_member("fine trees", columns.own_table, known, _FINE_LEAF_SIZE))
    members += [*trees, ridge_member("neighbours", columns.near, known)]
    if evidence < _EVIDENCE:
        return Committee.of(members, known, by_agreement=settings.meta)

    smoothed = _smoothed(pair, columns)
    members += [ridge_member(n, x, known, _SMOOTHED_PENALTIES[n]) for n, x in smoothed.items()]
    if not settings.meta:
        return Committee.of(members, known, by_agreement=False)

    graphs = [NeighbourPrior(pair.source), NeighbourPrior(pair.target)]
    priors = _neighbour_priors(own, graphs, known)
    first = teacher = Committee.of(members + priors, known, by_agreement=True)

    def self_trained(name: str, x: Features, teacher: Committee) -> Member:
        penalties = _SMOOTHED_PENALTIES.get(name, PENALTIES)
        return self_trained_member(name, x, known, teacher.joint, settings.align, penalties)

    # Smoothed features show the target's clusters best, so their members teach the rest.
    for _ in range(_ROUNDS):
        taught = [self_trained(name, x, teacher) for name, x in smoothed.items()]
        teacher = Committee.of(taught, known, by_agreement=True)
    teacher = Committee.of([*taught, first.joint], known, by_agreement=True)
    taught.append(self_trained("neighbours", columns.near, teacher))
    taught.append(again := self_trained("own features", columns.own, teacher))
    again = again._replace(source=own[0].source.index_copy(0, known.rows, again.source))
    taught += [*_neighbour_priors([again], graphs, known), priors[0], *trees]
    return first.revised(Committee.of(taught, known, by_agreement=True))


def _smoothed(pair: Preparation, columns: _Columns) -> dict[str, Features]:
    source, target = (
        transforms.diffused(x, transforms.adjacency_of(domain))
        for x, domain in zip(columns.one_hop, (pair.source, pair.target), strict=True)
    )
    return {
        "two hops": (source, target),
        "PageRank": columns.pagerank,
        "deep PageRank": columns.deep,
    }


def _own_features(x: Features, known: Known, centred: bool) -> list[Member]:
    """Members with a row for every source node, since unlabelled ones are neighbours too.

    Where there is an offset, class proportions may differ as well, so the uncentred member stays.
    """
    ridge = Ridge.fit(rows_at(x[0], known.rows), known.labels, len(known.priors), PENALTIES)
    source = ridge.scores(x[0]).index_copy_(0, known.rows, ridge.left_out)
    targets = {"own features": ridge.scores(x[1])}
    if centred:
        gap = source.mean(0) - targets["own features"].mean(0)
        targets["own features, centred"] = targets["own features"] + gap
    together = known.calibrated("", ridge.left_out, torch.cat([source, *targets.values()])).target
    source, *probabilities = together.split([len(source), *[len(x[1])] * len(targets)])
    return [Member(name, source, p) for name, p in zip(targets, probabilities, strict=True)]


def _neighbour_priors(
    own: list[Member], graphs: list[NeighbourPrior], known: Known
) -> list[Member]:
    """Each is rehearsed: the same fit without labels is made on the source, and scored there."""
    source = graphs[0].posterior(own[0].source, known.priors)
    targets = [graphs[1].posterior(member.target, known.priors) for member in own]
    members = [
        Member(member.name.replace("own features", "neighbour prior"), source[known.rows], target)
        for member, target in zip(own, targets, strict=True)
    ]
    source, target = graphs[0].smoothed(source), graphs[1].smoothed(torch.stack(targets).mean(0))
    members.append(Member(f"{members[0].name}, smoothed", source[known.rows], target))
    return [known.recalibrated(member) for member in members]


def _prepare(pair: Preparation, known: Known, settings: TougdaSettings) -> _Columns:
    log_weights(pair)
    featureless, projected = pair.featureless(), 0
    if not featureless:
        projected = _narrow(pair)
        pair.apply(transforms.Centring(column_moments(pair.source.x)[0].astype(np.float32)))
    own = 0 if featureless else pair.source.x.shape[1]
    pair.apply(*_centrality_ranks(pair, alone=featureless))
    width = pair.source.x.shape[1]
    own = own or width

    basis = np.zeros((width, min(own, _SMOOTH_WIDTH)), np.float32)
    if own <= _SMOOTH_WIDTH or projected == own:  # a projection starts with those directions
        np.fill_diagonal(basis, 1)
    else:
        domains = [d._replace(x=d.x[:, :own]) for d in (pair.source, pair.target)]
        basis[:own] = Covariance(domains).directions(_SMOOTH_WIDTH, steps=4)
    if settings.gates and not featureless:
        pair.fit_each(lambda domain: EdgeGates.fit(domain, own))

    def view(start: int, stop: int) -> Features:
        return pair.source.x[:, start:stop], pair.target.x[:, start:stop]

    # Ranks have the same mean in every graph, so they show no offset, but their smoothing has one.
    centred = settings.align and (featureless or _has_offset(view(0, own), known))
    pair.fit_each(lambda domain: Neighbourhoods.fit(domain, basis), shared=not centred)
    ends = [width + block * basis.shape[1] for block in range(4)]
    return _Columns(
        view(0, own),
        view(_SMOOTH_WIDTH if projected else 0, own),
        None if projected == own else view(projected, ends[1]),
        None if projected == own or featureless else view(projected, own),
        view(0, ends[1]),
        view(ends[0], ends[1]),
        view(ends[1], ends[2]),
        view(ends[2], ends[3]),
        centred,
    )


def _has_offset(x: Features, known: Known) -> bool:
    return has_offset(rows_at(x[0], known.rows), known, rows_at(x[1], some_rows(x[1])))


def _remove_offset(pair: Preparation, committee: Committee) -> None:
    """From every column. One network reads both domains, and would shun any that has an offset."""
    known, rows = committee.known, some_rows(pair.target.x)
    source, target = rows_at(pair.source.x, known.rows), rows_at(pair.target.x, rows)
    guesses = committee.joint.target[rows].argmax(1)
    offset = class_aware_offset(source, known, target, guesses).numpy()
    np.subtract(pair.target.x, offset, out=pair.target.x)  # a copy would set the peak of memory
    pair.chain += ((transforms.Centring(0 * offset), transforms.Centring(offset)),)


def _narrow(pair: Preparation) -> int:
    """Score the columns, and project any bag of words. Returns the width of that projection."""
    in_bag, idf = bag_of_words(pair.source.x, pair.target.x)
    tables = (transforms.columns_of(d.x, ~in_bag) for d in (pair.source, pair.target))
    pair.apply(NormalScores(in_bag, idf, *fit_normal_scores(*tables)))
    wide = len(in_bag) if (~in_bag).sum() > _WIDEST_TABLE else int(in_bag.sum())
    if not wide:
        return 0
    whole = wide == len(in_bag)
    domains = [d if whole else d._replace(x=d.x[:, :wide]) for d in (pair.source, pair.target)]
    covariance = Covariance(domains)
    parts = covariance.directions(_SMOOTH_WIDTH, steps=4), covariance.directions(_PRINCIPAL_WIDTH)
    basis = np.hstack(parts)
    sample = sp.vstack([sp.csr_array(d.x[:: 1 + d.x.shape[0] // 2000]) for d in domains]) @ basis
    basis /= np.sqrt(sample.var(axis=0).mean()) + 1e-12  # to the scale of the other columns
    kept = np.eye(len(in_bag) - wide, dtype=np.float32)
    pair.apply(transforms.Projection(scipy.linalg.block_diag(basis, kept)[: len(in_bag)]))
    return basis.shape[1]


def _centrality_ranks(pair: Preparation, alone: bool) -> list[transforms.Transform]:
    levels = (np.arange(256) + 0.5) / 256

    def quantiles(edge_index: torch.Tensor, nodes: int) -> Array:
        return np.quantile(structure.centralities(edge_index, nodes), levels, axis=0).T.copy()

    return [
        transforms.CentralityRanks(quantiles(d.edge_index, d.x.shape[0]), alone)
        for d in (pair.source, pair.target)
    ]
