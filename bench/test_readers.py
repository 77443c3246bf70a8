"""Reading a network from CSV files, beside `pandas.read_csv` and a lookup of the edges' ids.

Ours also checks every cell, merges repeated edges, adds their reverses and sorts them.
"""

import numpy as np
import pandas as pd
import pytest

from bench.report import OURS, Group
from tougda_fast.data import load_domain

GROUP = Group("CSV files", each=0.5)
EDGES_PER_NODE = 10


@pytest.fixture(scope="module", params=[100_000, pytest.param(1_000_000, marks=pytest.mark.large)])
def nodes(request):
    return request.param


@pytest.fixture(scope="module", params=["text ids", "integer ids", "integer ids, weights"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def folder(nodes, kind, tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("csv")
    ids = ("n" if "text" in kind else "") + rng.permutation(nodes).astype(str).astype(object)
    table = pd.DataFrame(rng.normal(size=(nodes, 2)).round(4)).add_prefix("f")
    table.assign(id=ids, label=rng.choice(list("abc"), nodes)).to_csv(
        folder / "nodes.csv", index=False
    )
    choices = {"source": ids, "target": ids}
    if "weights" in kind:
        choices["weight"] = (np.arange(1, 100) / 100).astype(str).astype(object)
    with (folder / "edges.csv").open("w") as file:
        print(*choices, sep=",", file=file)
        for _ in range(EDGES_PER_NODE):
            columns = [rng.choice(values, nodes) for values in choices.values()]
            print("\n".join(map(",".join, zip(*columns, strict=True))), file=file)
    return folder


def with_pandas(folder):
    ids, edges = (
        pd.Index(pd.read_csv(folder / "nodes.csv")["id"]),
        pd.read_csv(folder / "edges.csv"),
    )
    return ids.get_indexer(edges["source"]), ids.get_indexer(edges["target"])


@pytest.mark.parametrize("side", [OURS, "pandas"])
def test_read_network(race, folder, nodes, kind, side):
    read = load_domain if side == OURS else with_pandas
    rounds = 1 if "text" in kind and nodes > 100_000 else 3
    race(GROUP, f"{nodes:,} nodes, {kind}", side, lambda: read(folder), rounds=rounds)
