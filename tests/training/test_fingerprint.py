import copy
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch

from tougda_fast.training.fingerprint import of_code

config = ModuleType("config")


@dataclass
class Weighted:
    weight: float

    def __call__(self):
        return self.weight


@pytest.mark.parametrize(
    "holder",
    [float, np.float32, torch.tensor, Weighted, lambda w: SimpleNamespace(w=w), lambda w: {1: [w]}],
)
def test_a_constant_counts_however_it_is_held(holder):
    def plan_with(weight):
        held = holder(weight)
        return of_code(lambda: held)

    assert plan_with(1.0) == plan_with(1.0) != plan_with(2.0)


@pytest.mark.parametrize("values", [(1.0, 2.0), (torch.relu, torch.tanh)])
def test_a_constant_of_another_module_counts(values):
    def plan():
        return config.CHOICE

    config.CHOICE = values[0]
    before = of_code(plan)
    config.CHOICE = values[1]
    assert of_code(plan) != before


def test_using_a_class_does_not_change_it():
    class Layer(pytest.importorskip("torch_geometric.nn").MessagePassing):
        def forward(self, x, edge_index):
            return self.propagate(edge_index, x=x)

    before = of_code(Layer)
    copy.deepcopy(Layer())
    assert of_code(Layer) == before
