import functools

import numpy as np
import pytest

from tougda_fast.data import SUITES, FeatureCoder, list_benchmarks, load_pair, overlap_mask
from tougda_fast.data import load_domain as load_afresh

load = functools.cache(load_afresh)
# name: samples, undirected edges (where published), coded features, classes
PUBLISHED = {
    "ACMv9": (7410, 11023, 7537, 6),
    "DBLPv8": (5578, 7290, 7537, 6),
    "ACMv9-cdne": (9360, 15556, 6775, 5),
    "Citationv1": (8935, 15098, 6775, 5),
    "DBLPv7": (5484, 8117, 6775, 5),
    "USA": (1190, 13599, 0, 4),
    "Europe": (399, 5993, 0, 4),
    "Brazil": (131, 1003, 0, 4),
    "Twitch-DE": (9498, 153138, 3170, 2),
    "Twitch-ENGB": (7126, 35324, 3170, 2),
    "Mutagenicity": (4337, None, 14, 2),
    "Letter-low": (2250, None, 2, 15),
    "Letter-med": (2250, None, 2, 15),
    "Letter-high": (2250, None, 2, 15),
    "NCI1": (4110, None, 37, 2),
    "NCI109": (4127, None, 38, 2),
    "MUTAG": (188, None, 7, 2),
    "ogbg-molbace": (1513, None, None, 2),
}


def test_the_list_covers_every_suite_without_any_data(monkeypatch):
    monkeypatch.delenv("TOUGDA_DATA", raising=False)
    listed = {benchmark.name: benchmark for benchmark in list_benchmarks()}
    assert {name for suite in SUITES.values() for name in suite} <= listed.keys()
    assert all(listed[name].samples == sizes[0] for name, sizes in PUBLISHED.items())
    assert not any(benchmark.on_disk for benchmark in listed.values())


@pytest.mark.realdata
class TestRealData:
    @pytest.mark.parametrize("name", PUBLISHED)
    def test_loaded_counts_equal_the_published_ones(self, name):
        domain = load(name)
        width, classes = FeatureCoder.fit([domain.x]).width, len(np.unique(domain.y))
        found = (domain.num_samples, domain.edge_index.shape[1] / 2, width, classes)
        assert all(b in (a, None) for a, b in zip(found, PUBLISHED[name], strict=True)), found
        assert domain.labelled.all()

    def test_acmv9_is_the_graph_that_fits_its_partner_and_says_so(self):
        assert load("ACMv9").describe().startswith("ACMv9 (citation, as in the paper): 7,410")
        assert load_pair("DBLPv7", "ACMv9")[1].describe().startswith("ACMv9 (cdne): 9,360")

    def test_cdne_says_how_many_nodes_have_two_labels(self):
        assert "the first label is used for 581 nodes with several" in load("ACMv9-cdne").notes

    def test_airport_labels_follow_their_ids(self):
        usa = load("USA")
        degree = np.bincount(usa.edge_index[0].numpy())
        assert np.corrcoef(np.log(degree), usa.y)[0, 1] < -0.6  # Class 0 is the busiest quarter.

    def test_twitch_labels_follow_new_id_and_repeated_features_count_once(self):
        twitch = load("Twitch-DE")
        senders, receivers = twitch.y[twitch.edge_index.numpy()]
        assert np.corrcoef(senders, receivers)[0, 1] > 0.1
        assert twitch.x.numeric.max() == 1

    @pytest.mark.parametrize("name", ["Letter-med", "Letter-high"])
    def test_a_letter_has_the_same_name_in_every_set(self, name):
        def mean_sizes(domain):
            return [domain.ptr.diff().numpy()[domain.y == c].mean() for c in np.unique(domain.y)]

        assert np.corrcoef(mean_sizes(load("Letter-low")), mean_sizes(load(name)))[0, 1] > 0.95

    def test_nci_atoms_are_aligned_so_that_the_known_overlap_is_found(self):
        source, target = load("NCI1"), load("NCI109")
        assert overlap_mask(source, target).mean() == pytest.approx(0.45, abs=0.005)
        assert FeatureCoder.fit([source.x, target.x]).width == 37 + 14

    def test_mutagenicity_blocks_have_the_known_label_shift(self):
        blocks = [load(name) for name in SUITES["mutagenicity"]]
        assert [block.num_samples for block in blocks] == [1084] * 4
        assert [round(100 * (b.y == "nonmutagen").mean()) for b in blocks] == [55, 32, 38, 53]
