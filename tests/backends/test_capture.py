from unittest import mock

import torch

from tests.graphs import hubs
from tougda_fast import Graph
from tougda_fast.ops import gated_propagate
from tougda_fast.training.capture import CapturedStep


def test_every_call_takes_one_step_and_keeps_its_own_results(monkeypatch):
    """With a stand-in for CUDA, whose capture runs nothing and whose replay runs no Python."""
    steps, python_calls, capturing = torch.zeros(()), [], []

    def step():
        python_calls.append(bool(capturing))
        return {"steps": steps if capturing else steps.add_(1)}

    cuda = mock.MagicMock()
    cuda.graph.return_value.__enter__.side_effect = lambda: capturing.append(True)
    cuda.CUDAGraph.return_value.replay.side_effect = lambda: steps.add_(1)
    monkeypatch.setattr(torch, "cuda", cuda)
    captured = CapturedStep(step)
    results = [captured() for _ in range(6)]
    assert [result["steps"].item() for result in results] == [1, 2, 3, 4, 5, 6]
    assert python_calls == [False, False, False, True]


def test_replays_draw_fresh_gates_and_train_as_eager_steps_do(gpu):
    graph = Graph.from_edge_index(hubs(60, 500).cuda(), 60)

    def history(wrap):
        torch.manual_seed(0)
        h, scores = torch.randn(60, 16, device="cuda"), torch.zeros(60, device="cuda")
        optimizer = torch.optim.Adam([scores.requires_grad_()], capturable=True)

        def step():
            optimizer.zero_grad()
            out, kl = gated_propagate(h, graph, scores, scores, dropout=0.5)
            (out.square().mean() + kl).backward()
            optimizer.step()
            return {"out": out, "scores": scores.detach().clone()}

        run = wrap(step)
        return [run() for _ in range(7)]

    replayed = history(CapturedStep)
    assert not torch.equal(replayed[-1]["out"] == 0, replayed[-2]["out"] == 0)
    torch.testing.assert_close(replayed, history(lambda step: step))
