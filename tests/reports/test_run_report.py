import numpy as np
import pytest

from tests.fixtures.pairs import QUICK, read_pair
from tests.reports.pages import rows, sections_of, skip_drawing, text
from tougda_fast import TOUGDA, Domain
from tougda_fast.evaluation.scores import score
from tougda_fast.reports.run_report import run_report


def drawn(source, target, **settings):
    """The model, and the page's sections by title."""
    model = TOUGDA(**QUICK | settings).fit(source, target)
    probabilities = model.predict_proba(target)
    result = score(target, probabilities, model.model_.target_type) | {"runs": [{}]}
    return model, sections_of(run_report(model, model, source, target, probabilities, result))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    labels = "<script>alert(1)</script>", '=1+"猫"&'
    ids = [f"<script>{node}" for node in range(45)]
    source, target = read_pair("table", tmp_path_factory.mktemp("pair"), labels=labels, ids=ids)
    return target, *drawn(source.renamed("<script>"), target)


def test_labels_and_ids_stay_text(hostile):
    _, model, sections = hostile
    assert [row[0] for row in rows(sections["Class proportions"])] == list(model.classes_)
    assert rows(sections["Edges kept and dropped"])[0][0].startswith("<script>")


def test_the_confusion_matrix_has_true_classes_as_rows(hostile):
    target, model, sections = hostile
    scores, predicted = sections["Against the target's labels"], model.predict(target)
    assert rows(scores) == [
        [true, *(str(np.sum((target.y == true) & (predicted == said))) for said in model.classes_)]
        for true in model.classes_
    ]
    assert "ROC-AUC" in text(scores) and "Average precision" in text(scores)


def test_the_edges_listed_first_have_the_highest_and_lowest_gates(hostile):
    target, model, sections = hostile
    kept = model.keep_probability(target).mean(axis=0)
    tables = sections["Edges kept and dropped"].iter("table")
    for table, edge in zip(tables, (kept.argmax(), kept.argmin()), strict=True):
        assert rows(table)[0] == [*target.ids[target.edge_index[:, edge]], f"{kept[edge]:.3f}"]


def test_every_loss_and_setting_is_shown(hostile):
    _, model, sections = hostile
    charts = {caption.text for caption in sections["Losses"].iter("figcaption")}
    assert charts == {name for epoch in model.history_ for name in epoch["losses"]}
    names = {name.text for name in sections["Settings and versions"].iter("dt")}
    assert names > {*vars(model.settings_), "torch", "tougda_fast"}


def test_an_unlabelled_set_has_no_scores_and_its_edges_are_numbered_within_their_graph(tmp_path):
    source, target = read_pair("discrete_set", tmp_path)
    model, sections = drawn(source, target.without_labels())
    assert "Against the target's labels" not in sections
    graph, *ends, shown = rows(sections["Edges kept and dropped"])[0]
    first_node = target.ptr[target.ids.astype(str).tolist().index(graph)].item()
    edge = target.edge_index.T.tolist().index([first_node + int(end) for end in ends])
    kept = model.keep_probability(target).mean(axis=0)
    assert kept[edge] == kept.max() and shown == f"{kept.max():.3f}"


def test_large_domains_are_sampled_and_many_classes_cut():
    random = np.random.default_rng(0)
    domain = Domain(
        random.integers(900, size=(2, 900)), random.random((900, 2)), np.arange(900) % 40
    )
    _, sections = drawn(domain, domain, gates=False)
    plot = sections["Embeddings before and after adaptation"].find(".//{*}svg")
    assert len(plot.findall(".//{*}use")) == 400
    assert len(rows(sections["Against the target's labels"])) == 25
    assert "Gates are off" in text(sections["Edges kept and dropped"])


@pytest.mark.parametrize("settings", [{}, {"latent": 0, "out_width": 1}])
def test_the_smallest_pair_can_be_drawn(settings):
    no_edges = np.zeros((2, 0), int)
    _, sections = drawn(Domain(no_edges, y=[0, 1]), Domain(no_edges, y=[7]), **settings)
    assert "no edges" in text(sections["Edges kept and dropped"])


def test_every_member_is_shown_and_the_bars_fall_with_the_weights(hostile):
    _, model, sections = hostile
    section, weights = sections["The committee"], model.members_
    shown = sorted((name for name in weights if weights[name] >= 0.005), key=weights.get)[::-1]
    assert rows(section) == [[name, f"{100 * weights[name]:.1f} %"] for name in shown]
    assert all(name in text(section) for name in weights)
    assert "before any smoothing" in text(sections["Edges kept and dropped"])


@pytest.mark.parametrize("arguments", [{"recipe": "paper"}, {"method": "gcn"}], ids=str)
def test_a_model_without_a_committee_is_not_said_to_have_one(tmp_path, monkeypatch, arguments):
    skip_drawing(monkeypatch)
    model, sections = drawn(*read_pair("table", tmp_path), **arguments)
    page = " ".join(map(text, sections.values()))
    assert model.members_ == {} and "committee" not in page and "any smoothing" not in page
