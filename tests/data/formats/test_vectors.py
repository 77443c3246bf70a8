import numpy as np
import pytest
import torch

from tests.data.samples import WAYS, through
from tougda_fast.data import ReadOptions
from tougda_fast.errors import InputError

VALUES = np.array([[1.5, -2, 30], [0.25, 5, 6]])
SPELLINGS = {
    "list": lambda v: str(v.tolist()),
    "tuple of numpy scalars": lambda v: str(tuple(v)),
    "numpy": lambda v: np.array2string(v, max_line_width=10),
    "numpy's repr": lambda v: repr(v.astype("f4")),
    "torch": lambda v: str(torch.tensor(v)),
    "spaces": lambda v: " ".join(map(str, v)),
    "commas": lambda v: ",".join(map(str, v)),
    "semicolons": lambda v: ";".join(map(str, v)),
    "decimal commas": lambda v: ";".join(map(str, v)).replace(".", ","),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_vector_in_text_gives_a_column_for_each_element(tmp_path, spelling):
    x = through("csv", tmp_path, {"v": [*map(SPELLINGS[spelling], VALUES)]}).x
    assert (x.names, x.numeric.tolist()) == (("v0", "v1", "v2"), VALUES.tolist())


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", [np.ndarray.tolist, np.array])
def test_lists_and_arrays_are_vectors_and_an_empty_cell_is_missing(tmp_path, way, kind):
    x = through(way, tmp_path, {"v": [*map(kind, VALUES), None]}).x
    np.testing.assert_array_equal(x.numeric, [*VALUES, [np.nan] * 3])


@pytest.mark.parametrize("way", WAYS)
def test_vectors_of_different_lengths_are_refused_by_name(tmp_path, way):
    columns = {"tags": [[1, 2], [3, 4], [5, 6, 7]]}
    with pytest.raises(InputError, match=r"tags .* does not have 2 numbers"):
        through(way, tmp_path, columns)
    assert through(way, tmp_path, columns, ReadOptions(ignore=["tags"])).x.num_columns == 0


def test_a_vector_that_was_printed_in_part_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2: v .* not a whole vector"):
        through("csv", tmp_path, {"v": [np.zeros(2000), np.ones(2000)]})


@pytest.mark.parametrize(
    "cells", [["1,5", "2,25"], ["1 234", "5 678"], ["(0, 10]", "(10, 20]"], ["020 7946", "+44 20"]]
)
def test_numbers_bins_and_telephone_numbers_are_one_column(tmp_path, cells):
    assert through("csv", tmp_path, {"v": cells}).x.num_columns == 1


def test_an_element_never_replaces_another_column(tmp_path):
    with pytest.raises(InputError, match="the name v1, which is taken"):
        through("frame", tmp_path, {"v": [[1, 2]], "v1": [3]})
