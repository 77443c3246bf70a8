"""One domain: a graph whose nodes are labelled, or a set of graphs that are."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import numpy as np
import torch

from tougda_fast.data.arrays import (
    Array,
    first,
    is_frame,
    offsets,
    owners,
    to_array,
    to_indices,
    to_matrix,
)
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.blocks import by_rows, is_mapped
from tougda_fast.data.edges import count_nodes, read_edge_index, read_weights
from tougda_fast.data.labels import label_array, read_labels
from tougda_fast.data.text import counted
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

_T = TypeVar("_T", bound=torch.Tensor | None)


class _ReadAsCopy(Generic[_T]):
    """A field that gives a copy of its tensor, since torch has no read-only ones."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, domain: Domain | None, owner: type) -> _T:
        tensor = None if domain is None else domain._stored(self.name)
        return cast(_T, None if tensor is None else tensor.clone())

    def __set__(self, domain: Domain, value: object) -> None:
        raise AttributeError(f"{self.name} is fixed: make another Domain.")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Domain:
    """One graph or a set of graphs, with raw features and any labels. Checked once, then fixed.

    A *sample* is what gets a label: a node of the one graph, or a graph of the set.

    A domain copies its arguments, so later changes to them do not reach it. Only memory-mapped
    features stay where they are. Reading `edge_index`, `edge_weight` or `ptr` gives a copy too:
    to change them, make another domain.

    Args:
        edge_index: `[2, edges]` positions (row 0 sends) or a sparse adjacency matrix, both kept as
            given; or a DataFrame, which is read as `edges.csv` is.
        x: node features `[nodes, columns]`: a tensor, array, sparse matrix, or a DataFrame, which
            is read as `nodes.csv` is.
        y: a label for each sample. None, NaN, empty text and -1 mean unlabelled.
        num_nodes: the number of nodes, if no other argument shows it.
        edge_weight: `[edges]`, finite and not negative.
        edge_attr: edge features `[edges, columns]`, in any form that `x` takes.
        graph_attr: in a set, features of whole graphs `[graphs, columns]`, in any form that `x`
            takes. A DataFrame's columns `id` and `label` are not features.
        ptr: node offsets `[graphs + 1]`, which make this a set of graphs. A graph with no nodes,
            such as a molecule that could not be read, keeps its id but gets no label.
        ids: a name for each sample. The default is its position.
        labelled: booleans that say which samples have labels, in place of the rule for -1.
        name: what messages and reports call this domain.
        origin: what tells this domain from another of the same name.
        notes: sentences on how the data was read.
        reading: how its DataFrames and labels are read, or how its files were. A model fitted on
            it keeps these options.
        columns: the names in the tables that it was read from, which `reading` may refer to.

    Raises:
        InputError: if sizes disagree, an index is out of range or a value is not finite.

    Examples:
        >>> edges = [[0, 1, 1, 2], [1, 0, 2, 1]]
        >>> Domain(edges, x=[[0.5], [1.0], [2.0]], y=["a", "b", None], name="path")
        <Domain path: 3 nodes, 2 edges, 1 feature, 2 classes, 2 labelled>
    """

    num_nodes: int
    x: Attributes
    edge_attr: Attributes
    graph_attr: Attributes
    y: Array | None
    labelled: Array
    ids: Array
    name: str
    origin: str
    notes: tuple[str, ...]
    reading: ReadOptions | None
    columns: frozenset[str]
    edge_index: _ReadAsCopy[torch.Tensor] = _ReadAsCopy()
    edge_weight: _ReadAsCopy[torch.Tensor | None] = _ReadAsCopy()
    ptr: _ReadAsCopy[torch.Tensor | None] = _ReadAsCopy()

    def __init__(
        self,
        edge_index: Any,
        x: Any = None,
        y: Any = None,
        *,
        num_nodes: int | None = None,
        edge_weight: Any = None,
        edge_attr: Any = None,
        graph_attr: Any = None,
        ptr: Any = None,
        ids: Any = None,
        labelled: Any = None,
        name: str = "graph",
        origin: str = "",
        notes: Iterable[str] = (),
        reading: ReadOptions | None = None,
        columns: Iterable[str] = (),
    ) -> None:
        given = {"edge_index": edge_index, "edge_weight": edge_weight, "edge_attr": edge_attr}
        given.update(x=x, y=y, num_nodes=num_nodes, ptr=ptr, ids=ids, graph_attr=graph_attr)
        given.update(labelled=labelled, notes=notes, reading=reading, columns=columns)
        try:
            if any(map(is_frame, (edge_index, x, edge_attr, graph_attr))):
                from tougda_fast.data.formats.frames import unpack_frames

                given = unpack_frames(given)
            vars(self).update(_checked(**given), name=name, origin=origin, reading=reading)
        except InputError as error:
            raise type(error)(f"{name}: {error}") from None

    @property
    def num_samples(self) -> int:
        """The number of nodes, or in a set the number of graphs."""
        return len(self.ids)

    @property
    def classes(self) -> Array:
        """The distinct labels, in order."""
        return np.zeros(0) if self.y is None else np.unique(self.y[self.labelled])

    @property
    def is_empty(self) -> Array:
        """Booleans `[samples]`: which are graphs with no nodes."""
        ptr = self._stored("ptr")
        return np.zeros(self.num_samples, bool) if ptr is None else ptr.diff().numpy() == 0

    def without_empty_graphs(self) -> Domain:
        """What a model can learn from and predict. Nodes and edges keep their order."""
        if self.ptr is None or (kept := ~self.is_empty).all():
            return self
        y = None if self.y is None else self.y[kept]
        ptr = self.ptr.unique_consecutive()
        graph_attr = self.graph_attr.take(np.flatnonzero(kept))
        return self._with(
            ptr=ptr, graph_attr=graph_attr, y=y, labelled=self.labelled[kept], ids=self.ids[kept]
        )

    def describe(self) -> str:
        """One line: name, sizes and classes. An edge and its reverse count once."""
        senders, receivers = self._stored("edge_index").numpy()
        upward, downward = int((senders < receivers).sum()), int((senders > receivers).sum())
        # Cheap signs that every edge has its reverse; a proof would need a sort.
        paired = upward == downward and senders.sum() == receivers.sum()
        edges = (len(senders) - downward, "edge") if paired else (len(senders), "directed edge")
        sizes = [] if self.ptr is None else [(self.num_samples, "graph")]
        sizes += [(self.num_nodes, "node"), edges, (self.x.num_columns, "feature")]
        parts = [counted(*size) for size in sizes]
        if self.is_empty.any():
            parts[0] += f" ({self.is_empty.sum():,} left out)"
        if self.y is None:
            parts.append("no labels")
        else:
            parts.append(counted(len(self.classes), "class"))
            if not self.labelled.all():
                parts.append(f"{self.labelled.sum():,} labelled")
        return f"{self.name}{f' ({self.origin})' if self.origin else ''}: {', '.join(parts)}"

    def __repr__(self) -> str:
        return f"<Domain {self.describe()}>"

    def without_labels(self) -> Domain:
        """The same data with no labels, and no notes about them."""
        notes = tuple(note for note in self.notes if "label" not in note)
        return self._with(y=None, labelled=np.zeros(self.num_samples, bool), notes=notes)

    def renamed(self, name: str, *notes: str, origin: str | None = None) -> Domain:
        """The same data under another name.

        Args:
            name: the new name.
            *notes: sentences to add to its notes.
            origin: the new origin. By default it stays.
        """
        origin = self.origin if origin is None else origin
        return self._with(name=name, origin=origin, notes=self.notes + notes)

    def read_with(self, options: ReadOptions) -> Domain:
        """The same data, which remembers that it was read with these options."""
        return self._with(reading=options)

    def with_columns(self, columns: Iterable[str]) -> Domain:
        """The same data, whose reading options may refer to these names."""
        return self._with(columns=frozenset(columns))

    def with_text_labels(self) -> Domain:
        """The same data with each label as a string."""
        return self if self.y is None else self._with(y=self.y.astype(str))

    def subset(self, index: Any) -> Domain:
        """Take some of the samples.

        Args:
            index: distinct positions, or a boolean mask `[samples]`.

        Returns:
            Those graphs of a set, or the subgraph induced by those nodes, in the order of `index`.
        """
        index = self._positions(index)
        nodes, ptr = index, None
        if self.ptr is not None:
            starts = self.ptr.numpy()
            new = offsets(np.diff(starts)[index])
            nodes = np.arange(new[-1]) + (starts[index] - new[:-1])[owners(new)]
            ptr = torch.from_numpy(new)
        position = np.full(self.num_nodes, -1)
        position[nodes] = np.arange(len(nodes))
        ends = position[self._stored("edge_index").numpy()]
        kept = np.flatnonzero((ends >= 0).all(axis=0))
        kept = kept[np.argsort(ends[0, kept] * len(nodes) + ends[1, kept], kind="stable")]
        labelled = self.labelled[index]
        return self._with(
            edge_index=_tensor(ends[:, kept]),
            num_nodes=len(nodes),
            x=self.x.take(nodes),
            edge_attr=self.edge_attr.take(kept),
            graph_attr=self.graph_attr if ptr is None else self.graph_attr.take(index),
            edge_weight=None if self.edge_weight is None else self.edge_weight[_tensor(kept)],
            ptr=ptr,
            y=self.y[index] if self.y is not None and labelled.any() else None,
            labelled=labelled,
            ids=self.ids[index],
        )

    def _positions(self, index: Any) -> Array:
        array, count = to_array(index, "index"), self.num_samples
        is_mask = array.dtype == bool and array.shape == (count,)
        array = np.flatnonzero(array) if is_mask else to_indices(array, "index")
        inside = array.ndim == 1 and array.size > 0 and array.min() >= 0 and array.max() < count
        if not inside or np.bincount(array).max() > 1:
            raise InputError(f"a subset needs one or more distinct positions, 0 to {count - 1}.")
        return array

    def _stored(self, name: str) -> Any:
        """A tensor field with no copy, for code of this package that only reads it."""
        return vars(self)[name]

    def _with(self, **changes: Any) -> Domain:
        other = copy.copy(self)
        vars(other).update(changes)
        return other


