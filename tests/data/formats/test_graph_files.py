import zipfile

import networkx as nx
import pytest

from tests.data.samples import contents, write
from tougda_fast.data import ReadOptions, as_domain, load_domain
from tougda_fast.errors import InputError

WRITERS = {"g.graphml": nx.write_graphml, "g.gexf": nx.write_gexf, "g.gml": nx.write_gml}
NAMES = ["ann", "bo", "cy", "dé"]


def people(kind=nx.Graph, role="party"):
    graph = kind()
    for i, name in enumerate(NAMES):
        graph.add_node(name, age=20.5 + i * i, **{role: "ab"[i % 2]})
    graph.add_weighted_edges_from([("ann", "bo", 2.0), ("bo", "cy", 0.5)])
    return graph


@pytest.mark.parametrize("name", [*WRITERS, "g.graphml.gz"])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_a_file_gives_what_its_graph_gives(tmp_path, name, kind):
    WRITERS[name.removesuffix(".gz")](people(kind), tmp_path / name)
    options = ReadOptions(label_column="party")
    domain = load_domain(tmp_path / name, options)
    assert contents(domain) == contents(as_domain(people(kind), options))
    assert domain.ids.tolist() == NAMES


@pytest.mark.parametrize("name", WRITERS)
def test_captions_are_neither_classes_nor_features(tmp_path, name):
    graph = people()
    nx.set_node_attributes(graph, {name: name.title() for name in NAMES}, "label")
    WRITERS[name](graph, tmp_path / name)
    domain = load_domain(tmp_path / name)
    assert domain.y is None and domain.x.num_columns == 2


@pytest.mark.parametrize("name", ["g.graphml", "g.gexf"])
def test_a_label_that_repeats_is_the_class_and_may_be_absent(tmp_path, name):
    graph = people(role="label")
    del graph.nodes["dé"]["label"]
    WRITERS[name](graph, tmp_path / name)
    assert contents(load_domain(tmp_path / name))["y"] == ["a", "b", "a", None]


def test_gephis_colours_and_layout_are_not_features(tmp_path):
    graph = people(role="label")
    for i, row in enumerate(graph.nodes.values()):
        row.update(x=0.5 * i, y=1.0, size=10.0, r=255 * (i % 2), g=0, b=0)
    nx.write_graphml(graph, tmp_path / "g.graphml")
    domain = load_domain(tmp_path / "g.graphml")
    assert domain.x.names == ("age",) and "b, g, r, size, x, y" in domain.notes[-1]


def test_a_gexf_attribute_called_label_wins_over_the_caption_and_defaults_apply(tmp_path):
    text = """<gexf xmlns="http://www.gexf.net/1.2draft" xmlns:viz="http://www.gexf.net/1.2draft/viz">
    <graph><attributes class="node"><attribute id="0" title="label" type="string">
    <default>b</default></attribute></attributes><nodes>
    <node id="1" label="Ann"><attvalues><attvalue for="0" value="a"/></attvalues>
    <viz:size value="3"/></node><node id="2" label="Bo"/><node id="3" label="Cy"/></nodes>
    <edges><edge source="1" target="2"/></edges></graph></gexf>"""
    domain = load_domain(write(tmp_path, {"g.gexf": text}) / "g.gexf")
    assert (domain.y.tolist(), domain.x.num_columns) == (["a", "b", "b"], 0)


def test_a_zipped_gml_file_may_repeat_edges_and_have_another_encoding(tmp_path):
    text = """Creator "me"\ngraph\n[\n node [ id 1 label "Zoë" value 0 graphics [ x 1.0 ] ]
    node [ id 2 label "Bo" value 1 ] edge [ source 1 target 2 ] edge [ source 2 target 1 ] ]"""
    with zipfile.ZipFile(tmp_path / "g.zip", "w") as archive:
        archive.writestr("g.gml", text.encode("cp1252"))
        archive.writestr("g.txt", "About this graph")
    domain = load_domain(tmp_path / "g.zip", ReadOptions(label_column="value", encoding="cp1252"))
    assert (domain.ids.tolist(), domain.y.tolist()) == (["Zoë", "Bo"], [0, 1])
    assert (domain.edge_index.tolist(), domain.x.num_columns) == ([[0, 1], [1, 0]], 0)


def test_an_undirected_file_has_no_direction_to_keep(tmp_path):
    nx.write_graphml(nx.path_graph(2), tmp_path / "g.graphml")
    domain = load_domain(tmp_path / "g.graphml", ReadOptions(directed=True))
    assert "`directed=True` changes nothing" in " ".join(domain.notes)
    assert domain.edge_index.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.graphml", '<!DOCTYPE g [<!ENTITY a "aa">]><graphml>&a;</graphml>', "XML entity a"),
        ("g.gexf", '<!DOCTYPE g [<!ENTITY a SYSTEM "a.txt">]><gexf>&a;</gexf>', "XML entity a"),
        ("g.graphml", "<graphml><graph/><graph/></graphml>", "holds 2 graphs"),
        ("g.graphml", "<graphml><graph>", "cannot be read .*line 1"),
        ("g.gml", "", "cannot be read"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_domain(write(tmp_path, {name: text}) / name)
