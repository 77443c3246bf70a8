import numpy as np
import pandas as pd
import pytest

from tests.data.samples import WAYS, through
from tougda_fast.data import Domain, FeatureCoder, ReadOptions

ROWS = 300
COUNT = np.arange(ROWS)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(COUNT // 20, "D")


def fitted(name, make, **options):
    """The coder of a source, and a target that carries on from it, with this column and `f`."""
    domains = []
    for part in (0, 1):
        frame = pd.DataFrame({name: make(np.random.default_rng(part), part), "f": COUNT % 3})
        domains.append(Domain([], frame, reading=ReadOptions(**options)).x)
    return FeatureCoder.fit(domains)


CANNOT_TRANSFER = {
    "row number": ("a", lambda r, part: COUNT),
    "shuffled": ("a", lambda r, part: r.permutation(COUNT + part * ROWS)),
    "steps": ("a", lambda r, part: 0.1 * COUNT),
    "gaps": ("a", lambda r, part: r.permutation(r.integers(1, 5, ROWS).cumsum())),
    "missing": ("a", lambda r, part: np.where(COUNT % 7, COUNT, np.nan)),
    "past float32": ("a", lambda r, part: 10**14 + COUNT),
    "named id": ("Order No.", lambda r, part: r.choice(10**8, ROWS, replace=False)),
    "joined name": ("PassengerId", lambda r, part: r.choice(10**8, ROWS, replace=False)),
    "repeated id": ("customer_id", lambda r, part: 977 * r.integers(ROWS, size=ROWS)),
    "named number": ("policy number", lambda r, part: r.choice(10**8, ROWS, replace=False)),
    "from R": ("X", lambda r, part: 1 + COUNT),
    "coarse clock": ("day", lambda r, part: 15 * part + COUNT // 20),
    "running on": ("a", lambda r, part: part * 1e6 + r.uniform(1, 900, ROWS).cumsum()),
    "seconds": ("a", lambda r, part: 1.7e9 + r.uniform(0, 60, ROWS)),
    "milliseconds": ("a", lambda r, part: 1.7e12 + r.exponential(1e7, ROWS).round()),
    "named time": ("time", lambda r, part: r.permutation(r.exponential(1, ROWS).cumsum())),
    "spreadsheet days": ("signup date", lambda r, part: 45000 + COUNT // 9),
    "packed dates": ("a", lambda r, part: DAYS.strftime("%Y%m%d").astype(int)),
    "dates": ("a", lambda r, part: DAYS),
    "text dates": ("a", lambda r, part: DAYS.strftime("%d/%m/%Y")),
    "dates in words": ("a", lambda r, part: DAYS.strftime("%B %d, %Y")),
}
MEASUREMENTS = {
    "sorted": ("a", lambda r, part: np.sort(r.uniform(18, 80, ROWS))),
    "sorted with ties": ("a", lambda r, part: np.sort(r.integers(0, ROWS, ROWS))),
    "sorted and shifted": ("a", lambda r, part: np.sort(r.normal(20 * part, 1, ROWS))),
    "unique": ("a", lambda r, part: r.choice(10**5, ROWS, replace=False)),
    "apart": ("a", lambda r, part: r.uniform(part, part + 1, ROWS)),
    "billions": ("a", lambda r, part: r.lognormal(21, 1, ROWS).round()),
    "durations": ("response time", lambda r, part: np.sort(r.lognormal(0, 1, ROWS))),
    "a grid": ("x", lambda r, part: COUNT / 2),
    "a whole number": ("Reynolds number", lambda r, part: r.lognormal(9, 1, ROWS).round()),
    "ends like an id": ("total paid", lambda r, part: r.choice(10**5, ROWS, replace=False)),
    "to date": ("orders to date", lambda r, part: r.poisson(30, ROWS)),
    "like Unix times": ("frequency", lambda r, part: r.uniform(1e9, 2e9, ROWS)),
    "sorted grades": ("a", lambda r, part: COUNT // 20),
    "an index": ("body mass index", lambda r, part: r.normal(25, 4, ROWS)),
    "few values": ("site id", lambda r, part: COUNT % 4),
}


@pytest.mark.parametrize("case", CANNOT_TRANSFER)
def test_a_column_that_cannot_transfer_is_left_out_with_a_note(case):
    coder = fitted(*CANNOT_TRANSFER[case])
    assert (coder.names, coder.width) == (["f"], 1)
    assert coder.notes[0].startswith("left out as")


@pytest.mark.parametrize("case", MEASUREMENTS)
def test_a_measurement_is_kept(case):
    assert fitted(*MEASUREMENTS[case]).width == 2


def test_a_user_may_insist_on_a_column():
    assert fitted("a", lambda r, part: COUNT, numeric=["A"]).names == ["a", "f"]
    assert fitted("a", lambda r, part: DAYS, categorical=["a"]).width == 1 + 15


@pytest.mark.parametrize("way", WAYS)
def test_a_row_number_is_left_out_however_it_arrives_and_is_not_needed_later(tmp_path, way):
    domain = through(way, tmp_path, {"a": COUNT, "f": COUNT % 2})
    coder = FeatureCoder.fit([domain.subset([0, 1]).x])
    assert coder.transform(Domain([], pd.DataFrame({"f": [5]})).x).tolist() == [[5]]


def test_a_coder_that_was_fitted_with_a_row_number_keeps_it():
    saved = {"num_numeric": 1, "names": ["a"], "fills": [0], "categories": [], "notes": []}
    x = Domain([], pd.DataFrame({"a": COUNT})).x
    assert FeatureCoder.from_json(saved).transform(x)[:, 0].tolist() == COUNT.tolist()
