"""The fields of PyG graphs beyond the standard ones, such as those that `from_networkx` makes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from tougda_fast.data.attributes import Attributes
from tougda_fast.data.text import column_key, listed
from tougda_fast.read_options import ReadOptions

if TYPE_CHECKING:
    from torch_geometric.data import Data

# A field with one of these words in its name may hold a split or the answer: never a feature.
_NEVER_FEATURES = re.compile(
    r"(?<![a-z])(mask|split|fold|train|val|valid|test|id|idx|index|"
    r"y|label|class|target|truth|gt|pred|prediction|logit|prob)e?s?(?![a-z])"
)


def extra_attributes(
    graphs: Sequence[Data],
    keys: Sequence[str],
    sizes: dict[str, list[int]],
    lacking: Sequence[str],
    options: ReadOptions,
) -> tuple[dict[str, Attributes], list[str]]:
    """Make features of the fields that are measurements, and name the other fields.

    Only floats are taken. PyG keeps labels, ids and splits as integers, booleans or text, under any
    name, and nothing tells those from a feature.

    Args:
        graphs: PyG `Data` objects.
        keys: the fields that have no other role.
        sizes: for "node" and for "edge", how many of them each graph has.
        lacking: "node" if the graphs have no `x`, and "edge" if they have no `edge_attr`.
        options: how the fields are read, as if they were the columns of a table.

    Returns:
        The attributes of "node" and "edge", where there are any, and notes.
    """
    attributes, notes, left_out = {}, [], list(keys)
    for kind in lacking:
        if taken := [key for key in keys if _measures(graphs, key, sizes) == kind]:
            attributes[kind], treated = _as_table(graphs, taken, kind, options)
            notes += treated
            left_out = [key for key in left_out if key not in taken]
    if left_out:
        notes.append(
            f"left out the fields {listed(left_out, 12)}; to use one, put it in x or edge_attr"
        )
    return attributes, notes


def _measures(graphs: Sequence[Data], key: str, sizes: dict[str, list[int]]) -> str | None:
    """Whether the field holds floats for each "node" or for each "edge". None if it is unclear."""
    values = [graph[key] if key in graph else None for graph in graphs]  # noqa: SIM401
    present = [value for value in values if value is not None]
    if _NEVER_FEATURES.search(column_key(key)) or not all(map(_is_floats, present)):
        return None
    rows = [0 if value is None else len(value) for value in values]
    kinds = [kind for kind, counts in sizes.items() if counts == rows]
    if key.startswith(("node", "edge")):
        kinds = [kind for kind in kinds if key.startswith(kind)]
    return kinds[0] if len(kinds) == 1 and any(rows) else None


def _is_floats(value: object) -> bool:
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return False
    return value.is_floating_point() and value.ndim in (1, 2)


def _as_table(
    graphs: Sequence[Data], keys: list[str], kind: str, options: ReadOptions
) -> tuple[Attributes, list[str]]:
    import pandas as pd

    from tougda_fast.data.formats.table import Table

    columns = {}
    for key in keys:
        parts = [graph[key].detach().cpu().double().numpy() for graph in graphs if key in graph]
        columns[key] = (
            [row for part in parts for row in part] if parts[0].ndim == 2 else np.concatenate(parts)
        )
    return Table.of(pd.DataFrame(columns), f"PyG {kind} fields", options).attributes([], kind)
