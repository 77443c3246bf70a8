import runpy
from pathlib import Path

import pytest


def test_the_layer_swap_example_matches_pyg_and_learns(capsys):
    pytest.importorskip("torch_geometric")
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "swap_layers.py"))
    assert float(capsys.readouterr().out.split()[-1]) > 0.9


def test_the_custom_encoder_example_learns_in_the_estimator_and_in_its_own_loop(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "custom_encoder.py"))
    estimator, own = (float(line.split()[-1][:-1]) for line in capsys.readouterr().out.splitlines())
    assert estimator > 85 and own > 60
