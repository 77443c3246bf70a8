import zipfile

import numpy as np
import pytest
import scipy.io

from tests.data.samples import EDGES, write
from tougda_fast.data import limits, load_domain
from tougda_fast.errors import InputError


@pytest.mark.parametrize("name", ["g.zip", "g.npz", "g.mat", "gz"])
def test_a_file_that_expands_hugely_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**16)
    zeros = np.zeros((500, 500))
    with zipfile.ZipFile(tmp_path / "g.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("nodes.csv", zeros.tobytes())
    np.savez_compressed(tmp_path / "g.npz", edge_index=zeros)
    scipy.io.savemat(tmp_path / "g.mat", {"network": zeros}, do_compression=True)
    write(tmp_path / "gz", {"nodes.csv.gz": zeros.tobytes(), "edges.csv": EDGES})
    with pytest.raises(InputError, match="expands from"):
        load_domain(tmp_path / name)
