import copy

import pytest
import torch

from tougda_fast.training.optimizer import Optimizer


@pytest.mark.parametrize("kind", ["adam", "sgd"])
def test_steps_equal_torchs_own(kind):
    ours, x = torch.nn.Linear(4, 3), torch.randn(9, 4)
    theirs = copy.deepcopy(ours)
    make = {"adam": torch.optim.Adam, "sgd": lambda *a, **k: torch.optim.SGD(*a, momentum=0.9, **k)}
    optimizers = (
        Optimizer(ours, kind, 0.05, 0.1),
        make[kind](theirs.parameters(), 0.05, weight_decay=0.1),
    )
    for module, optimizer in zip((ours, theirs), optimizers, strict=True):
        for _ in range(5):
            module.zero_grad()
            module(x).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_parameter_without_a_gradient_misses_that_step():
    ours, x = torch.nn.Linear(4, 3), torch.randn(9, 4)
    theirs = copy.deepcopy(ours)
    optimizers = Optimizer(ours, "adam", 0.05), torch.optim.Adam(theirs.parameters(), 0.05)
    for module, optimizer in zip((ours, theirs), optimizers, strict=True):
        for step in range(6):
            module.zero_grad()
            (module(x) if step % 2 else x @ module.weight.T).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
