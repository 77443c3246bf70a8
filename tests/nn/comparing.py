"""Runs a layer forward and backward, so that two of them can be compared."""

import torch


def results(function, inputs, parameters=()):
    """The output, then the gradients of the floating inputs and of the parameters."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    out = function(*leaves)
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    wanted = [*leaves, *(parameters() if callable(parameters) else parameters)]
    return out, *torch.autograd.grad(out, wanted, upstream, materialize_grads=True)


def assert_layers_agree(first, second, call, inputs, **tolerance):
    """`call(layer, *inputs)` gives the same output and gradients for both layers."""

    def run(layer):
        torch.manual_seed(0)
        return results(
            lambda *leaves: call(layer, *leaves),
            inputs,
            lambda: [p for _, p in sorted(layer.named_parameters())],
        )

    torch.testing.assert_close(run(first), run(second), **tolerance)
