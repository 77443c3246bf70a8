import pytest

from tests.data.samples import contents, write
from tougda_fast.data import ReadOptions, load_domain
from tougda_fast.errors import InputError

Chem = pytest.importorskip("rdkit.Chem")


def record(smiles, title, **properties):
    molecule = Chem.MolFromSmiles(smiles, sanitize=False)
    molecule.UpdatePropertyCache(strict=False)
    molecule.SetProp("_Name", title)
    items = "".join(f">  <{name}>\n{value}\n\n" for name, value in properties.items())
    return f"{Chem.MolToMolBlock(molecule)}{items}$$$$\n"


def read(folder, name, text, **options):
    return load_domain(write(folder, {name: text}) / name, ReadOptions(**options))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_sd_file_gives_the_graphs_of_its_smiles(tmp_path, ending):
    text = record("[H]OCC", "ethanol", Active=1, mass=46) + record("C1=CC=CC=C1", "benzene")
    domain = read(tmp_path, "m.sdf.gz", text.replace("\n", ending), label_column="active")
    assert contents(domain) == contents(read(tmp_path, "m.csv", "smiles,label\nCCO,1\nc1ccccc1,\n"))
    assert domain.ids.tolist() == ["ethanol", "benzene"]


def test_bad_records_keep_their_rows_and_what_ids_they_have(tmp_path, capfd):
    good = [record("CC", "", ID=name) for name in ("007", "b", "c")]
    bad = [record("C(C)(C)(C)(C)C", "", ID="too many bonds"), "cut\n\n\nshort\n$$$$\n"]
    domain = read(tmp_path, "m.sdf", "".join([good[0], *bad, *good[1:]]))
    assert domain.ids.tolist() == ["007", "too many bonds", "record 3", "b", "c"]
    assert domain.notes[-1].endswith("record 2, record 3") and not capfd.readouterr().err


@pytest.mark.parametrize("text", ["", "smiles\nCC\n"])
def test_a_file_without_molecules_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"m\.sdf"):
        read(tmp_path, "m.sdf", text)
