"""Tells one domain from another, so that saved work is not taken for that of other data."""

import hashlib
from typing import Any

import scipy.sparse as sp

from tougda_fast.data.blocks import update_digest
from tougda_fast.data.descriptors import DESCRIPTORS
from tougda_fast.data.domain import Domain


def domain_digest(domain: Domain, graph_columns: bool = True) -> str:
    """Stands for what was read, wherever the files lie. Folders of format 1 omit graph columns."""
    parts: list[Any] = [domain.edge_index, domain.edge_weight, domain.ptr]
    parts += [domain.ids.astype(str), domain.labelled, domain.y]
    tables = [domain.x, domain.edge_attr]
    # Descriptors follow from the molecules, and their last digits from the version of RDKit.
    if graph_columns and domain.graph_attr.num_columns and domain.graph_attr.names != DESCRIPTORS:
        tables.append(domain.graph_attr)
    for table in tables:
        x = table.numeric
        parts += [table.names, *((x.indptr, x.indices, x.data) if sp.issparse(x) else (x,))]
        for name, column in table.categorical.items():
            parts += [(name, *column.levels), column.codes, "words" if column.as_words else None]
    digest = hashlib.sha256()
    for part in parts:
        if part is not None:
            update_digest(digest, part)
    return digest.hexdigest()
