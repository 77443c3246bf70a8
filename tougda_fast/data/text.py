"""Names and numbers as people write them."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from tougda_fast.data.arrays import Array

MISSING_MARKS = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-", "\u2013", "\u2014"}
)
_TRUTH = {"true": 1.0, "false": 0.0}
# Currency signs, and the spaces or apostrophes that group thousands.
_ORNAMENT = re.compile(r"\s*[$€£¥]\s*|(?<=\d)[\s'\u2019](?=\d{3}(?!\d))|\s*%$")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"
        r"|[+-]?inf(inity)?"
    )
    for mark, group in (".,", ",.")
}


def fold(text: object) -> str:
    """Text without the differences that nobody means: case, padding and Unicode form."""
    return unicodedata.normalize("NFC", str(text)).strip().casefold()


def column_key(name: object) -> str:
    """The form in which column names are compared: `Unit Price` is `unit_price`."""
    return re.sub(r"[\s_]+", "_", fold(name))


def natural_key(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts `f2` before `f10`."""
    parts = re.split(r"0*([0-9]+)", text)
    return [(len(part), part) if i % 2 else part for i, part in enumerate(parts)], text


def parse_number(text: str, mark: str = ".") -> float | None:
    """Folded `text` as a number with this decimal mark: NaN if missing, None if it is no number."""
    if text in MISSING_MARKS:
        return math.nan
    bare = _ORNAMENT.sub("", text).replace("\u2212", "-")
    if not _NUMBER[mark].fullmatch(bare):
        return _TRUTH.get(text)
    value = float(bare.replace("," if mark == "." else ".", "").replace(",", "."))
    return value / 100 if text.endswith("%") else value


def without_zero_decimals(text: str) -> str:
    """A decimal without zeros at its end: `10.0` is `10`. Other text stays, as `007` does."""
    if re.fullmatch(r"[+-]?\d+(\.\d*|,\d\d?)", text):  # `1,000` may be a thousand
        return text.replace(",", ".").rstrip("0").removesuffix(".")
    return text


def plain_word(text: str) -> str:
    """Folded text without a final full stop, and with full-width characters as ordinary ones."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def as_integers(texts: Array) -> Array | None:
    """int64, if that is exactly what the texts spell: not for `007`, `+7` or `7.0`."""
    try:
        joined = "".join(texts.tolist())
        numbers = texts.astype(np.int64)
    except (ValueError, TypeError, OverflowError):
        return None
    # Any other spelling that `int` accepts is longer than the plain one.
    digits = np.searchsorted(10 ** np.arange(1, 19), abs(numbers), "right") + 1 + (numbers < 0)
    return numbers if joined.isascii() and len(joined) == digits.sum() else None


def did_you_mean(name: str, columns: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the column closest to `name`; or nothing."""
    close = difflib.get_close_matches(column_key(name), sorted(columns), 1)
    return f" Did you mean {close[0]!r}?" if close else ""


def listed(items: Iterable[object], most: int = 6) -> str:
    """The first few items, for a message."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Such as `1 node` or `2,000 classes`."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
