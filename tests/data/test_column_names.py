import pytest

from tests.data.samples import network
from tougda_fast import TOUGDA
from tougda_fast.data import ReadOptions, load_domain, load_pair
from tougda_fast.data.column_names import check_column_names
from tougda_fast.data.loading import load_pairs
from tougda_fast.errors import InputError


@pytest.fixture
def pair(tmp_path):
    source = network(tmp_path / "s", "id,plan,height\na,x,1\nb,y,2\n", "start,end\na,b\n")
    return source, network(tmp_path / "t", "id,height\na,1\nb,2\n", "start,end,remark\na,b,hi\n")


def options(**changes):
    return ReadOptions(**{"label_column": "plan", "edge_columns": ("start", "end"), **changes})


@pytest.mark.parametrize(
    ("changes", "meant"),
    [
        ({"ignore": ["remarks"]}, "remark"),
        ({"categorical": ["hieght"]}, "height"),
        ({"numeric": ["hieght"]}, "height"),
        ({"label_column": "plans"}, "plan"),
        ({"id_column": "idd"}, "id"),
        ({"edge_columns": ("start", "ends")}, "end"),
    ],
)
def test_a_misspelt_column_is_refused_with_the_nearest_name(pair, changes, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'") as error:
        load_pair(*pair, options(**changes))
    assert f"`{next(iter(changes))}=`" in str(error.value)


def test_domains_that_were_read_apart_are_checked_when_fitted(pair):
    domains = [load_domain(path, options(ignore=["any_remarks"])) for path in pair]
    with pytest.raises(InputError, match="Did you mean 'remark'"):
        TOUGDA().fit(*domains)


def test_a_named_column_need_be_in_one_table_only(pair):
    source, target = load_pair(*pair, options(ignore=["Remark"]))
    assert (source.y.tolist(), target.y, target.edge_attr.num_columns) == (["x", "y"], None, 0)


def test_of_several_pairs_one_may_have_a_named_column(pair):
    source, target = pair
    without, _ = load_pairs([(source, source), (source, target)], options(ignore=["remark"]))
    check_column_names(without)
    with pytest.raises(InputError, match="names 'remark'"):
        load_pair(source, source, options(ignore=["remark"]))


def test_later_data_may_lack_what_the_model_was_fitted_with(pair):
    fitted = options(ignore=["gone"])
    check_column_names([load_domain(pair[1], fitted)], settled=fitted)
    with pytest.raises(InputError, match="names 'other'"):
        check_column_names([load_domain(pair[1], options(ignore=["other"]))], settled=fitted)


def test_one_domain_alone_refuses_only_a_name_that_nearly_spells_its_own_column(pair):
    with pytest.raises(InputError, match=r"`ignore=` names 'hieght'.*Did you mean 'height'"):
        load_domain(pair[0], options(ignore=["hieght"]))
    assert load_domain(pair[0], options(ignore=["remark", "height2"])).x.names == ("height",)
