"""Whole-molecule descriptors: cheap ones, which need no coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tougda_fast.data.attributes import Attributes

if TYPE_CHECKING:
    from rdkit.Chem import Mol

# RDKit's names. A table's column names are in lower case, so none of them can be one of these.
_FUNCTIONS = (
    "MolWt",
    "NumHDonors",
    "NumHAcceptors",
    "NumRotatableBonds",
    "HeavyAtomCount",
    "NumHeteroatoms",
    "FractionCSP3",
    "RingCount",
    "NumAromaticRings",
    "TPSA",
    "MolLogP",
    "MolMR",
)
DESCRIPTORS = (*_FUNCTIONS, "FormalCharge")


def describe(molecule: Mol) -> list[float]:
    """The value of each of `DESCRIPTORS`."""
    from rdkit import Chem
    from rdkit.Chem import Descriptors

    values = [getattr(Descriptors, name)(molecule) for name in _FUNCTIONS]
    return [*values, Chem.GetFormalCharge(molecule)]


def descriptor_columns(rows: Sequence[list[float] | None]) -> Attributes:
    """A row for each molecule, from what `describe` gave. None gives missing values."""
    missing = [np.nan] * len(DESCRIPTORS)
    return Attributes(np.array([row or missing for row in rows], np.float32), DESCRIPTORS)
