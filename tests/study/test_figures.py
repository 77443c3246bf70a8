import pytest

from tests.fixtures.pairs import QUICK
from tests.reports.pages import rows, sections_of, text
from tests.study.records import record
from tougda_fast.data.generated import generated_network
from tougda_fast.reports import embeddings
from tougda_fast.study import figures, run_study
from tougda_fast.study.tables import Results


def test_a_curve_is_the_mean_over_seeds_and_each_method_keeps_its_colour():
    runs = [
        record("a", "b", 0, 0.5) | {"curve": [0.25, 0.5]},
        record("a", "b", 1, 1.0) | {"curve": [0.75, 1.0]},
        record("b", "a", 0, 0.5, "mine") | {"curve": [0.5]},
    ]
    (figure,) = figures.accuracy_curves(Results(runs, "ab"))
    assert figure.legend == [(0, "gcn"), (1, "mine")]
    assert figure.charts["a → b"].curves == [{1: 50, 2: 75}, {}]
    assert figure.charts["b → a"].curves == [{}, {1: 50}]


def test_an_ablations_bar_is_its_mean_and_spread_in_percent():
    ablated = {"analysis": "ablations", "variation": "without"}
    runs = [record("a", "b", seed, 0.5) for seed in range(3)]
    runs += [record("a", "b", seed, 0.1 * seed + 0.1) | ablated for seed in range(3)]
    ((_, figure),) = figures.ablations(Results(runs, "ab"))
    (bars,) = figure.charts.values()
    assert bars.names == ["complete", "without"]
    assert [*bars.values, *bars.errors] == pytest.approx([50, 20, 0, 10])


def test_a_study_draws_each_figure_in_its_page_and_as_a_pdf(tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "tsne", lambda points: points[:, :2])
    names = "<script>", r"$\a$"
    domains = {name: generated_network(60, seed=seed) for seed, name in enumerate(names)}
    analyses = "ablations", "beta", "embeddings"
    run_study(domains, tmp_path, ["tougda"], 1, analyses=analyses, targets=names[1:], **QUICK)
    sections = sections_of((tmp_path / "report.html").read_text("utf-8"))
    charts = {title: len(part.findall(".//{*}svg")) for title, part in sections.items()}
    drawn = {"Accuracy over training": 1, "Weight of the bottleneck": 1, "Embeddings": 2}
    assert {title: count for title, count in charts.items() if count} == drawn
    assert " → ".join(names) in text(sections["Accuracy over training"])
    assert [row[-1] for row in rows(sections["Ablations"])] == [
        f"{row[2]} %" for row in rows(sections["Ablations"])
    ]
    pdfs = {file.stem: file.read_bytes()[:4] for file in tmp_path.glob("figures/*.pdf")}
    assert pdfs == dict.fromkeys(("accuracy", *analyses), b"%PDF")
