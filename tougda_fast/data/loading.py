"""From a benchmark's name or a path to a `Domain`."""

import difflib
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias

from tougda_fast.data.benchmarks.registry import BENCHMARKS, CDNE_ACM, SUITES, Benchmark
from tougda_fast.data.column_names import check_column_names, check_spelling
from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.paths import is_data, read_path
from tougda_fast.data.labels import spelled_as
from tougda_fast.data.splitting import split_domains
from tougda_fast.data.text import listed
from tougda_fast.errors import InputError, NotClassesError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

Name: TypeAlias = str | os.PathLike[str]
_SPLIT = re.compile(r"(?P<whole>.+):(?P<by>density|size):(?P<index>\d+)/(?P<parts>\d+)")


def load_domain(name_or_path: Name, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    """Read a benchmark, a user's files, or a block of either, such as `NCI1:density:0/4`.

    Args:
        name_or_path: a benchmark's name, or a path in one of the formats of docs/formats.md.
        options: how a user's files are read. They may name columns that only another domain has,
            so a name is refused here only if it nearly spells a column. `fit` checks the rest.

    Raises:
        InputError: saying what is wrong with the data, and where.
    """
    domain = read_named(name_or_path, options)
    check_spelling(domain)
    return domain


def read_named(name_or_path: Name, options: ReadOptions) -> Domain:
    """`load_domain`, for callers that check the options' names against all of their domains."""
    text = os.fspath(name_or_path)
    if split := _SPLIT.fullmatch(text):
        index, parts = int(split["index"]), int(split["parts"])
        if index >= parts:
            raise InputError(f"{text}: the {parts} parts are numbered from 0 to {parts - 1}.")
        by: Literal["density", "size"] = "size" if split["by"] == "size" else "density"
        return split_domains(read_named(split["whole"], options), parts, by)[index]
    if benchmark := _benchmark(name_or_path):
        return benchmark.load(text.partition(":")[2].lower())
    if not text or not os.path.exists(path := os.path.expanduser(text)):
        raise _unknown(text, "is neither a file, a folder nor a benchmark")
    domain = read_path(Path(path), options).read_with(options)
    return domain.renamed(domain.name.encode(errors="replace").decode())  # a path may be any bytes


def read_target(read: Callable[[ReadOptions], Domain], options: ReadOptions) -> Domain:
    """`read(options)` for data whose labels are only scored, so need not be classes at all."""
    try:
        return read(options)
    except NotClassesError:
        domain = read(replace(options, ignore=(*options.ignore, options.label_column)))
    note = "the labels look like names or measurements, not classes, so nothing is scored"
    return domain.renamed(domain.name, note)


def load_pair(
    source: Name | None, target: Name, options: ReadOptions = DEFAULT_OPTIONS
) -> tuple[Domain, Domain]:
    """Read a labelled source and a target, and check the options against both.

    Args:
        source: as for `load_domain`, or None for the usual source of a benchmark.
        target: as for `load_domain`. Its labels, if it has any, are only scored against.
        options: how a user's files are read.

    Returns:
        The source and the target.
    """
    source = usual_source(os.fspath(target)) if source is None else source
    return load_pairs([(source, target)], options)[0]


def load_pairs(
    pairs: Iterable[tuple[Name, Name]], options: ReadOptions
) -> list[tuple[Domain, Domain]]:
    """`load_pair` for each source and target. The options may name a column of any of them."""
    domains = []
    for source, target in pairs:
        domains.append(read_named(_in_pair(source, target, "train"), options))
        domains.append(read_target(partial(read_named, _in_pair(target, source, "test")), options))
    check_column_names(domains)
    columns = [column for domain in domains for column in domain.columns]
    domains = [domain.with_columns(columns) for domain in domains]  # so that any two may be fitted
    return [_comparable(*pair, options) for pair in zip(domains[::2], domains[1::2], strict=True)]


def _comparable(first: Domain, second: Domain, options: ReadOptions) -> tuple[Domain, Domain]:
    """A source that has labels, and a target whose labels can be compared with them."""
    if first.y is None:
        raise InputError(
            f"the source, {first.name}, has no labels. In a table they are read from the column "
            f"{options.label_column!r}; to name another, pass `label_column=`."
        )
    if first.y.dtype.kind == "U":  # never the other way: the target's labels must change nothing
        second = second.with_text_labels()
    if unseen := unseen_labels(first, second):
        note = f"labels that the source lacks are never predicted: {listed(unseen)}"
        second = second.renamed(second.name, note)
    return first, second


def unseen_labels(source: Domain, target: Domain) -> list[str]:
    """The target's classes that the source does not have, as text."""
    known = set(source.classes.astype(str))
    return [text for text in spelled_as(source.classes, target.classes) if text not in known]


def usual_source(target_name: str) -> str:
    """The benchmark from which `target_name` is usually adapted: the first other of its suite."""
    if split := _SPLIT.fullmatch(target_name):
        return f"{split['whole']}:{split['by']}:{int(int(split['index']) == 0)}/{split['parts']}"
    benchmark = _benchmark(target_name)
    if benchmark is None:
        raise _unknown(target_name, "is not a benchmark, so pass `source=`")
    if benchmark.suite == "ogb":
        return f"{benchmark.name}:train"
    if benchmark.suite not in SUITES:
        raise InputError(
            f"{benchmark.name} is a single set. Split it, as in {benchmark.name}:density:1/2, or "
            "pass `source=`."
        )
    own = benchmark.name.removesuffix("-cdne")
    return next(name for name in SUITES[benchmark.suite] if name != own)


def _benchmark(name: Name) -> Benchmark | None:
    """The benchmark of this name, unless a user's own data lies at that path."""
    if not isinstance(name, str):
        return None
    benchmark = BENCHMARKS.get(name.partition(":")[0].lower())
    return None if benchmark is None or is_data(Path(name)) else benchmark


def _in_pair(name: Name, partner: Name, role: str) -> Name:
    """Settle the names that mean different things in different pairs."""
    benchmark, other = _benchmark(name), _benchmark(partner)
    if benchmark is None or ":" in os.fspath(name):
        return name
    if benchmark.name == "ACMv9" and other is not None and other.suite == "cdne":
        return name if other.name == CDNE_ACM else CDNE_ACM
    return f"{benchmark.name}:{role}" if benchmark.suite == "ogb" else name


def _unknown(text: str, problem: str) -> InputError:
    close = difflib.get_close_matches(text.lower(), BENCHMARKS, 1)
    hint = f" Did you mean {BENCHMARKS[close[0]].name}?" if close else ""
    return InputError(f"{text!r} {problem}.{hint} `tougda datasets` lists the benchmarks.")
