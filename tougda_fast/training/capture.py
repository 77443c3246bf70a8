"""Replays a training step as one CUDA graph, since launches are most of a small graph's epoch."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

_WARM_UP_CALLS = 3  # compile the kernels, fill the caches and create the optimisers' state


class CapturedStep:
    """Each call takes exactly one step: eagerly at first, and then by replaying a capture.

    Gates and dropout are fresh on each replay, because a kernel reads its seed from a tensor that
    torch's generator fills inside the graph.

    A replay runs no Python. So `step` must always do the same work on the same tensors and never
    read one from the host. Whatever changes between steps must be a tensor on the device that is
    updated in place, and optimisers must be capturable.
    """

    def __init__(
        self, step: Callable[[], dict[str, Tensor]], device: torch.device | None = None
    ) -> None:
        """`device` is where the step runs, by default the current CUDA device."""
        self._step = step
        self._stream = torch.cuda.Stream(device)  # the default stream cannot be captured
        self._eager_calls_left = _WARM_UP_CALLS
        self._graph: torch.cuda.CUDAGraph | None = None
        self._outputs: dict[str, Tensor] = {}

    def __call__(self) -> dict[str, Tensor]:
        """The step's results, detached, in tensors that later steps leave alone."""
        with torch.cuda.device(self._stream.device):
            if self._eager_calls_left:
                self._eager_calls_left -= 1
                self._warm_up()
            else:
                if self._graph is None:
                    self._graph = self._capture()
                self._graph.replay()  # capturing ran nothing
            return {name: value.clone() for name, value in self._outputs.items()}

    def _run(self) -> None:
        self._outputs = {name: value.detach() for name, value in self._step().items()}

    def _warm_up(self) -> None:
        caller = torch.cuda.current_stream()
        self._stream.wait_stream(caller)
        with torch.cuda.stream(self._stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            self._run()
        caller.wait_stream(self._stream)

    def _capture(self) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            self._run()
        return graph
