"""A table's column names, and which of them hold ids and the ends of edges."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from tougda_fast.data.arrays import first
from tougda_fast.data.text import column_key
from tougda_fast.errors import InputError
from tougda_fast.read_options import DEFAULT_OPTIONS, ReadOptions

NODE_IDS = ("id", ":id", "node_id", "numeric_id", "_id")  # ours, Neo4j, DGL, MUSAE, APOC
GRAPH_IDS = ("id", "graph_id")
_EDGE_ENDS = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src_id", "dst_id"),  # DGL
    (":start_id", ":end_id"),  # Neo4j
    ("_start", "_end"),  # Neo4j's APOC
    ("id_1", "id_2"),  # MUSAE, from here on
    ("id1", "id2"),
    ("node_1", "node_2"),
    ("numeric_id_1", "numeric_id_2"),
)
# Neo4j writes `name:type`, then perhaps an id space and options: `personId:ID(Person)`.
_TYPED = re.compile(r"(?P<name>[^{(]*):(?P<type>[a-z_]+(\[\])?)(\(.*\))?(\{.*\})?")
_NEO4J_ROLES = ("id", "start_id", "end_id", "label", "type")


def column_keys(names: Iterable[Any], where: str) -> list[str]:
    """Comparable column names. One without a name becomes `unnamed:_N`, as it does in pandas."""
    keys = [column_key(name) or f"unnamed:_{i}" for i, name in enumerate(names)]
    if (i := first(pd.Index(keys).duplicated())) is not None:
        raise InputError(f"{where} has two columns named {keys[i]}. Rename one.")
    return keys


class Header:
    """The columns of a table, found by any name that a user may give them.

    Args:
        keys: the column names, each as `column_key` gives it.

    Attributes:
        names: the column that each name stands for. Neo4j's `age:int` is also `age`.
        types: the Neo4j type of each column that has one.
    """

    def __init__(self, keys: Iterable[str]) -> None:
        self.names = {key: key for key in keys}
        typed = {key: match for key in self.names if (match := _TYPED.fullmatch(key))}
        if not any(match["type"] in _NEO4J_ROLES for match in typed.values()):
            typed = {}  # Elsewhere a colon is just a part of the name.
        self.types = {key: match["type"] for key, match in typed.items()}
        self._bare: dict[str, str] = {}
        for key, match in typed.items():
            if match["type"] in _NEO4J_ROLES:
                self.names.setdefault(f":{match['type']}", key)
            if match["name"] and self.names.setdefault(match["name"], key) == key:
                self._bare[key] = match["name"]

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that any column has."""
        return next(iter(self.find_all(names)), None)

    def find_all(self, names: Iterable[str]) -> list[str]:
        """The columns that have these names, in the order of the names."""
        return [self.names[key] for key in map(column_key, names) if key in self.names]

    def feature_name(self, column: str) -> str:
        """The name under which a column is matched with other domains': without its type."""
        return self._bare.get(column, column)

    def edge_ends(self, options: ReadOptions) -> tuple[str, str] | None:
        """The columns of each edge's sender and receiver, if this table has them."""
        for names in edge_end_names(options):
            if len(found := self.find_all(names)) == 2:
                return found[0], found[1]
        return None


def id_names(options: ReadOptions, usual: tuple[str, ...]) -> tuple[str, ...]:
    """The names that a column of ids may have: the user's, or else the usual ones."""
    return usual if options.id_column == DEFAULT_OPTIONS.id_column else (options.id_column,)


def edge_end_names(options: ReadOptions) -> tuple[tuple[str, str], ...]:
    """The pairs of names that the ends of edges may have: the user's, or else the usual ones."""
    return _EDGE_ENDS if options.edge_columns is None else (options.edge_columns,)
