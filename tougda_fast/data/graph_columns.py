"""Which columns of whole graphs a model reads.

A table of graphs often holds outcomes and remarks beside the label. So a column that cannot be a
feature of both domains is left out, where one of the nodes' would be refused.
"""

from collections.abc import Iterator

import numpy as np

from tougda_fast.data.arrays import Array
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.coding import FeatureCoder
from tougda_fast.data.descriptors import DESCRIPTORS, descriptor_columns
from tougda_fast.data.domain import Domain
from tougda_fast.data.limits import MAX_GRAPH_WORDS
from tougda_fast.data.text import MISSING_MARKS, column_key, listed, natural_key
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS


def fit_graph_coder(source: Domain, target: Domain) -> tuple[FeatureCoder | None, list[str]]:
    """The coding of the graphs' columns, or None if none is of use; and notes on those left out.

    The target's labels play no part.
    """
    tables = [source.graph_attr, target.graph_attr]
    if any(table.names is None and table.num_columns for table in tables):  # matched by position
        if all(table.num_columns for table in tables):
            return FeatureCoder.fit(tables), []
        return None, ["left out the graph columns, which only one has"]
    first, second = ({name for name, _ in _filled_columns(table)} for table in tables)
    copies, notes = _copies_of_the_label(source) & second, []
    if lone := sorted(first ^ second, key=natural_key):
        notes.append(f"left out the graph columns that only one has: {listed(lone)}")
    if copies:
        notes.append(
            "left out the graph columns that repeat the source's label: "
            f"{listed(sorted(copies))} (to keep a column, pass `categorical=` or `numeric=`)"
        )
    kept = (first & second) - copies
    coder = FeatureCoder.fit([table.select(kept) for table in tables], MAX_GRAPH_WORDS)
    return (coder, notes) if coder.width else (None, [*notes, *coder.notes])


def graph_columns_for(coder: FeatureCoder, domain: Domain) -> Attributes:
    """What `coder` is to transform. Molecules without descriptors have them as missing values."""
    table = domain.graph_attr
    if coder.names and {*coder.names} <= {*DESCRIPTORS} and table.names != DESCRIPTORS:
        return descriptor_columns([None] * len(table))
    if not table.num_columns:
        wanted = listed(coder.columns) or "`graph_attr=`"
        raise InputError(f"the model was fitted with {wanted}, which this data lacks.")
    return table


def _filled_columns(table: Attributes) -> Iterator[tuple[str, Array]]:
    """Each named column that holds a value, as numbers [rows] with NaN where one is missing."""
    columns = {name: table.numeric[:, i] for name, i in table.positions.items()}
    for name, column in table.categorical.items():
        is_missing = np.isin(column.levels, [*MISSING_MARKS]) & (not column.declared)
        columns[name] = np.where(np.append(is_missing, True)[column.codes], np.nan, column.codes)
    return ((name, values) for name, values in columns.items() if not np.isnan(values).all())


def _copies_of_the_label(source: Domain) -> set[str]:
    """The columns that vary, but never within a class: the label's other names, and flags of it."""
    if source.y is None:
        return set()
    reading = source.reading or DEFAULT_OPTIONS
    asked = *reading.categorical, *reading.numeric, *reading.text
    wanted = {*DESCRIPTORS, *map(column_key, asked)}
    _, classes = np.unique(source.y[source.labelled], return_inverse=True)

    def follows_the_class(values: Array, classes: Array) -> bool:
        pairs = np.unique(np.column_stack([classes, values]), axis=0)
        return len(np.unique(pairs[:, 1])) > 1 and len(pairs) == len(np.unique(classes))

    def is_copy(values: Array) -> bool:
        """An empty cell may be a gap in the copy, or its way to say "no"."""
        known = ~np.isnan(values)
        return follows_the_class(values[known], classes[known]) or follows_the_class(
            np.where(known, values, np.inf), classes
        )

    columns = _filled_columns(source.graph_attr)
    return {n for n, values in columns if n not in wanted and is_copy(values[source.labelled])}
