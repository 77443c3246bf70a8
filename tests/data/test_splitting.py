import pytest

from tests.data.samples import TU, write
from tougda_fast.data import load_domain, split_domains
from tougda_fast.errors import InputError


@pytest.mark.parametrize(("by", "ids"), [("density", [2, 3, 1]), ("size", [2, 1, 3])])
def test_parts_ascend_and_ties_keep_their_order(tmp_path, by, ids):
    parts = split_domains(load_domain(write(tmp_path, TU)), 3, by)
    assert [part.ids.item() for part in parts] == ids


def test_more_parts_than_graphs_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot make 4 parts"):
        split_domains(load_domain(write(tmp_path, TU)), 4)
