import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.data.samples import write
from tests.fixtures.pairs import QUICK, write_tables
from tougda_fast import TOUGDA
from tougda_fast.data import Domain, ReadOptions, as_domain, load_domain, split_domains
from tougda_fast.data.digest import domain_digest
from tougda_fast.errors import InputError
from tougda_fast.preprocessing.preprocessor import Preprocessor

LABELS = ["a", "b"] * 3
DOSE = [1, 2, 3, 4, 5, 6]


def graphs(folder, options=None, **columns):
    """Graphs of one edge each, with these columns in graphs.csv."""
    ids = np.arange(len(next(iter(columns.values()))))
    write_tables(
        folder,
        nodes={"graph": ids.repeat(2), "id": np.tile([0, 1], len(ids))},
        edges={"graph": ids, "source": 0, "target": 1},
        graphs={"id": ids, **columns},
    )
    return load_domain(folder, options or ReadOptions())


def coding(source, target):
    return Preprocessor.coding(source, target, edge_features=True)


def test_the_further_columns_of_graphs_csv_are_read_as_node_columns_are(tmp_path):
    domain = graphs(
        tmp_path / "s",
        ReadOptions(ignore="cost", categorical="lab"),
        label=LABELS[:4],
        dose=[1, None, 3, 8],
        lab=[7, 7, 9, 9],
        cost=[1, 2, 3, 4],
    )
    coded = coding(domain, domain)(domain).graph_attr
    assert coded.dtype == np.float32
    assert coded.tolist() == [[1, 1, 0], [3, 1, 0], [3, 0, 1], [8, 0, 1]]
    assert "graph columns left out: cost" in domain.notes
    assert Preprocessor.coding(domain, domain, edge_features=False)(domain).graph_attr is None


def test_serial_numbers_of_graphs_are_left_out(tmp_path):
    domain = graphs(tmp_path / "s", label=["a", "b"] * 20, run=range(100, 140))
    fitted = coding(domain, domain)
    assert fitted.graphs is None and "ids or time stamps: run" in fitted.notes[0]


@pytest.mark.parametrize("in_target", [{}, {"outcome": [None] * 6}, {"outcome": ["n/a"] * 6}])
def test_a_column_that_one_domain_lacks_is_left_out(tmp_path, in_target):
    source = graphs(tmp_path / "s", label=LABELS, dose=DOSE, outcome=DOSE)
    target = graphs(tmp_path / "t", dose=DOSE, remark=list("xxyyzz"), **in_target)
    fitted = coding(source, target)
    assert fitted.graphs.columns == ["dose"]
    assert fitted.notes == ["left out the graph columns that only one has: outcome, remark"]


def test_a_column_that_cannot_be_read_is_left_out_unless_it_is_asked_for(tmp_path):
    columns = {"label": LABELS, "dose": [0.5, 1.5, 2.5, 3.5, 4.5, "high"]}
    domain = graphs(tmp_path / "s", **columns)
    assert domain.graph_attr.num_columns == 0
    assert "line 7: dose 'high' is not a number" in " ".join(domain.notes)
    with pytest.raises(InputError, match="line 7"):
        graphs(tmp_path / "t", ReadOptions(numeric="dose"), **columns)


@pytest.mark.parametrize(
    "copy", [[0, 1] * 3, ["no", "yes"] * 3, [None, "x"] * 3, [0, 1, None, 1, 0, 1]]
)
def test_a_copy_of_the_sources_label_is_no_feature_unless_it_is_asked_for(tmp_path, copy):
    columns = {"label": LABELS, "dose": DOSE, "active": copy}
    domain = graphs(tmp_path / "s", **columns)
    fitted = coding(domain, domain)
    assert fitted.graphs.columns == ["dose"] and "source's label: active" in fitted.notes[0]
    asked = graphs(tmp_path / "t", ReadOptions(categorical="active"), **columns)
    assert coding(asked, asked).graphs.columns == ["dose", "active"]


