import pytest

from tests.data.samples import write
from tougda_fast.data import load_domain
from tougda_fast.errors import InputError


def read(folder, docs):
    return load_domain(write(folder, {"g_docs.txt": docs, "g_edgelist.txt": "0,1\n1,0\n1,1\n"}))


def test_rows_that_only_resemble_binary_ones_keep_their_values(tmp_path):
    domain = read(tmp_path, "0.0, 1.0\r\n1.1, 0.0\r\n0.1, 2.0\r\n10,1.0")
    values = domain.x.numeric.toarray().ravel()
    assert values == pytest.approx([0, 1, 1.1, 0, 0.1, 2, 10, 1])


@pytest.mark.parametrize("row", ["1.0", "1.0, x", "1.0, nan"])
def test_a_damaged_row_is_placed(tmp_path, row):
    with pytest.raises(InputError, match=r"g_docs\.txt, line 2"):
        read(tmp_path, f"0.0, 1.0\n{row}")
