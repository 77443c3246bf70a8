import gzip
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.data.samples import contents, write
from tougda_fast.data import ReadOptions, load_domain, overlap_mask
from tougda_fast.errors import InputError

pytest.importorskip("rdkit")


def read(folder, text, **options):
    return load_domain(write(folder, {"m.csv": text}) / "m.csv", ReadOptions(**options))


def test_each_row_is_a_molecule_even_without_bonds(tmp_path):
    domain = read(tmp_path, "ID;SMILES;Label\n007;C=O;a\nNA;[Na+].[Cl-];\n")
    found = contents(domain)
    assert (domain.ids.tolist(), found["y"]) == (["007", "NA"], ["a", None])
    assert (found["ptr"], found["edges"]) == ([0, 2, 4], [[0, 1], [1, 0]])
    assert read(tmp_path, "smiles\nC").num_nodes == 1


@pytest.mark.parametrize("bad", ["C1CC", "C C", "", "NA", "C(C)(C)(C)(C)C"])
def test_a_bad_molecule_keeps_its_row_and_is_listed_and_rdkit_stays_quiet(tmp_path, capfd, bad):
    domain = read(tmp_path, f"smiles,label\nCC,a\n{bad},b\nCO,c\n{bad},b\n")
    assert "left out 2 molecules that RDKit and OGB cannot read: line 3, line 5" in domain.notes
    assert contents(domain)["y"] == ["a", None, "c", None]
    clean = read(tmp_path, "smiles,label\nCC,a\nCO,c\n")
    assert contents(domain.without_empty_graphs()) == contents(clean)
    assert overlap_mask(domain, domain).tolist() == [True, False, True, False]
    assert not capfd.readouterr().err


@pytest.mark.parametrize(("good", "bad"), [(0, 1), (2, 3), (40, 11)])
def test_many_bad_molecules_are_refused(tmp_path, good, bad):
    with pytest.raises(InputError, match=f"{bad} of {good + bad} molecules? cannot be read"):
        read(tmp_path, "smiles\n" + "C\n" * good + "ethanol\n" * bad)


def test_a_missing_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(InputError, match=r'pip install "\.\[ogb\]"'):
        read(tmp_path, "smiles\nC")


@pytest.mark.realdata
def test_smiles_give_the_graphs_that_ogb_ships(tmp_path):
    mapping = Path(os.environ["TOUGDA_DATA"], "ogb/ogbg_molbace/mapping/mol.csv.gz")
    lines = gzip.decompress(mapping.read_bytes()).splitlines()[:101]
    ours = read(tmp_path, b"\n".join(lines), label_column="Class")
    theirs = load_domain("ogbg-molbace").subset(np.arange(100))
    assert ours.edge_index.equal(theirs.edge_index)
    assert (ours.y == theirs.y).all()
    assert overlap_mask(theirs, ours).mean() > 0.9  # RDKit's releases differ in a few details.
