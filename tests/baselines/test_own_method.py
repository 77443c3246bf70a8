import re
import runpy
from pathlib import Path

import numpy as np

from tests.samples import accuracy

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/own_method.py"


def test_the_example_learns_narrows_its_gap_and_loads():
    names = runpy.run_path(str(EXAMPLE))
    model, source, target = names["model"], names["source"], names["target"]
    assert accuracy(model, target) > 0.6
    np.testing.assert_array_equal(
        names["loaded"].predict_proba(target), model.predict_proba(target)
    )

    def gap(fitted):
        return np.square(np.cov(fitted.embed(source).T) - np.cov(fitted.embed(target).T)).mean()

    assert gap(model) < gap(type(model)(method=names["CORAL"], align=False).fit(source, target)) / 2


def test_the_page_shows_the_example():
    shown = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/own-method.md").read_text("utf-8"), re.S
    )
    assert shown[1] in EXAMPLE.read_text("utf-8")
