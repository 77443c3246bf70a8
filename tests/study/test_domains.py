import pytest

from tests.fixtures.pairs import write_pair
from tests.samples import rings_and_paths
from tougda_fast.data import ReadOptions
from tougda_fast.study.domains import load_domains


def test_every_domain_gets_a_name_of_its_own(tmp_path):
    first, second = write_pair("table", tmp_path / "a"), write_pair("table", tmp_path / "b")
    assert list(load_domains(first, ReadOptions())) == ["source", "target"]
    alike = [first[0], second[0], first[1]]
    assert list(load_domains(alike, ReadOptions())) == [str(path) for path in alike]
    unnamed = [rings_and_paths(9, seed) for seed in (0, 1)]
    assert list(load_domains(unnamed, ReadOptions())) == ["graph #1", "graph #2"]


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("given", "nodes"),
    [("citation", 7410), ("cdne", 9360), (["DBLPv7", "Citationv1", "ACMv9"], 9360)],
)
def test_a_name_means_the_benchmark_of_its_suite(given, nodes):
    assert load_domains(given, ReadOptions())["ACMv9"].num_nodes == nodes
