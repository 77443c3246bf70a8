"""What is timed: one forward and one backward pass, on seeded inputs."""

import functools

import torch


@functools.lru_cache(maxsize=4)
def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def leaf(*shape, seed=1, dtype=torch.float32):
    return noise(*shape, seed=seed).to(dtype).detach().requires_grad_()


def training_step(forward, leaves):
    """A function that returns the outputs of `forward()`, then the gradients of `leaves`."""
    leaves, upstream = list(leaves), []

    def step():
        outputs = forward()
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        if not upstream:
            upstream.extend(noise(*y.shape).to(y.dtype) for y in outputs)
        return *outputs, *torch.autograd.grad(outputs, leaves, upstream)

    return step


def assert_same(peer_results, our_results):
    for theirs, ours in zip(peer_results, our_results, strict=True):
        torch.testing.assert_close(theirs, ours, rtol=1e-4, atol=1e-4 * ours.abs().max().item())
