"""Readers for the node-level benchmarks."""

import csv
import json

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.arrays import offsets
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.folder import Folder
from tougda_fast.data.formats.matrices import mat_arguments, tidied
from tougda_fast.data.formats.numbers import read_numbers

_TWITCH_FEATURES = 3170  # over all languages; no single one uses every feature


def read_cdne(folder: Folder, name: str) -> Domain:
    """The graph of the folder's `.mat` file, without its weights."""
    domain = Domain(**mat_arguments(folder.require("*.mat").path), name=name)
    return tidied(domain, directed=False, weighted=False)


def read_airports(folder: Folder, name: str) -> Domain:
    """The graph of an edge list and a file of labels, with its nodes in order of id."""
    table = read_numbers(folder.require("*.txt"), columns=2, skip=1)
    ids, y = table[np.argsort(table[:, 0])].T
    senders, receivers = np.searchsorted(ids, read_numbers(folder.require("*.edgelist"))).T
    edges, notes = tidy_edges(senders, receivers)
    return Domain(**edges, y=y, ids=ids, name=name, notes=notes)


def read_twitch(folder: Folder, name: str) -> Domain:
    """The graph of one language's users, with binary features and the label `mature`."""
    rows = csv.DictReader(folder.require("*_target.csv").text().splitlines())
    mature = {int(row["new_id"]): int(row["mature"] == "True") for row in rows}
    nodes = range(len(mature))
    lists = json.loads(folder.require("*.json").text())
    features = [sorted(set(lists.get(str(node), ()))) for node in nodes]
    columns = np.array([column for row in features for column in row])
    entries = (np.ones(len(columns), np.float32), columns, offsets([len(f) for f in features]))
    x = sp.csr_array(entries, shape=(len(nodes), _TWITCH_FEATURES))
    senders, receivers = read_numbers(folder.require("*_edges.csv"), skip=1).T
    edges, notes = tidy_edges(senders, receivers)
    return Domain(**edges, x=x, y=[mature[node] for node in nodes], name=name, notes=notes)
