import re
import shutil

import pytest

from tests.data.samples import EDGES, NODES, contents, network, write
from tougda_fast.data import ReadOptions, load_domain
from tougda_fast.errors import InputError

CLEAN = {
    "edges": [[0, 0, 1, 1, 2, 3], [1, 3, 0, 2, 1, 0]],
    "weights": [0.5, 1.5, 0.5, 2, 2, 1.5],
    "x": [[1.5, 10, 0, 1, 0], [2.25, 20, 1, 0, 0], [1.5, 30, 0, 1, 0], [-4.5, 40, 0, 0, 1]],
    "edge_attr": [[]] * 6,
    "y": ["cat", "dog", None, "cat"],
    "ptr": None,
}


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


SAVED_AS = {
    "clean": str,
    "semicolons": lambda text: text.replace(",", ";"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', text),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "header case": header(str.upper),
    "header spaces": header(lambda line: line.replace(" ", "_").replace(",", " , ")),
    "padded cells": lambda text: text.replace(",", " , "),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "title rows": lambda text: "Export of nodes, by id\n\n" + text,
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "all quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "spaces before quotes": lambda text: re.sub(r",([^,\n]+)", r', "\1"', text),
    "index column": lambda text: "," + re.sub(r"\n(?=.)", "\n1,", text),
    "missing marks": lambda text: text.replace("7,,,", "7,,N/A,"),
    "typeset minus": lambda text: text.replace("-", "\u2212"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, way):
    domain = load_domain(network(tmp_path, SAVED_AS[way](NODES), SAVED_AS[way](EDGES)))
    assert contents(domain) == CLEAN
    assert domain.ids.tolist() == ["007", "NA", "7", "größe"]


def test_files_may_be_zipped_gzipped_or_in_capitals(tmp_path):
    folder = write(tmp_path / "g", {"Nodes.CSV": NODES, "edges.csv.gz": EDGES})
    archive = shutil.make_archive(tmp_path / "g", "zip", tmp_path, "g")
    assert contents(load_domain(folder)) == contents(load_domain(archive)) == CLEAN


def test_notes_say_how_each_column_was_treated(tmp_path):
    domain = load_domain(network(tmp_path), ReadOptions(ignore=("Unit Price",)))
    assert domain.notes == (
        "node columns as numbers: size (1 missing)",
        "node columns as text: colour (3 values)",
        "node columns left out: unit_price",
    )


def test_options_name_columns_and_keep_direction(tmp_path):
    nodes, edges = "key,kind,zip\na,x,01\nb,y,1\n", "from,to,bond\nb,a,single\n"
    options = ReadOptions(id_column="Key", label_column="kind", categorical=("zip",), directed=True)
    read = contents(load_domain(network(tmp_path, nodes, edges), options))
    assert (read["edges"], read["edge_attr"]) == ([[1], [0]], [[1]])
    assert (read["x"], read["y"]) == ([[1, 0], [0, 1]], ["x", "y"])


@pytest.mark.parametrize("ids", [(2, 0, 1), (-5, 10**15, 7), ("07", "7", "+7"), (2**70, 1, 2)])
def test_numeric_ids_are_matched_as_written(tmp_path, ids):
    nodes, edges = "id\n{}\n{}\n{}\n".format(*ids), "source,target\n{0},{2}\n".format(*ids)
    domain = load_domain(network(tmp_path, nodes, edges))
    assert domain.edge_index.tolist() == [[0, 2], [2, 0]]
    assert domain.ids.tolist() == list(map(str, ids))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [("1 -2 0", [1, -2, 0]), ("1.0 2.0 1.0", [1, 2, 1]), ("01 1 2", ["01", "1", "2"])],
)
def test_labels_are_numbers_only_if_nothing_is_lost(tmp_path, cells, labels):
    nodes = "id,label\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells.split()))
    assert contents(load_domain(network(tmp_path, nodes, "source,target")))["y"] == labels


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        (("1.234,5", "2.000"), "auto", [1234.5, 2000]),
        (("1,234.5", "$2"), "auto", [1234.5, 2]),
        (("1 234", "50%"), "auto", [1234, 0.5]),
        (("TRUE", "false"), "auto", [1, 0]),
        (("1.250", "2.500"), "point", [1.25, 2.5]),
        (("1.250", "2.500"), "comma", [1250, 2500]),
    ],
)
def test_formatted_numbers_are_numbers(tmp_path, cells, decimal, values):
    folder = network(tmp_path, "id;a\np;{}\nq;{}\n".format(*cells), "source,target")
    assert load_domain(folder, ReadOptions(decimal=decimal)).x.numeric[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES, f"Title\n{EDGES}\n,,\n7,07,1\n", "edges.csv, line 8: target '07' is not an id in"),
        ("id\n1\n2\n", "source,target\n1,2\n3,1\n", "edges.csv, line 3: source '3' is not an id"),
        ("id\n1\n2\n", "source,target\n1,\n", r"edges.csv, line 2: target \(empty\)"),
        (NODES + "NA,cat,1,red,1\n", EDGES, "nodes.csv, line 6: id 'NA' is repeated from line 3"),
        ('id,a\n1,"x\ny"\n1,z\n', EDGES, "nodes.csv, line 4: id '1' is repeated from line 2"),
        (NODES + ",cat,1,red,1\n", EDGES, "nodes.csv, line 6: id .* needs a value"),
        ("", EDGES, "nodes.csv is empty"),
        (NODES, "\n", "edges.csv is empty"),
        ("id,label\n", EDGES, "nodes.csv has a header but no rows"),
        ("name,label\na,b\n", EDGES, "no header row with 'id'.*id_column="),
        (NODES, "007,NA\n", "no header row with 'source' and 'target'"),
        ("id,a,A\n1,2,3\n", EDGES, "two columns named a"),
        (NODES.replace("2.25", "-inf"), EDGES, "nodes.csv, line 3: size '-inf' is infinite"),
        (NODES.replace("2.25", "2.2.5"), EDGES, "line 3: size '2.2.5' is not a number"),
        (NODES.replace("2.25", "2,25"), EDGES, "line 3: 6 cells, where the header has 5"),
        (NODES.replace("1.5", "1,5"), EDGES, "line 2: 6 cells, where the header has 5"),
        (NODES + "Total,,0,,100\n", EDGES, "line 6 looks like a row of totals"),
        (NODES + "Exported today\n", EDGES, "line 6: 1 cell, where the header has 5"),
        (NODES.replace("dog", '"dog'), EDGES, "line 3: .*quote"),
        ('id,a,b\n1,"x,1\n2,y,2\n3,5" z,3\n', EDGES, "line 2: a quote opens .* to line 4"),
        ('id,a,b\n1,"x,1\n2,y,2\n3,5",3\n', EDGES, "line 2: a quote opens .* to line 4"),
        ('id,a\rp,x\rq,"y\rr,5"\r', EDGES, "line 3: a quote opens .* to line 4"),
        ('id,a,b\n1,"x\n2\n3,5" z,3\n', EDGES, "line 2: a quote opens .* to line 4"),
        ("id\n1\n2\n", 'from,to,a\n1,2,"x\n2,1,5"\n', "edges.csv, line 2: a quote opens"),
        ("id,label\na,1\nb,inf\n", "source,target", "line 3: label 'inf' is infinite"),
        ("id,a\np,1\nq,2\nTotal,3\n", "source,target", "line 4 looks like a row of totals"),
        (NODES, "a,b\n7,NA\n", "no header row with 'source'.*edge_columns="),
        (NODES + NODES.partition("\n")[0], EDGES, "line 6: the header is repeated"),
        ("id;a\n1;1.250\n", "source,target", "line 2: a '1.250' can be read in two ways"),
        ("id,label\na,0.31\nb,1.7\nc,2.4\n", "source,target", "column label: .* continuous"),
        (NODES, EDGES.replace("0.5", "-0.5"), "edges.csv, line 2: weight '-0.5' is negative"),
        (NODES, EDGES.replace("0.5", ""), "edges.csv, line 2: weight .* is missing"),
        (NODES, EDGES.replace("0.5", "heavy"), "line 2: weight 'heavy' is not a number"),
        (NODES.encode("utf-16"), EDGES, "nodes.csv is not UTF-8"),
        (b"id\n" + b"1\n" * 9000 + b"gr\xf6\n", EDGES, "nodes.csv is not UTF-8"),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_faulty_file_is_refused_with_its_place_and_cause(tmp_path, nodes, edges, message):
    with pytest.raises(InputError, match=message):
        load_domain(network(tmp_path, nodes, edges))


