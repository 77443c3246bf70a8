"""Molecules in an SD file, with their properties as the columns of a table."""

from dataclasses import replace

import pandas as pd

from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.folder import File
from tougda_fast.data.formats.joining import roles
from tougda_fast.data.formats.ogb import require_extra
from tougda_fast.data.formats.smiles import molecule_set
from tougda_fast.data.formats.table import Table
from tougda_fast.errors import InputError
from tougda_fast.read_options import ReadOptions


def read_sdf(file: File, name: str, options: ReadOptions) -> Domain:
    """A set with one graph for each record, featurised through its SMILES.

    Without a property of ids, the records' titles are the ids, if they are distinct.
    """
    require_extra("ogb", "rdkit")
    from rdkit import Chem, rdBase

    text = file.text()
    checked, unchecked = Chem.SDMolSupplier(), Chem.SDMolSupplier()
    smiles, titles, properties = [], [], []
    with rdBase.BlockLogs():
        checked.SetData(text)
        unchecked.SetData(text, sanitize=False)  # keeps the properties of an impossible molecule
        for i in range(len(checked)):
            molecule = checked[i]
            smiles.append(Chem.MolToSmiles(molecule) if molecule else "")
            titles.append(checked.GetItemText(i).partition("\n")[0].strip())
            record = molecule or unchecked[i] or Chem.Mol()
            properties.append({key: record.GetProp(key) or None for key in record.GetPropNames()})
    if not smiles:
        raise InputError(f"{file} holds no molecules.")

    table = Table.of(pd.DataFrame(properties, index=range(len(smiles))), str(file), options)
    table = replace(table, where=lambda row: f"{file}, record {row + 1}")
    id_column, _ = roles(table)
    if id_column in table:  # RDKit gives no properties of a record that it cannot parse
        for row in (row for row, found in enumerate(properties) if not found):
            table.frame.loc[row, id_column] = f"record {row + 1}"
    elif all(titles) and len(set(titles)) == len(titles):
        table.frame[id_column] = titles
    return molecule_set(table, smiles, name)