def test_the_targets_labels_are_no_feature_and_choose_none(tmp_path):
    source = graphs(tmp_path / "s", label=LABELS, flag=[0, 0, 0, 1, 1, 1], assay=DOSE)
    named = ReadOptions(label_column="assay")
    target = graphs(tmp_path / "t", named, label=LABELS, flag=[0, 1] * 3, assay=[0, 1] * 3)
    assert target.graph_attr.names == ("flag",) and not target.graph_attr.categorical
    assert coding(source, target).graphs.columns == ["flag"]


def test_networkx_graphs_bring_their_attributes():
    given = [
        nx.Graph([(0, 1)], y=i % 2, dose=i, name=f"g{i}", made={"by": "hand"}, kind=object())
        for i in range(3)
    ]
    domain = as_domain(given, ReadOptions(ignore="kind"))
    assert coding(domain, domain)(domain).graph_attr.tolist() == [[0], [1], [2]]


@pytest.mark.parametrize("form", [np.array, lambda v: pd.DataFrame({"dose": v, "label": 1})])
def test_rows_stay_with_their_graphs(form):
    domain = Domain([], ptr=[0, 3, 3, 5, 6], graph_attr=form([3.0, 0.0, 2.0, 1.0]))
    parts = [domain.subset([2, 0]), domain.without_empty_graphs()]
    for part in parts + split_domains(parts[1], 3, "size"):
        assert part.graph_attr.numeric.tolist() == part.ptr.diff()[:, None].tolist()


def test_rows_must_match_the_graphs():
    with pytest.raises(InputError, match="3 rows for 2 graphs"):
        Domain([], ptr=[0, 1, 2], graph_attr=[1, 2, 3])
    with pytest.raises(InputError, match="pass `ptr=`"):
        Domain([[0], [1]], graph_attr=[1])


def test_an_array_is_matched_by_position_or_left_out():
    none, one, two = (Domain([], ptr=[0, 1], graph_attr=np.ones((1, n))) for n in range(3))
    assert coding(two, two)(two).graph_attr.shape == (1, 2)
    assert coding(two, none).graphs is None and coding(none, two).notes
    with pytest.raises(InputError, match=r"In the graph columns.*1 and 2 columns"):
        coding(one, two)


def test_the_digest_covers_graph_columns():
    values = None, [1, 2], [1, 3]
    assert len({domain_digest(Domain([], ptr=[0, 1, 2], graph_attr=v)) for v in values}) == 3


def test_a_saved_model_needs_its_graph_columns(tmp_path):
    domain = graphs(tmp_path / "s", label=LABELS, dose=DOSE)
    TOUGDA(device="cpu", **QUICK).fit(domain, domain).save(tmp_path / "model")
    model = TOUGDA.load(tmp_path / "model")
    assert model.model_.preprocessor.graphs.fills == [3.5]
    assert len(model.predict(graphs(tmp_path / "more", dose=[2, None], extra=[1, 2]))) == 2
    for name, columns in {"none": {"label": LABELS}, "other": {"extra": DOSE}}.items():
        with pytest.raises(InputError, match="fitted with dose, which this data lacks"):
            model.predict(graphs(tmp_path / name, **columns))


def test_molecules_get_descriptors_and_others_their_medians(tmp_path):
    pytest.importorskip("rdkit")
    text = "smiles,label,assay\nCCO,a,1\nC1CC,a,2\nOc1ccccc1,b,3\nC[NH3+],b,4\n"
    read = load_domain(write(tmp_path, {"m.csv": text}) / "m.csv")
    assert np.isnan(read.graph_attr.numeric[1]).all() and "assay" not in read.graph_attr
    domain = read.without_empty_graphs()
    fitted = coding(domain, domain)
    coded = fitted(domain).graph_attr
    found = dict(zip(fitted.graphs.names, coded.T.tolist(), strict=True))
    assert found["MolWt"] == pytest.approx([46.07, 94.11, 32.07], abs=0.01)
    assert (found["NumAromaticRings"], found["FormalCharge"]) == ([0, 1, 0], [0, 0, 1])

    bare = domain._with(graph_attr=Domain([], ptr=domain.ptr).graph_attr)
    assert fitted(bare).graph_attr.tolist() == [np.median(coded, axis=0).tolist()] * 3
    assert coding(domain, bare).graphs is None
    assert domain_digest(bare) == domain_digest(domain)