def _checked(
    edge_index: Any, x: Any, y: Any, num_nodes: Any, ptr: Any, ids: Any, **rest: Any
) -> dict[str, Any]:
    """The fields of a `Domain`, from its arguments."""
    ends, weight, side = read_edge_index(edge_index)
    weight = weight if rest["edge_weight"] is None else rest["edge_weight"]
    x, edge_attr = _attributes(x, "x"), _attributes(rest["edge_attr"], "edge_attr")
    ptr = None if ptr is None else _read_ptr(ptr)
    if num_nodes is not None and (num_nodes := to_indices(num_nodes, "num_nodes")).size != 1:
        raise InputError("num_nodes must be one number.")
    ids = None if ids is None else to_array(ids, "ids")
    y = None if y is None else np.atleast_1d(label_array(y))

    counts = {
        "num_nodes": None if num_nodes is None else num_nodes.item(),
        "the adjacency matrix": side,
        "x": None if x is None else len(x),
        "ptr": None if ptr is None else int(ptr[-1]),
        "ids": None if ids is None or ptr is not None else ids.size,
    }
    is_one_sample = 1 in counts.values() if ptr is None else len(ptr) == 2
    if y is not None and y.ndim == 2 and len(y) == 1 and not is_one_sample:
        y = y[0]  # a row of labels, as MATLAB stores them
    counts["y"] = None if y is None or ptr is not None else len(y)
    stated = {what: count for what, count in counts.items() if count is not None}
    if len(set(stated.values())) > 1:
        sizes = ", ".join(f"{count:,} in {what}" for what, count in stated.items())
        raise InputError(f"the number of nodes differs: {sizes}.")
    num_nodes, num_edges = count_nodes(ends, next(iter(stated.values()), None)), ends.shape[1]
    if edge_attr is not None and len(edge_attr) != num_edges:
        raise InputError(f"edge_attr has {len(edge_attr):,} rows for {num_edges:,} edges.")
    if ptr is not None:
        graph = owners(ptr)
        if (edge := first(graph[ends[0]] != graph[ends[1]])) is not None:
            raise InputError(f"edge {edge} joins two graphs, {graph[ends[:, edge]].tolist()}.")

    samples = num_nodes if ptr is None else len(ptr) - 1
    if ids is not None and (ids.shape != (samples,) or len(set(ids.tolist())) != samples):
        raise InputError(f"ids must hold {samples:,} distinct values, one for each sample.")
    labelled, notes = np.zeros(samples, bool), list[str]()
    if y is not None:
        marks = rest["reading"] and rest["reading"].unlabelled
        y, labelled, notes = read_labels(y, samples, rest["labelled"], marks)
        labelled = labelled if ptr is None else labelled & (np.diff(ptr) > 0)
    return {
        "edge_index": _tensor(ends.copy()),
        "num_nodes": num_nodes,
        "x": Attributes.empty(num_nodes) if x is None else x,
        "edge_attr": Attributes.empty(num_edges) if edge_attr is None else edge_attr,
        "graph_attr": _graph_attributes(rest["graph_attr"], ptr),
        "edge_weight": None if weight is None else _tensor(read_weights(weight, num_edges).copy()),
        "ptr": None if ptr is None else _tensor(ptr.copy()),
        "y": y.copy() if labelled.any() else None,
        "labelled": labelled.copy(),
        "ids": np.arange(samples) if ids is None else ids.copy(),
        "notes": (*rest["notes"], *notes),
        "columns": frozenset(rest["columns"]),
    }


