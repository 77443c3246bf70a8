"""Free text: how it is told from names and ids, and counted as words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import Matrix
from tougda_fast.data.attributes import Categories
from tougda_fast.data.text import MISSING_MARKS

MIN_ROWS = 3  # for a word to be kept. An edge and its reverse, which hold one cell, are two.
_MIN_WORDS = 4  # in the average cell of free text. People's names have fewer.
_MIN_RECURRING = 0.2  # the fraction of its words that another cell holds too
_SAMPLE = 2_000  # distinct cells, from which free text is recognised

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# The other scripts without spaces: Thai, Lao, Burmese, Khmer, hiragana and katakana.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff"
# A URL or an e-mail address, from the start of a run of ASCII letters, digits and signs.
_ADDRESS = re.compile(r"(?<![!-~])(?=[!-~]*?(://|www\.|\w@\w))[!-~]+")
_NAMING_COLUMN = re.compile(r"(\b|_)(\w*name|author|address|id|e?mail|url|path|hash)s?$")


def words_of(text: str) -> list[str]:
    """The words of folded text, without any URLs and e-mail addresses.

    In a script without spaces, each pair of neighbouring characters stands for a word.
    """
    words = []
    for spaced, unspaced in _word_pattern().findall(_prose(text)):
        pairs = [unspaced[i : i + 2] for i in range(len(unspaced) - 1)]
        words += pairs or [spaced or unspaced]
    return words


def is_free_text(name: str, columns: Sequence[Categories]) -> bool:
    """Whether a column, in all domains together, has several words a cell, and words that recur."""
    cells = sorted({cell for column in columns for cell in column.levels} - MISSING_MARKS)
    cells = cells[:: 1 + len(cells) // _SAMPLE]
    if _NAMING_COLUMN.search(name) or sum(map(_length, cells)) < _MIN_WORDS * len(cells):
        return False
    uses = Counter(word for cell in cells for word in {*words_of(cell)})
    return sum(count for count in uses.values() if count > 1) > _MIN_RECURRING * uses.total()


def fit_vocabulary(columns: Sequence[Categories]) -> list[str]:
    """The words that `MIN_ROWS` or more rows of all domains hold, the commonest first."""
    rows: Counter[str] = Counter()
    for column in columns:
        for cell, times in zip(column.levels, column.counts().tolist(), strict=True):
            rows.update(dict.fromkeys(words_of(cell), times))
    recurring = (word for word, count in rows.items() if count >= MIN_ROWS)
    return sorted(recurring, key=lambda word: (-rows[word], word))


def word_counts(column: Categories, vocabulary: list[str]) -> Matrix:
    """float32 CSR [rows, vocabulary]. Other words are not counted."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer=words_of, vocabulary=vocabulary, dtype=np.float32)
    return sp.csr_array(counter.transform([*column.levels, ""]))[column.codes]


def _prose(text: str) -> str:
    if text in MISSING_MARKS:
        return ""
    return _ADDRESS.sub(" ", unicodedata.normalize("NFKC", text))


def _length(text: str) -> float:
    """About how many words it has. Numbers and codes do not count."""
    text, han = re.subn(f"[{_HAN}]", " ", _prose(text))
    text, unspaced = re.subn(f"[{_UNSPACED}]", " ", text)
    spaced = sum(any(map(str.isalpha, s)) and not any(map(str.isdigit, s)) for s in text.split())
    return spaced + han / 2 + unspaced / 6


@cache
def _word_pattern() -> re.Pattern[str]:
    r"""`\w` alone would cut words at combining marks, such as the vowel signs of Hindi."""
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W{_HAN}{_UNSPACED}]"
    return re.compile(f"({letter}(?:{letter}|[{marks}])*)|([{_HAN}{_UNSPACED}]+)")
