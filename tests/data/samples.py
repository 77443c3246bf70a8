"""Small files written by the tests, and one comparable view of a domain."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp

from tougda_fast.data import Domain, FeatureCoder, ReadOptions, as_domain, load_domain

NODES = """id,label,size,colour,unit price
007,cat,1.5,red,10
NA,dog,2.25,blue,20
7,,,red,30
größe,cat,-4.5,緑,40
"""
EDGES = """source,target,weight
007,NA,0.5
NA,7,2
größe,007,1.5
"""
TU = {
    "T_A.txt": "1, 2\n2, 1\n2, 3\n3, 2\n5, 6\n6, 5\n",
    "T_graph_indicator.txt": "1\n1\n1\n2\n3\n3\n3\n",
    "T_graph_labels.txt": "1\n-1\n0\n",
    "T_node_labels.txt": "0\n1\n0\n2\n0\n1\n1\n",
    "T_edge_labels.txt": "0\n0\n1\n1\n0\n0\n",
}


def write(folder, files):
    for name, text in files.items():
        data = text if isinstance(text, bytes) else text.encode()
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder


def network(folder, nodes=NODES, edges=EDGES):
    return write(folder, {"nodes.csv": nodes, "edges.csv": edges})


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def coded(attributes):
    return dense(FeatureCoder.fit([attributes]).transform(attributes))


def contents(domain):
    """Everything that can reach a model, as plain lists."""
    labels = [None] * domain.num_samples if domain.y is None else domain.y
    return {
        "edges": domain.edge_index.tolist(),
        "weights": None if domain.edge_weight is None else domain.edge_weight.tolist(),
        "x": coded(domain.x).tolist(),
        "edge_attr": coded(domain.edge_attr).tolist(),
        "y": np.where(domain.labelled, np.array(labels, object), None).tolist(),
        "ptr": None if domain.ptr is None else domain.ptr.tolist(),
    }


def through(way, folder, columns, options=None):
    """A graph without edges that has these node columns, by one of the `WAYS` in."""
    options = options or ReadOptions()
    frame = pd.DataFrame(columns).rename_axis("id").reset_index()
    if way == "frame":
        return Domain([], frame, reading=options)
    if way == "networkx":
        graph = nx.Graph()
        graph.add_nodes_from(frame.set_index("id").to_dict("index").items())
        return as_domain(graph, options)
    write(folder, {"edges.csv": "source,target\n"})
    getattr(frame, f"to_{way}")(folder / f"nodes.{way}", index=False)
    return load_domain(folder, options)


WAYS = ["csv", "parquet", "frame", "networkx"]
