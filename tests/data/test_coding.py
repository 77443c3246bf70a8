import json
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tests.data.samples import dense, network
from tougda_fast.data import Attributes, Domain, FeatureCoder, load_domain
from tougda_fast.errors import InputError


def table(**columns):
    return Domain([], pd.DataFrame(columns)).x


def matrix(values):
    return Attributes.from_matrix(values, "x")


def code(coder, attributes):
    values = coder.transform(attributes)
    assert values.dtype == np.float32
    assert values.shape == (len(attributes), coder.width)
    return dense(values).tolist()


def test_named_columns_take_natural_order_and_meet_unnamed_ones():
    named, unnamed = table(f10=[10], f2=[2], f1=[1]), matrix([[1, 2, 10]])
    for coder in map(FeatureCoder.fit, ([named], [unnamed], [named, unnamed])):
        assert code(coder, named) == code(coder, unnamed) == [[1, 2, 10]]


def test_a_missing_value_gets_the_median_of_all_fitted_domains():
    coder = FeatureCoder.fit([table(a=[1, None]), table(a=[3, 1000])])
    assert code(coder, table(a=[None, 7.0])) == [[3], [7]]
    assert code(coder, table(a=["NA"])) == [[3]]


def test_categories_are_coded_jointly_and_unseen_ones_are_zero():
    coder = FeatureCoder.fit([table(c=["red", "Blue"]), table(c=["green", "blue "])])
    rows = code(coder, table(c=["BLUE", "red", "pink", None]))
    assert rows == [[1, 0, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]


def test_numbers_in_one_domain_and_text_in_another_are_categories_in_both():
    numbers, text = table(room=[7, 8]), table(room=["007", "4a"])
    coder = FeatureCoder.fit([numbers, text])
    assert coder.categories == {"room": ["4a", "007", "8"]}
    assert code(coder, numbers) == [[0, 1, 0], [0, 0, 1]]
    assert code(coder, text) == [[0, 1, 0], [1, 0, 0]]
    assert "categories in all" in coder.notes[0]


def test_nearly_unique_text_is_left_out_of_every_domain_and_not_needed_later():
    names = [f"person {i}" for i in range(30)]
    coder = FeatureCoder.fit([table(a=range(30), name=names), table(a=[1, 2], name=["x", "x"])])
    assert coder.notes == ("left out as nearly unique text: name",)
    assert code(coder, table(a=[5])) == code(coder, table(a=[5], name=["x"])) == [[5]]


def test_declared_categories_are_kept_however_many_but_the_width_is_bounded():
    many = table(c=pd.Categorical([f"v{i}" for i in range(1200)] + ["v999"]))
    coder = FeatureCoder.fit([many])
    assert coder.width == 1000
    assert "v999" in coder.categories["c"]
    assert sp.issparse(coder.transform(many))


def test_sparse_features_stay_sparse_and_no_features_have_no_width():
    sparse = matrix(sp.eye(3))
    assert isinstance(FeatureCoder.fit([sparse]).transform(sparse), sp.csr_array)
    assert code(FeatureCoder.fit([Attributes.empty(2)]), Attributes.empty(1)) == [[]]


def test_a_graph_without_edges_fits_any_edge_columns():
    coder = FeatureCoder.fit([table(a=[1], c=["x"]), Attributes.empty(0)])
    assert coder.transform(Attributes.empty(0)).shape == (0, 2)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (table(a=[1], b=[2]), table(a=[1], c=[2]), "only one domain has b, c"),
        (table(a=[1], c=["x"]), table(a=[1]), "column c is in one domain only"),
        (matrix([[1, 2]]), matrix([[1]]), "2 and 1 columns"),
        (table(a=[1]), matrix([[1, 2]]), "2 numeric columns where 1"),
        (table(a=[1]), Attributes.empty(1), "0 numeric columns where 1"),
    ],
)
def test_domains_whose_features_differ_are_refused(first, second, message):
    with pytest.raises(InputError, match=f"do not match: .*{message}"):
        FeatureCoder.fit([first, second])
    with pytest.raises(InputError, match="do not match"):
        FeatureCoder.fit([first]).transform(second)


def test_text_where_the_model_had_numbers_is_refused():
    with pytest.raises(InputError, match="numbers in a, but here it holds 'high'"):
        FeatureCoder.fit([table(a=[1.5])]).transform(table(a=["high"]))


def test_a_coder_survives_json_with_sorted_keys():
    data = table(a=[1, None], c10=["x", "y"], c2=["p", "p"])
    coder = FeatureCoder.fit([data])
    again = FeatureCoder.from_json(json.loads(json.dumps(coder.to_json(), sort_keys=True)))
    assert again == coder
    assert code(again, data) == code(coder, data)


@pytest.mark.parametrize("damage", [{"fills": []}, {"categories": 3}, {"num_numeric": "x"}])
def test_a_corrupt_coder_is_refused(damage):
    with pytest.raises(InputError, match="corrupt"):
        FeatureCoder.from_json({**FeatureCoder.fit([table(a=[1])]).to_json(), **damage})


def test_a_number_is_one_category_however_it_is_spelt():
    spellings = ["10", "2.5", "x"], ["10.0", "2.50", "10"]
    coder = FeatureCoder.fit([table(c=pd.Categorical(cells)) for cells in spellings])
    assert coder.categories == {"c": ["2.5", "10", "x"]}
    assert code(coder, table(c=["10.00", "x"])) == [[0, 1, 0], [0, 0, 1]]


def test_a_final_full_stop_or_wide_letters_make_no_other_category():
    cities = table(c=["Rio", "rio.", "\uff32\uff49\uff4f"])
    assert code(FeatureCoder.fit([cities]), cities) == [[1]] * 3


def test_versions_that_a_domain_tells_apart_stay_apart():
    assert FeatureCoder.fit([table(c=["3.1", "3.10", "x", "y", "z"])]).width == 5


@pytest.mark.parametrize(
    ("levels", "rows"), [(["10", "10.0"], [[1, 0], [0, 1]]), (["10.0", "x"], [[1, 0], [1, 0]])]
)
def test_saved_categories_match_as_written_before_they_match_by_value(levels, rows):
    coder = FeatureCoder(0, [], [], {"c": levels})
    assert code(coder, table(c=pd.Categorical(["10", "10.0"]))) == rows


@pytest.mark.slow
def test_time_is_linear_in_the_number_of_named_columns(tmp_path):
    def seconds(width):
        names = ",".join(f"f{i}" for i in range(width))
        rows = "".join(f"{row}{f',{row % 3}' * width}\n" for row in range(5))
        folder = network(tmp_path / str(width), f"id,{names}\n{rows}", "source,target")
        start = time.process_time()
        x = load_domain(folder).x
        assert FeatureCoder.fit([x, x]).transform(x).shape == (5, width)
        return time.process_time() - start

    assert seconds(20_000) < 20 * seconds(2_000)
