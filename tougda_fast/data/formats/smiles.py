"""Molecules as SMILES in one table, with atoms and bonds featurised as OGB does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tougda_fast.data.arrays import Array, offsets
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.descriptors import DESCRIPTORS, describe, descriptor_columns
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.joining import roles
from tougda_fast.data.formats.ogb import import_ogb, require_extra
from tougda_fast.data.formats.table import Table
from tougda_fast.data.formats.table_files import read_samples
from tougda_fast.data.text import counted, listed
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions

_LISTED = 10  # unreadable molecules whose lines are named
_BOND_CODES = 3  # OGB's: type, stereochemistry and conjugation


class _Molecule(NamedTuple):
    atoms: Array  # int [atoms, codes]
    ends: Array  # int [bonds, 2]
    bonds: Array  # int [bonds, codes]
    descriptors: list[float]


def read_smiles(file: File, name: str, options: ReadOptions) -> Domain:
    """The molecules of a table with a `smiles` column: a set with one graph for each row."""
    advice = (
        "A table on its own holds molecules, or edges: pass `edge_columns=` to name their ends. "
        "A graph with features is a folder with nodes.csv and edges.csv."
    )
    table = read_samples(file, "smiles", options, advice)
    cells = table.frame["smiles"].tolist()
    return molecule_set(table, [cell if isinstance(cell, str) else "" for cell in cells], name)


def molecule_set(table: Table, smiles: Sequence[str], name: str) -> Domain:
    """One graph for each row of `table`, which holds any ids and labels.

    A row whose entry of `smiles` cannot be read gets a graph with no nodes, and is named in a note.
    """
    id_column, label_column = roles(table)
    ids = table.keys(id_column) if id_column in table else None
    if ids is not None:
        table.refuse_repeats(ids, id_column)
    labels = table.labels()
    if len(unused := table.frame.columns.difference(["smiles", id_column, label_column])):
        labels["notes"].append(f"columns left out: {listed(unused)}")

    found = _featurised(smiles)
    sizes = np.array([len(molecule.atoms) if molecule else 0 for molecule in found])
    labels["notes"].append(f"graph columns: {len(DESCRIPTORS)} descriptors from RDKit")
    labels["notes"] += _unreadable(table, np.flatnonzero(sizes == 0).tolist())
    ptr, molecules = offsets(sizes), [molecule for molecule in found if molecule]
    starts = ptr[:-1][sizes > 0]
    ends = np.vstack([m.ends + start for m, start in zip(molecules, starts, strict=True)])
    atoms = Attributes.from_codes(np.vstack([molecule.atoms for molecule in molecules]))
    bonds = Attributes.from_codes(np.vstack([molecule.bonds for molecule in molecules]))
    descriptors = descriptor_columns([m.descriptors if m else None for m in found])
    edges, _ = tidy_edges(ends[:, 0], ends[:, 1], None, bonds)
    return Domain(**edges, **labels, x=atoms, graph_attr=descriptors, ptr=ptr, ids=ids, name=name)


def _featurised(smiles: Sequence[str]) -> list[_Molecule | None]:
    """Each molecule, or None for one that cannot be read."""
    require_extra("ogb", "rdkit")
    from rdkit import Chem, rdBase

    ogb = import_ogb("utils.features")

    def featurised(text: str) -> _Molecule | None:
        # RDKit would take what follows a space for the molecule's name.
        if len(text.split()) != 1 or (molecule := Chem.MolFromSmiles(text.strip())) is None:
            return None
        bonds = list(molecule.GetBonds())
        try:
            atom_codes = [ogb.atom_to_feature_vector(atom) for atom in molecule.GetAtoms()]
            bond_codes = [ogb.bond_to_feature_vector(bond) for bond in bonds]
        except ValueError:  # a property that OGB cannot code
            return None
        ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
        return _Molecule(
            np.array(atom_codes, np.int64),
            np.array(ends, np.int64).reshape(-1, 2),
            np.array(bond_codes, np.int64).reshape(-1, _BOND_CODES),
            describe(molecule),
        )

    with rdBase.BlockLogs():
        return [featurised(text) for text in smiles]


def _unreadable(table: Table, rows: list[int]) -> list[str]:
    """A note on the rows that hold no molecule. Many of them mean that the file is wrong."""
    if not rows:
        return []
    places = [table.where(row).rsplit(", ", 1)[1] for row in rows[:_LISTED]]
    found = listed([*places, *rows[_LISTED:]], _LISTED)
    if len(rows) > min(len(table) / 2, max(10, len(table) / 5)):
        raise InputError(
            f"{table.name}: {len(rows):,} of {counted(len(table), 'molecule')} cannot be read by "
            f"RDKit and OGB ({found}). That is too many to leave out: correct or remove them."
        )
    return [f"left out {counted(len(rows), 'molecule')} that RDKit and OGB cannot read: {found}"]
