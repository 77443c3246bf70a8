import runpy
from pathlib import Path

import pytest


def test_the_layer_swap_example_matches_pyg_and_learns(capsys):
    pytest.importorskip("torch_geometric")
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "swap_layers.py"))
    assert float(capsys.readouterr().out.split()[-1]) > 0.9
