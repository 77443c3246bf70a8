import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_pdf import RendererPdf
from matplotlib.figure import Figure

from tougda_fast.reports import drawing
from tougda_fast.reports.charts import Bars, Histogram, Lines, Panels, colour

CURVE = Lines([{1: 40.0, 2: 60.0, 3: 50.0}])


@pytest.fixture
def written(monkeypatch):
    """Each piece of text that a PDF gets, and whether it was set as a formula."""
    texts, draw_text = {}, RendererPdf.draw_text

    def noted(self, gc, x, y, text, prop, angle, ismath=False, mtext=None):
        texts[text] = ismath
        draw_text(self, gc, x, y, text, prop, angle, ismath, mtext)

    monkeypatch.setattr(RendererPdf, "draw_text", noted)
    return texts


def test_names_in_a_pdf_stay_text(written):
    names = [r"$5 to \bad{ $10", "_other", "Ωμέγα → Жук"]
    content = drawing.pdf([Panels({"$x^$": CURVE}, list(enumerate(names)))])
    assert [written[name] for name in ("$x^$", *names)] == [False] * 4
    assert b"/Type3" not in content  # which publishers refuse


@pytest.mark.filterwarnings("error:Glyph")
def test_a_character_that_the_default_font_lacks_comes_from_another(written):
    name = "\N{SCRIPT SMALL G}"  # of matplotlib's own fonts, STIX has it
    assert len(drawing._fonts_for(name)) == 2
    drawing.pdf([Panels({name: CURVE})])
    assert name in written


def test_a_pdf_has_a_page_for_each_figure_even_one_without_values():
    figures = [Panels({"a": CURVE}), Panels({"b": Bars([], [], [])})]
    assert len(re.findall(rb"/Type /Page\b", drawing.pdf(figures))) == 2


def test_the_users_matplotlib_settings_change_nothing_and_are_kept():
    plain = drawing.svg(CURVE, 230, 130)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert drawing.svg(CURVE, 230, 130) == plain
        assert matplotlib.rcParams["font.size"] == 30


def test_epochs_are_whole_numbers():
    texts = ElementTree.fromstring(drawing.svg(CURVE, 480, 200)).findall(".//{*}text")
    assert [text.text for text in texts if float(text.text) < 10] == ["1", "2", "3"]


def test_a_histogram_counts_a_value_that_rounding_put_out_of_range():
    axes = Figure().add_subplot()
    Histogram(np.array([0.4999, 0.51, 0.8001, 1.0001]), 0.5, 1).draw(axes)
    heights = {k: bar.get_height() for k, bar in enumerate(axes.patches) if bar.get_height()}
    assert heights == {0: 50, 12: 25, 19: 25}


def test_many_classes_have_different_colours():
    assert len({matplotlib.colors.to_rgb(colour(number)) for number in range(100)}) == 100


@pytest.mark.slow
def test_matplotlib_is_loaded_only_to_draw_and_pyplot_never():
    program = """
import sys, tougda_fast.cli.train, tougda_fast.cli.study
from tougda_fast.reports import charts, drawing
assert "matplotlib" not in sys.modules
drawing.svg(charts.Lines([{1: 2.0}]), 230, 130)
drawing.pdf([charts.Panels({"a": charts.Lines([{1: 2.0}])})])
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
