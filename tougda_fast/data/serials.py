"""Columns that say where or when a row was recorded: row numbers, serial ids and time stamps.

In an export that is sorted by class they predict the source's labels perfectly, and mean nothing
in the target. Measurements may be sorted or unique too, so neither of those is enough to tell.
"""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np

from tougda_fast.data.arrays import Array
from tougda_fast.data.text import MISSING_MARKS

Sign: TypeAlias = Literal["serial", "steady"]

_FEW_VALUES = 10
_NEIGHBOURS = 30  # A measurement has so many, and no tie, with a chance of about (2/3)^30.
_UNIX_SECONDS = (9.4e8, 2.2e9)  # the years 2000 to 2039

_ID_NAME = re.compile(
    r"(\b(idx|no|nr|pk|row|seq|serial)|^(index|key|number|sequence)"
    # `userId` arrives as `userid`, so any word that ends so counts, but for some English ones.
    r"|\b(?!\w*(paid|acid|lipid|fluid|liquid|solid|valid|grid|oid)\b)(?!bid\b)\w*id"
    r"|\b(account|customer|item|node|order|record|row|tx|user) ?(index|key|no|num|number))\W*$"
    r"|^id "
)
# An invoice number is an id, and a Reynolds number is not.
_ID_OR_QUANTITY_NAME = re.compile(r"(\b(code|index|key|num|number|ref|sequence)|#)\W*$")
_DATE_NAME = re.compile(
    r"timestamp|(?<!to )\b(date|datetime)\b| at$"
    r"|^(created|joined|modified|signup|updated) ?(at|on)?$"
)
_TIME_NAME = re.compile(r"\b(t|ts|time|epoch)$")
_QUANTITY_NAME = re.compile(
    r"\b(age|altitude|amount|area|balance|budget|byte|concentration|cost|count|days|depth|distance"
    r"|dose|duration|elevation|energy|frequency|gdp|height|hz|income|lat|latitude|length|lon"
    r"|longitude|market cap|mass|population|percentile|pressure|price|rank|rate|ratio|revenue"
    r"|salary|sales|score|since|size|speed|spend|temperature|voltage|volume|weight|width"
    r"|x|y|z)s?\b(?! id$)"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"([a-z]{3,9},? )?"  # the day of the week
    r"((19|20)\d\d([-/.]\d\d?[-/.]\d\d?|[-/](0[1-9]|1[0-2]))"
    r"|\d\d?[-/.]\d\d?[-/.](19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|(\d\d?\.?[ -])?{_MONTH}\.?[ -](\d\d?,? )?(\d\d)?\d\d)"
    r"(,?[ t]\d.*)?"  # the time
)


def serial_sign(name: str, values: Array) -> Sign | None:
    """What a numeric column's name and values show.

    Args:
        name: the column's name, as `column_key` gives it.
        values: float64 [rows], with NaN where missing. float32 would round long ids together.

    Returns:
        "serial" for a row number, id or time stamp. "steady" for a column that moves through the
        rows at a steady rate, which is one of those only if each domain has its own range.
        None for a measurement.
    """
    words = re.sub(r"[_.-]", " ", name)
    values = values[~np.isnan(values)]
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    distinct = 1 + np.count_nonzero(gaps)
    if distinct <= _FEW_VALUES:
        return None
    if name == "x" and (np.diff(values) == 1).all():  # R's name for a column of row numbers
        return "serial"
    if _QUANTITY_NAME.search(words):
        return None
    if _DATE_NAME.search(words) or _is_unix_time(ordered) or _are_packed_dates(ordered):
        return "serial"
    are_whole = (ordered == np.rint(ordered)).all()
    if are_whole and distinct > len(values) / 2 and _ID_NAME.search(words):
        return "serial"
    is_sorted = np.array_equal(values, ordered) or np.array_equal(values[::-1], ordered)
    if distinct < 0.9 * len(values):  # A coarse clock, such as a day's number, has ties.
        return "steady" if is_sorted and np.ptp(gaps[gaps > 0]) == 0 else None
    if _counts(gaps):
        return "serial"
    if not _is_evenly_spread(ordered):
        return None
    if are_whole and _ID_OR_QUANTITY_NAME.search(words):
        return "serial"
    if _TIME_NAME.fullmatch(words) or (is_sorted and _TIME_NAME.search(words)):
        return "serial"
    return "steady" if is_sorted else None


def are_dates(texts: Iterable[str]) -> bool:
    """Whether these folded texts are dates, with or without a time, apart from missing values."""
    present = [text for text in texts if text not in MISSING_MARKS]
    return bool(present) and all(map(_DATE.fullmatch, present))


def _counts(gaps: Array) -> bool:
    """Whether sorted values with these gaps were handed out, each once, rather than measured.

    Measurements that are dense enough to be one step apart also tie, at least half as often.
    """
    ties = np.count_nonzero(gaps == 0)
    neighbours = np.count_nonzero(gaps < 1.01 * gaps[gaps > 0].min()) - ties
    return bool(neighbours >= _NEIGHBOURS + 20 * ties)


def _is_unix_time(ordered: Array) -> bool:
    earliest, latest = _UNIX_SECONDS
    units = (1, 1e3, 1e6, 1e9)  # seconds to nanoseconds
    return any(earliest * unit <= ordered[0] and ordered[-1] <= latest * unit for unit in units)


def _are_packed_dates(ordered: Array) -> bool:
    """Such as 20240131, or 20240131235959."""
    for unit in (1, 1e4, 1e6):
        if ordered[0] >= 1900_00_00 * unit and ordered[-1] < 2100_00_00 * unit:
            month, day = np.divmod(ordered // unit % 10_000, 100)
            return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
    return False


def _is_evenly_spread(ordered: Array) -> bool:
    """The Kolmogorov-Smirnov test for a uniform distribution, at a level of about 0.001."""
    fraction = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    distance = abs(fraction - np.linspace(0, 1, len(ordered))).max()
    return len(ordered) >= _NEIGHBOURS and bool(distance < 2 / np.sqrt(len(ordered)))
