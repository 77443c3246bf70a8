import hashlib
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tests.data.samples import WAYS, through
from tougda_fast import TOUGDA
from tougda_fast.data import Domain, FeatureCoder, ReadOptions
from tougda_fast.data.digest import domain_digest
from tougda_fast.data.limits import MAX_EDGE_WORDS, MAX_GRAPH_WORDS
from tougda_fast.data.words import words_of
from tougda_fast.errors import InputError
from tougda_fast.preprocessing.preprocessor import Preprocessor

FILLER = ["".join(letters) for letters in product("bdfgklmnprst", "aeiou", "lmnrs")]
FIRST, LAST = ["Ada", "Bo", "Cy", "Di", "Ed", "Flo"], ["Ames", "Berg", "Cole", "Dunn", "Eng"]
PEOPLE = list(product(FIRST, LAST))


def sentences(count, seed=0, words=FILLER[:20], between=" "):
    random = np.random.default_rng(seed)
    return [between.join(random.choice(words, 8)) for _ in range(count)]


def nodes(options=None, **columns):
    return Domain([], pd.DataFrame(columns), reading=options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("late, again: 2 days late!", ["late", "again", "2", "days", "late"]),
        ("ask a.b@example.org or (https://example.org/x?y=1) now", ["ask", "or", "now"]),
        ("größe और हिन्दी", ["größe", "और", "हिन्दी"]),
        ("新しいpc 猫", ["新し", "しい", "pc", "猫"]),
        ("n/a", []),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert words_of(text) == words


@pytest.mark.parametrize("way", WAYS)
def test_free_text_becomes_sparse_counts_of_the_words_that_recur(tmp_path, way):
    cells = ["Bal, bal and BAM once", None, *sentences(30)]
    x = through(way, tmp_path, {"review": cells, "age": 7}).x
    coder = FeatureCoder.from_json(FeatureCoder.fit([x]).to_json())
    assert coder.words == {"review": FILLER[:20]}
    assert coder.notes == ("review: free text, so counts of 20 words",)
    coded = coder.transform(x)
    assert sp.issparse(coded) and coded.dtype == np.float32
    assert coded[:2].toarray().tolist() == [[7, 2, 1] + [0] * 18, [7] + [0] * 20]


@pytest.mark.parametrize(
    "words",
    [
        ["质量", "很好", "发货", "太慢", "价格", "便宜"],
        ["อาหาร", "อร่อย", "ราคา", "แพงมาก", "บริการ"],
    ],
)
def test_text_without_spaces_is_free_text(words):
    coder = FeatureCoder.fit([nodes(review=sentences(30, words=words, between="")).x])
    assert words[0][:2] in coder.words["review"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("who", [f"{first} M. {last}" for first, last in PEOPLE]),
        ("full_name", [f"Dr {first} van der {last}" for first, last in PEOPLE]),
        ("who", [a + b + c for a, b, c in product("王李张", "小大文", "明华丽")]),
        ("who", [f"account {number:x}" for number in range(4000, 4030)]),
        ("ref", [f"ord-eu-web-new-{number}" for number in range(30)]),
        ("contact", [f"{first}.{last}@mail.example.org" for first, last in PEOPLE]),
        ("page", [f"https://example.org/all/the/people/{a}/{b}" for a, b in PEOPLE]),
        ("key", [hashlib.sha256(bytes(number)).hexdigest() for number in range(30)]),
        ("noise", [" ".join(FILLER[i : i + 5]) for i in range(0, 150, 5)]),
    ],
)
def test_names_ids_addresses_and_hashes_are_left_out(name, cells):
    coder = FeatureCoder.fit([nodes(**{name: cells}).x])
    assert (coder.width, coder.notes) == (0, (f"left out as nearly unique text: {name}",))


@pytest.mark.parametrize("way", WAYS)
def test_the_option_insists_on_words(tmp_path, way):
    columns = {"kind": ["red car", "red bike", "blue car"] * 3, "codes": ["07 12", "12", "07"] * 3}
    x = through(way, tmp_path, columns, ReadOptions(text=["Kind", "codes"])).x
    expected = {"codes": ["07", "12"], "kind": ["bike", "blue", "car", "red"]}
    assert FeatureCoder.fit([x]).words == expected


def test_the_option_is_checked_and_tells_domains_apart():
    with pytest.raises(InputError, match="`text=` names 'a', and so does"):
        ReadOptions(text="a", categorical="a")
    plain, asked, misspelt = (nodes(ReadOptions(text=t), bio=["x"]) for t in ((), "bio", "boi"))
    assert domain_digest(plain) != domain_digest(asked)
    assert "no word is in 3 rows" in FeatureCoder.fit([asked.x]).notes[0]
    with pytest.raises(InputError, match="`text=` names 'boi'"):
        Preprocessor.coding(misspelt, misspelt, edge_features=False)


def test_the_vocabulary_comes_from_both_domains_and_later_data_needs_the_column():
    first, second = (nodes(bio=sentences(30, words=FILLER[i : i + 10])).x for i in (0, 5))
    coder = FeatureCoder.fit([first, second])
    assert coder.words == {"bio": FILLER[:15]}
    assert coder.transform(nodes(bio=[np.nan, np.nan]).x).toarray().tolist() == [[0] * 15] * 2
    with pytest.raises(InputError, match="fitted with bio, which this data lacks"):
        coder.transform(nodes(age=[1]).x)


def test_free_text_in_one_domain_only_is_left_out():
    coder = FeatureCoder.fit([nodes(bio=sentences(30), age=1).x, nodes(age=[1, 2]).x])
    assert coder.columns == ["age"]


def test_the_words_of_graphs_and_edges_are_few_and_dense():
    frame = pd.DataFrame({"remark": sentences(400, words=FILLER)})
    edges = np.arange(800).reshape(-1, 2).T
    domain = Domain(edges, ptr=range(0, 801, 2), edge_attr=frame, graph_attr=frame)
    other = domain.subset(np.arange(10))
    fitted = Preprocessor.coding(domain, other, edge_features=True)
    prepared = fitted(domain)
    assert isinstance(prepared.graph_attr, np.ndarray)
    assert prepared.graph_attr.shape == (400, MAX_GRAPH_WORDS)
    assert prepared.edge_attr.shape == (400, MAX_EDGE_WORDS)
    assert f"the commonest {MAX_GRAPH_WORDS} of" in fitted.notes[1]


def test_a_label_that_only_the_text_tells_is_learned_and_no_cell_is_saved(tmp_path):
    def reviews(seed):
        random, y = np.random.default_rng(seed), np.arange(200) % 2
        tells = np.array([["poor", "late", "broken"], ["good", "quick", "sturdy"]])
        cells = [
            f"{text} {' '.join(random.choice(tells[label], 2))} secret{seed}x{i}"
            for i, (text, label) in enumerate(zip(sentences(200, seed, FILLER), y, strict=True))
        ]
        return Domain(random.integers(200, size=(2, 200)), pd.DataFrame({"review": cells}), y)

    source, target = reviews(0), reviews(1)
    TOUGDA(device="cpu").fit(source, target).save(tmp_path)
    assert TOUGDA.load(tmp_path).score(target) > 0.9
    saved = (tmp_path / "model.json").read_text()
    assert '"sturdy"' in saved and "secret" not in saved
