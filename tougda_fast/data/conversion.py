"""Any supported Python object as a `Domain`."""

import os
from collections.abc import Sequence
from typing import Any

from tougda_fast.data.arrays import is_instance
from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.pyg import read_data, read_data_list
from tougda_fast.data.loading import read_named
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

_PYG = "torch_geometric.data"


def as_domain(obj: Any, options: ReadOptions = DEFAULT_OPTIONS) -> Domain:
    """A `Domain` from itself, a name or path, or one or many PyG or networkx graphs.

    Args:
        obj: the data. One graph has its nodes classified. A list, data set or `Batch` is a set of
            graphs, even if it holds only one.
        options: how files, and the fields or attributes of graphs, are read.

    Returns:
        The checked domain. Its `notes` say what was left out.

    Raises:
        InputError: if `obj` is none of these, or its parts do not fit together.
    """
    if isinstance(obj, Domain):
        return obj
    if isinstance(obj, str | os.PathLike):
        return read_named(obj, options)
    if is_instance(obj, _PYG, "Data"):
        return read_data(obj, options)
    is_set = isinstance(obj, Sequence) or is_instance(obj, "torch.utils.data", "Dataset")
    graphs = [obj[i] for i in range(len(obj))] if is_set else [obj]
    if not graphs:
        raise InputError("the list of graphs is empty.")
    if all(is_instance(graph, _PYG, "Data") for graph in graphs):
        return read_data_list(graphs, options)
    if all(is_instance(graph, "networkx", "Graph") for graph in graphs):
        from tougda_fast.data.formats.networkx import read_networkx

        return read_networkx(graphs, is_set, options).read_with(options)
    kind = type(obj).__name__ + (f" of {type(graphs[0]).__name__}" if is_set else "")
    raise InputError(
        f"a {kind} is not a domain. Pass a path, a benchmark's name, PyG Data or networkx graphs, "
        "or wrap arrays, matrices and DataFrames as Domain(edges, x, y)."
    )
