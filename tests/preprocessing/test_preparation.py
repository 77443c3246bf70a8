"""What the baselines' features become."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tougda_fast import TOUGDA, Domain
from tougda_fast.data.generated import generated_network
from tougda_fast.preprocessing.transforms import dense

GRAPH = generated_network(200)


def prepared(x, **settings):
    domain = Domain(GRAPH.edge_index, x, GRAPH.y)
    model = TOUGDA(method="sgc", epochs=1, **settings).fit(domain, domain)
    return dense(model.model_.preprocessor(domain).x)


@pytest.mark.parametrize(
    "holder", [np.asarray, sp.csr_array, lambda x: pd.DataFrame(x).add_prefix("f")]
)
def test_a_baseline_learns_from_a_table_whatever_its_units(holder):
    def domain(seed):
        graph = generated_network(200, (1, 1), seed=seed)
        noise, signal = np.random.default_rng(seed).normal(size=(2, 200))
        x = np.column_stack([5e4 + 1e4 * noise, 1e-3 * (graph.y + 0.3 * signal)])
        return Domain(graph.edge_index, holder(x), graph.y)

    scores = [
        TOUGDA(method="gcn", epochs=30, **settings).fit(domain(0), domain(1)).score(domain(1))
        for settings in ({}, {"features": "given"})
    ]
    assert scores[0] > 0.85 and scores[1] < 0.7


@pytest.mark.parametrize(
    "x", [GRAPH.x.numeric, GRAPH.x.numeric.toarray(), np.eye(4)[GRAPH.y], None],
    ids=["sparse words", "dense words", "one-hot", "none"],
)  # fmt: skip
def test_words_and_one_hot_columns_stay_as_given(x):
    np.testing.assert_array_equal(prepared(x), prepared(x, features="given"))


def test_a_rare_large_amount_beside_a_bag_of_words_is_standardised():
    words, amount = GRAPH.x.numeric.toarray(), np.where(np.arange(200) % 20, 0, 1e6)
    x = prepared(np.column_stack([words, amount]))
    assert 0.5 < x[:, 0].std() < 1.5
    np.testing.assert_array_equal(x[:, 1:], words)
