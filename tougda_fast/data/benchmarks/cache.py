"""A sparse copy of a graph that is slow to parse."""

import contextlib
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from tougda_fast.data.benchmarks.storage import cache_folder
from tougda_fast.data.domain import Domain
from tougda_fast.files import replacing


def cache_path(name: str) -> Path:
    """Where the parsed copy of the benchmark `name` is kept."""
    return cache_folder() / "parsed-1" / f"{name}.npz"  # The number changes with the contents.


def cached(name: str, parse: Callable[[], Domain]) -> Domain:
    """The saved graph, or else the parsed one, which is then saved if the disk allows."""
    path = cache_path(name)
    damage = (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error)
    with contextlib.suppress(*damage), path.open("rb") as stream:
        saved = np.load(stream, allow_pickle=False)
        x = sp.csr_array((saved["data"], saved["indices"], saved["indptr"]), tuple(saved["shape"]))
        return Domain(saved["edges"], x, saved["y"], name=name, notes=saved["notes"].tolist())
    domain = parse()
    x = domain.x.numeric
    arrays = {part: getattr(x, part) for part in ("data", "indices", "indptr", "shape")}
    arrays.update(edges=domain.edge_index.numpy(), y=domain.y, notes=domain.notes)
    with contextlib.suppress(OSError), replacing(path) as private, private.open("wb") as file:
        np.savez(file, **arrays)
    return domain