def _attributes(value: Any, what: str) -> Attributes | None:
    if value is None or isinstance(value, Attributes):
        return value
    matrix = to_matrix(value, what)
    attributes = Attributes.from_matrix(matrix, what)
    numeric = attributes.numeric
    if (
        isinstance(numeric, np.ndarray)
        and not is_mapped(numeric)
        and np.may_share_memory(numeric, matrix)
    ):
        return Attributes(by_rows(np.copy, numeric))
    return attributes


def _graph_attributes(value: Any, ptr: Array | None) -> Attributes:
    attributes, graphs = _attributes(value, "graph_attr"), 1 if ptr is None else len(ptr) - 1
    if attributes is None or not attributes.num_columns:
        return Attributes.empty(graphs)
    if ptr is None:
        raise InputError("graph_attr describes the graphs of a set, so pass `ptr=` too.")
    if len(attributes) != graphs:
        raise InputError(f"graph_attr has {len(attributes):,} rows for {counted(graphs, 'graph')}.")
    return attributes


def _read_ptr(value: Any) -> Array:
    ptr = to_indices(value, "ptr")
    if ptr.ndim != 1 or len(ptr) < 2 or ptr[0] != 0:
        raise InputError("ptr must hold node offsets: 0, then the end of each graph.")
    if (graph := first(np.diff(ptr) < 0)) is not None:
        raise InputError(f"graph {graph} ends before it starts: ptr must not decrease.")
    return ptr


def _tensor(array: Array) -> torch.Tensor:
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))
