from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tougda_fast.data import Attributes, edges, threads

ROWS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(2, 9)), max_size=30)


@pytest.mark.parametrize("key_bits", [64, 0], ids=["rows fit in the key", "rows do not"])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("workers", [1, 3])
@given(rows=ROWS)
def test_tidy_edges_match_a_dictionary_of_pairs(rows, directed, key_bits, workers):
    merged = defaultdict(list)
    for i, (a, b, weight) in enumerate(rows):
        for pair in [] if a == b else [(a, b)] if directed else [(a, b), (b, a)]:
            merged[pair].append((i, weight))
    pairs = sorted(merged)
    senders, receivers, weights = np.array(rows, np.int64).reshape(-1, 3).T
    row_numbers = Attributes.from_matrix(np.arange(len(rows)), "rows")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edges, "_BLOCK", 4)
        patch.setattr(edges, "_KEY_BITS", key_bits)
        patch.setattr(threads, "_LEAST_ELEMENTS", 2)
        patch.setattr(threads.torch, "get_num_threads", lambda: workers)
        bare, _ = edges.tidy_edges(senders, receivers, directed=directed)
        full, _ = edges.tidy_edges(
            senders, receivers, weights.astype(np.float32), row_numbers, directed=directed
        )
    assert bare["edge_index"].T.tolist() == full["edge_index"].T.tolist() == list(map(list, pairs))
    assert full["edge_attr"].numeric[:, 0].tolist() == [merged[pair][0][0] for pair in pairs]
    if pairs:
        means = [np.mean([weight for _, weight in merged[pair]]) for pair in pairs]
        np.testing.assert_allclose(full["edge_weight"], means, rtol=1e-6)


def test_notes_say_what_was_merged():
    _, notes = edges.tidy_edges(np.array([0, 1, 2, 0]), np.array([1, 0, 2, 1]))
    assert notes == ["left out 1 self loop", "merged 2 repeated or reverse edges"]
