"""Tells one domain from another, so that saved work is not taken for that of other data."""

import hashlib
from typing import Any

import scipy.sparse as sp

from tougda_fast.data.blocks import update_digest
from tougda_fast.data.domain import Domain


def domain_digest(domain: Domain) -> str:
    """Stands for what was read, wherever the files lie."""
    parts: list[Any] = [domain.edge_index, domain.edge_weight, domain.ptr]
    parts += [domain.ids.astype(str), domain.labelled, domain.y]
    for table in (domain.x, domain.edge_attr):
        x = table.numeric
        parts += [table.names, *((x.indptr, x.indices, x.data) if sp.issparse(x) else (x,))]
        for name, column in table.categorical.items():
            parts += [(name, *column.levels), column.codes]
    digest = hashlib.sha256()
    for part in parts:
        if part is not None:
            update_digest(digest, part)
    return digest.hexdigest()
