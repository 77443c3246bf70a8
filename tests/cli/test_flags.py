import pytest

from tougda_fast.cli.arguments import Predict, Train
from tougda_fast.cli.flags import naming_flags, without_repeats


@pytest.mark.parametrize(
    ("mention", "flag"),
    [
        ("`label_column=`", "--label-column"),
        ('`decimal="comma"`', "--decimal comma"),
        ("`ignore=['age', 'city']`", "--ignore age city"),
        ("`directed=True`", "--directed"),
        ("`align=True`", "--align True"),
        ("`encoder=`", "`encoder=`"),
    ],
)
def test_an_argument_in_a_message_becomes_its_flag_if_it_has_one(mention, flag):
    assert naming_flags(f"Pass {mention}.") == f"Pass {flag}."


@pytest.mark.parametrize("command", [Train, Predict])
def test_a_repeated_list_flag_has_all_its_values(command):
    words = ["first", "--ignore=a", "--json", "--ignore", "b", "c", "--json"]
    assert without_repeats(command, words) == ["first", "--ignore", "a", "b", "c", "--json"]


@pytest.mark.parametrize(
    "words",
    [
        "--source A --source B",
        "--epochs=1 --epochs 2",
        "--label-column a --label_column b",
        "--directed --no-directed",
    ],
)
def test_any_other_repeated_flag_is_refused(tougda, words):
    assert "is given twice" in tougda("train", *words.split(), fails=True).message
