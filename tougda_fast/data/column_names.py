"""The check that each column named in the reading options exists."""

import difflib
import re
from collections.abc import Sequence

from tougda_fast.data.domain import Domain
from tougda_fast.data.text import column_key, did_you_mean, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

_OPTIONS = "id_column", "label_column", "ignore", "categorical", "numeric", "text", "edge_columns"
_ONE_SLIP = 0.8  # difflib's likeness of two names of five letters that differ in one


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
                raise _no_such_column(option, wrong[0], columns)


def check_spelling(domain: Domain) -> None:
    """Refuse a name in one domain's reading options that nearly spells one of its other columns.

    A name that is like none of them may be another domain's, and so may `f2` beside `f1`.
    """
    if domain.reading is None:
        return
    named = [(option, name) for option in _OPTIONS for name in _names(domain.reading, option)]
    others = domain.columns - {column_key(name) for _, name in named}
    for option, name in named:
        if (key := column_key(name)) in domain.columns or name in _names(DEFAULT_OPTIONS, option):
            continue
        close = frozenset(difflib.get_close_matches(key, others, 1, _ONE_SLIP))
        if any(re.sub(r"\d", "", column) != re.sub(r"\d", "", key) for column in close):
            raise _no_such_column(option, name, close)


def _no_such_column(option: str, name: str, columns: frozenset[str]) -> InputError:
    hint = did_you_mean(name, columns) or f" There are {listed(sorted(columns), 12)}."
    return InputError(f"`{option}=` names {name!r}, but no column is called so.{hint}")


def _names(options: ReadOptions, option: str) -> Sequence[str]:
    value = getattr(options, option)
    return [value] if isinstance(value, str) else value or ()
