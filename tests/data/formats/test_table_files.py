import io

import pandas as pd
import pytest

from tests.data.samples import contents, network, write
from tougda_fast.data import Domain, ReadOptions, load_domain
from tougda_fast.errors import InputError

NODES, EDGES = "\n5,a,30\n6,b,40\n7,a,50\n", "\n5,7,2\n"


@pytest.mark.parametrize(
    ("nodes", "edges", "options"),
    [
        ("node_id,label,age", "src_id,dst_id,weight", {}),
        (":ID,:LABEL,age:int", ":START_ID,:END_ID,weight:float", {}),
        ("personId:ID(P),label:string,age:long", ":START_ID(P),:END_ID(P),weight", {}),
        ("key:ID,plan,age", "from,to,weight", {"id_column": "key", "label_column": "plan"}),
        ("id,target,age", "id_1,id_2,weight", {"label_column": "target"}),
        ("id,label,age", "node_1,node_2,weight", {}),
        ("id,label,age", "Payer,Payee,weight", {"edge_columns": ("payer", "payee")}),
    ],
)
def test_other_tools_headers_give_the_same_graph_from_any_table(tmp_path, nodes, edges, options):
    clean = load_domain(network(tmp_path / "a", f"id,label,age{NODES}", f"from,to,weight{EDGES}"))
    options, texts = ReadOptions(**options), (nodes + NODES, edges + EDGES)
    frames = [pd.read_csv(io.StringIO(text)) for text in texts]
    files = {"nodes.parquet": frames[0].to_parquet(), "edges.parquet": frames[1].to_parquet()}
    for domain in (
        load_domain(network(tmp_path / "b", *texts), options),
        load_domain(write(tmp_path / "c", files), options),
        Domain(frames[1], frames[0], reading=options),
    ):
        assert (contents(domain), domain.x.names) == (contents(clean), ("age",))


def test_neo4js_types_decide_how_columns_are_read(tmp_path):
    nodes = ":ID,:LABEL,zip:string,old:IGNORE,v:float[]\na,Person,01,1,1;2\nb,Person,1,2,3;4\n"
    domain = load_domain(network(tmp_path, nodes, ":START_ID,:END_ID,:TYPE\na,b,KNOWS\n"))
    assert (domain.y, domain.x.names) == (None, ("v0", "v1"))
    assert domain.x.categorical["zip"].levels == ("01", "1")
    assert domain.edge_attr.categorical[":type"].levels == ("knows",)


def test_musaes_edges_name_the_new_ids(tmp_path):
    domain = load_domain(network(tmp_path, "id,new_id\n7301,1\n3057,0\n", "from,to\n0,1\n"))
    assert (domain.ids.tolist(), domain.edge_index.shape) == (["1", "0"], (2, 2))


def test_dgls_tables_hold_a_set_of_graphs(tmp_path):
    files = {
        "graphs.csv": "graph_id,label\n0,a\n1,b\n",
        "nodes.csv": 'graph_id,node_id,feat\n0,0,"1, 2"\n1,0,"3, 4"\n1,1,"5, 6"\n',
        "edges.csv": "graph_id,src_id,dst_id\n1,0,1\n",
    }
    read = contents(load_domain(write(tmp_path, files)))
    assert (read["ptr"], read["y"], read["edges"]) == ([0, 1, 3], ["a", "b"], [[1, 2], [2, 1]])
    assert read["x"] == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("types", "edges", "weights"),
    [
        (("Directed", "Directed"), [[0, 1], [1, 2]], [2, 3]),
        (("Undirected", "Undirected"), [[0, 1, 1, 2], [1, 0, 2, 1]], [2, 2, 3, 3]),
        (("directed.", "Undirected"), [[0, 1, 2], [1, 2, 1]], [2, 3, 3]),
    ],
)
def test_gephis_type_gives_each_edge_its_direction(tmp_path, types, edges, weights):
    text = "Source,Target,Type,Weight\n0,1,{},2\n1,2,{},3\n".format(*types)
    from_file = load_domain(network(tmp_path, "Id\n0\n1\n2\n", text))
    for domain in (from_file, Domain(pd.read_csv(io.StringIO(text)))):
        assert (domain.edge_index.tolist(), domain.edge_weight.tolist()) == (edges, weights)
        assert domain.edge_attr.num_columns == 0


def test_a_misspelt_direction_is_refused(tmp_path):
    edges = "source,target,type\n0,1,Directed\n1,0,Direced\n"
    with pytest.raises(InputError, match="line 3: type 'Direced' is neither"):
        load_domain(network(tmp_path, "id\n0\n1\n", edges))


def test_any_other_type_is_an_attribute(tmp_path):
    domain = load_domain(network(tmp_path, "id\n0\n1\n", "source,target,type\n0,1,friend\n"))
    assert contents(domain)["edge_attr"] == [[1], [1]]


def test_a_parquet_set_takes_its_ids_from_a_named_index(tmp_path):
    frames = {
        "graphs": pd.DataFrame({"id": ["@g"], "label": [3]}).set_index("id"),
        "nodes": pd.DataFrame({"graph": "@g", "id": [1, 2]}),
        "edges": pd.DataFrame({"graph": ["@g"], "source": 1, "target": 2}),
    }
    domain = load_domain(
        write(tmp_path, {f"{k}.parquet": v.to_parquet() for k, v in frames.items()})
    )
    assert (domain.ids.tolist(), domain.y.tolist(), domain.ptr.tolist()) == (["@g"], [3], [0, 2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id\n1\n", "nodes.parquet cannot be read"),
        (pd.DataFrame({"key": [1]}).to_parquet(), "no column 'id'.*`id_column=`"),
        (pd.DataFrame({"id": [1, 1]}).to_parquet(), "row 2: id '1' is repeated from row 1"),
    ],
    ids=["not Parquet", "no ids", "repeated id"],
)
def test_a_faulty_parquet_file_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_domain(write(tmp_path, {"nodes.parquet": content, "edges.csv": "source,target"}))
