from contextlib import nullcontext

import pytest

from tougda_fast import Domain
from tougda_fast.errors import InputError
from tougda_fast.study import folder


@pytest.mark.parametrize("version", [1, 2])
def test_graph_columns_are_part_of_the_data_from_format_2_on(tmp_path, monkeypatch, version):
    before, after = (Domain([], ptr=[0, 1], graph_attr=values) for values in (None, [1]))
    with monkeypatch.context() as patch:
        patch.setattr(folder, "FORMAT_VERSION", version)
        folder.StudyFolder(tmp_path, {"a": before})
    with pytest.raises(InputError, match="other data") if version > 1 else nullcontext():
        folder.StudyFolder(tmp_path, {"a": after})
