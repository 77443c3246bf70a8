"""The check that each column named in the reading options exists."""

from collections.abc import Sequence

from tougda_fast.data.domain import Domain
from tougda_fast.data.text import column_key, did_you_mean, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

_OPTIONS = "id_column", "label_column", "ignore", "categorical", "numeric", "text", "edge_columns"


def check_column_names(domains: Sequence[Domain], settled: ReadOptions = DEFAULT_OPTIONS) -> None:
    """Refuse a name in the domains' reading options that no table of any of them has.

    One domain alone may lack a column, as a target lacks the labels, so this needs them all.

    Args:
        domains: the source and target, or the data to predict.
        settled: options whose names need no check, such as those that a model was fitted with.
    """
    columns = frozenset[str]().union(*(domain.columns for domain in domains))
    if not columns:  # Benchmarks and arrays have no named columns.
        return
    for reading in (domain.reading for domain in domains if domain.reading):
        for option in _OPTIONS:
            known = columns | {*map(column_key, _names(settled, option))}
            if wrong := [name for name in _names(reading, option) if column_key(name) not in known]:
                hint = (
                    did_you_mean(wrong[0], columns) or f" There are {listed(sorted(columns), 12)}."
                )
                raise InputError(
                    f"`{option}=` names {wrong[0]!r}, but no column is called so.{hint}"
                )


def _names(options: ReadOptions, option: str) -> Sequence[str]:
    value = getattr(options, option)
    return [value] if isinstance(value, str) else value or ()
