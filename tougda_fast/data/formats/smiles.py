"""Molecules as SMILES in one CSV file, featurised as OGB does."""

import numpy as np

from tougda_fast.data.arrays import offsets
from tougda_fast.data.attributes import Attributes
from tougda_fast.data.domain import Domain
from tougda_fast.data.edges import tidy_edges
from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.joining import roles
from tougda_fast.data.formats.ogb import import_ogb, require_extra
from tougda_fast.data.formats.table_files import read_samples
from tougda_fast.data.text import listed
from tougda_fast.read_options import ReadOptions


def read_smiles(file: File, name: str, options: ReadOptions) -> Domain:
    advice = "One CSV file holds molecules; a network is a folder with nodes.csv and edges.csv."
    table = read_samples(file, "smiles", options, advice)
    id_column, label_column = roles(table)
    ids = table.keys(id_column) if id_column in table else None
    if ids is not None:
        table.refuse_repeats(ids, id_column)
    labels = table.labels()
    if len(unused := table.frame.columns.difference(["smiles", id_column, label_column])):
        labels["notes"].append(f"columns left out: {listed(unused)}")

    require_extra("ogb", "rdkit")
    from rdkit import rdBase

    featurise, molecules = import_ogb("utils.mol").smiles2graph, []
    with rdBase.BlockLogs():
        for row, smiles in enumerate(table.keys("smiles")):
            try:
                # RDKit would stop at a space, and take the rest for the molecule's name.
                molecules.append(featurise(smiles if len(smiles.split()) == 1 else "?"))
            except (AttributeError, ValueError):  # no molecule; a property that OGB cannot code
                wrong = np.arange(len(table)) == row
                table.refuse(wrong, "smiles", "is not a molecule that RDKit and OGB can read.")
    ptr = offsets([molecule["num_nodes"] for molecule in molecules])
    ends = np.hstack([m["edge_index"] + start for m, start in zip(molecules, ptr, strict=False)])
    atoms, bonds = (
        Attributes.from_codes(np.vstack([molecule[key] for molecule in molecules]))
        for key in ("node_feat", "edge_feat")
    )
    edges, _ = tidy_edges(ends[0], ends[1], None, bonds)
    return Domain(**edges, **labels, x=atoms, ptr=ptr, ids=ids, name=name)
