"""GraphML, GEXF and GML files, parsed by networkx, without what only serves to draw them."""

import io
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import networkx as nx

from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.networkx import read_networkx
from tougda_fast.data.formats.parsing import parsing
from tougda_fast.data.text import column_key, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

# In GraphML, the layout and colours of Gephi and of yEd arrive as ordinary attributes.
_DRAWING = ({"x", "y", "size", "r", "g", "b"}, {"x", "y", "shape_type"})
_MANY_NAMES = 20

Row = dict[str, Any]  # the attributes of one node or edge


def read_graph_file(file: File, name: str, options: ReadOptions) -> Domain:
    """One graph, read as a networkx graph is. It is directed if the file says so."""
    suffix = Path(file.name).suffix.lower()
    with parsing(file, "Export it again"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about ports, and keys without a type
        graph = _parse_gml(file) if suffix == ".gml" else _parse_xml(file, suffix)
    nodes, edges = list(graph.nodes.values()), [row for *_, row in graph.edges(data=True)]
    left_out = _keep_data(nodes, graph.graph.get("node_default", {}))
    left_out |= _keep_data(edges, graph.graph.get("edge_default", {}))
    captions = _pop_captions(graph, options)
    if suffix == ".gml" and _are_ids(captions, graph):  # GML's own ids are mere numbers
        graph = nx.relabel_nodes(graph, captions)
    elif any(caption != node for node, caption in captions.items()):
        left_out.add("label")
    if _are_ids(ids := _values(graph, column_key(options.id_column)), graph):
        graph = nx.relabel_nodes(graph, ids)
    domain = read_networkx([graph], False, options, name)
    note = f"left out as display attributes: {listed(sorted(left_out), 12)}"
    return domain.renamed(name, note) if left_out else domain


def _parse_gml(file: File) -> nx.Graph:
    # Published files repeat edges without declaring it, which networkx would refuse.
    text = re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", file.text(), count=1)
    return nx.parse_gml(text, label="id")


def _parse_xml(file: File, suffix: str) -> nx.Graph:
    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(f"{file} declares the XML entity {name}. Entities are never expanded.")

    with file.open() as stream:
        content = stream.read()
    scanner = expat.ParserCreate()
    scanner.EntityDeclHandler = refuse_entity
    scanner.Parse(content, True)
    root = ElementTree.fromstring(content)
    if (count := len(root.findall("{*}graph"))) > 1:
        raise InputError(f"{file} holds {count} graphs. Save each in a file of its own.")
    if suffix == ".graphml":
        return nx.read_graphml(io.BytesIO(content))
    # networkx would overwrite an attribute called label with the node's caption.
    declared = root.findall(".//{*}attributes[@class='node']/{*}attribute")
    for attribute in (a for a in declared if column_key(a.get("title")) == "label"):
        attribute.set("title", "Label")
        for node in root.iterfind(".//{*}node"):
            node.attrib.pop("label", None)
    return nx.read_gexf(io.BytesIO(ElementTree.tostring(root)))


def _keep_data(rows: list[Row], defaults: Row) -> set[str]:
    """Fill in the file's defaults, remove styles and timelines, and return the removed names."""
    present = {key for row in rows for key in row}
    removed = {key for keys in _DRAWING if keys <= present for key in keys}
    removed |= {key for row in rows for key, value in row.items() if _is_nested(value)}
    for row in rows:
        kept = defaults | {key: value for key, value in row.items() if value is not None}
        row.clear()
        row.update((key, value) for key, value in kept.items() if key not in removed)
    return removed


def _is_nested(value: object) -> bool:
    """Such as GEXF's `viz` and `spells`, and GML's `graphics`. A plain list is a vector."""
    if isinstance(value, list):
        return any(isinstance(item, dict | tuple) for item in value)
    return isinstance(value, dict)


def _pop_captions(graph: nx.Graph, options: ReadOptions) -> dict[Any, Any]:
    """Take from the nodes each `label` that is a name to display, not a class."""
    labels = _values(graph, "label")
    uses = Counter(map(str, labels.values()))
    # networkx captions a node that has no label with its id.
    own = {n: text for n, text in labels.items() if str(text) == str(n) and uses[str(text)] == 1}
    distinct, count = len(uses) - len(own), len(labels) - len(own)
    are_names = len(uses) == len(graph) or distinct > max(_MANY_NAMES, count / 2)
    captions = labels if are_names or column_key(options.label_column) != "label" else own
    for row in (graph.nodes[node] for node in captions):
        for key in [key for key in row if column_key(key) == "label"]:
            del row[key]
    return captions


def _values(graph: nx.Graph, column: str) -> dict[Any, Any]:
    """The value of this attribute, in any letter case, for each node that has it."""
    keys = {key for row in graph.nodes.values() for key in row}
    keys = {key for key in keys if column_key(key) == column}
    return {node: row[key] for node, row in graph.nodes.items() for key in keys if key in row}


def _are_ids(values: dict[Any, Any], graph: nx.Graph) -> bool:
    return len(set(map(str, values.values()))) == len(graph)
