import numpy as np
import pytest

from tests.samples import rings_and_paths
from tougda_fast import TOUGDA
from tougda_fast.data.generated import generated_pair
from tougda_fast.ops import backend_name


@pytest.mark.parametrize("sets", [False, True])
def test_all_three_stages_end_where_they_do_on_the_reference(backend, sets):
    pair = [rings_and_paths(8, seed, bonds=True) for seed in (1, 2)] if sets else generated_pair(20)
    settings = {"device": "cpu", "features": "given", "epochs": 2, "width": 8, "pair_width": 2}
    settings |= {"pretrain": True, "critic_weight": 0.005, "distil_epochs": 2}
    embeddings = [
        TOUGDA(backend=name, **settings).fit(*pair).embed(pair[1])
        for name in (backend_name(), "reference")
    ]
    assert embeddings[1].std(axis=0).max() > 1e-2
    np.testing.assert_allclose(*embeddings, atol=2e-3)