@pytest.mark.parametrize(
    "cell", ['"one\ntwo"', '"one, and\n\ntwo, or three, or\n""four"""', '"one\r\ntwo" ']
)
@pytest.mark.parametrize("row", ["{},{},x\n", "{},x,{}\n"])
def test_a_quoted_cell_may_hold_line_breaks(tmp_path, cell, row):
    nodes = "id,a,b\n" + row.format(1, cell) + row.format(2, "plain")
    assert load_domain(network(tmp_path, nodes, "source,target")).ids.tolist() == ["1", "2"]


def test_a_last_node_may_be_called_total(tmp_path):
    nodes = "id,sales\nShell,4\nEni,2\nTotal,3\n"
    assert load_domain(network(tmp_path, nodes, "source,target")).ids[-1] == "Total"


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030", "UTF8"])
def test_a_named_encoding_gives_the_clean_result(tmp_path, encoding):
    folder = network(tmp_path, NODES.encode(encoding), EDGES.encode(encoding))
    domain = load_domain(folder, ReadOptions(encoding=encoding))
    assert (contents(domain), domain.ids[-1]) == (CLEAN, "größe")


def test_an_unknown_encoding_is_refused():
    with pytest.raises(InputError, match="no known encoding: 'utf-9'"):
        ReadOptions(encoding="utf-9")


SET = {
    "graphs.csv": "id,label\nlone,\npair,yes\n",
    "nodes.csv": "graph,id,a\npair,1,10\nlone,1,20\npair,2,30\n",
    "edges.csv": "graph,source,target\npair,2,1\n",
}


def test_a_set_follows_graphs_csv_and_ids_may_repeat_between_graphs(tmp_path):
    domain = load_domain(write(tmp_path, SET))
    read = contents(domain)
    assert (domain.ids.tolist(), read["y"]) == (["lone", "pair"], [None, "yes"])
    assert (read["ptr"], read["x"]) == ([0, 1, 3], [[20], [10], [30]])
    assert read["edges"] == [[1, 2], [2, 1]]


@pytest.mark.parametrize(
    ("file", "row", "message"),
    [
        (
            "edges.csv",
            "lone,1,2",
            "edges.csv, line 3: target '2' is not a node of this row's graph",
        ),
        ("nodes.csv", "other,1,0", "nodes.csv, line 5: graph 'other' is not an id in .*graphs.csv"),
        ("nodes.csv", "pair,2,0", "nodes.csv, line 5: id '2' is repeated from line 4"),
        ("graphs.csv", "void,no", "graphs.csv, line 4: id 'void' has no nodes"),
        ("graphs.csv", "pair,no", "graphs.csv, line 4: id 'pair' is repeated"),
    ],
)
def test_an_inconsistent_set_is_refused(tmp_path, file, row, message):
    with pytest.raises(InputError, match=message):
        load_domain(write(tmp_path, {**SET, file: SET[file] + row}))


def test_two_stray_quotes_in_one_row_do_not_shift_its_cells(tmp_path):
    rows = "id,a,b,label\n1,x,y,cat\n2,{}\n"
    with pytest.raises(InputError, match="line 3: quotes join some cells"):
        load_domain(network(tmp_path, rows.format('"big,disk 5",dog'), "source,target\n"))
    whole = load_domain(network(tmp_path, rows.format('"big,disk",y,'), "source,target\n"))
    assert contents(whole)["y"] == ["cat", None]


def test_rows_that_end_early_are_not_lost_between_stray_quotes(tmp_path):
    edges = 'source,target,note\n1,2,"a\n2,3\n3,4\n1,4,b"\n'
    with pytest.raises(InputError, match="line 2: a quote opens here and runs to line 5"):
        load_domain(network(tmp_path, "id\n1\n2\n3\n4\n", edges))


@pytest.mark.parametrize(
    "row", ['u,"Hello, world, again\nyes, no, maybe",a', '1,"array([1, 2, 3,\n    4, 5, 6])",a']
)
def test_a_real_cell_of_several_lines_may_hold_separators(tmp_path, row):
    domain = load_domain(network(tmp_path, f"id,t,label\n{row}\n", "source,target\n"))
    assert domain.y.tolist() == ["a"]


def test_the_names_of_an_apoc_export_are_found(tmp_path):
    domain = load_domain(network(tmp_path, "_id,age\n4,1\n7,2\n", "_start,_end\n7,4\n"))
    assert (domain.ids.tolist(), contents(domain)["edges"]) == (["4", "7"], [[0, 1], [1, 0]])
