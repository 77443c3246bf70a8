"""The operators as other libraries compute them, each with everything cached that can be."""

import math

import pytest
import torch
from torch.nn.functional import softplus

from tougda_fast.backends.philox import gate_numbers
from tougda_fast.ops.adjacency import draw_seed


class EdgeList:
    """Gather, scale and scatter, as PyG does on an `edge_index`."""

    def __init__(self, edge_index, num_src, num_dst):
        order = (edge_index[1] * num_src + edge_index[0]).argsort()
        self.senders, self.receivers = edge_index[:, order]
        self.shape, self.order = (num_dst, num_src), order

    def product(self, values, h):
        messages = h.index_select(0, self.senders) * values.unsqueeze(1)
        return h.new_zeros(self.shape[0], h.shape[1]).index_add_(0, self.receivers, messages)


class TorchSparse(EdgeList):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.matrix = pytest.importorskip("torch_sparse").SparseTensor(
            row=self.receivers, col=self.senders, sparse_sizes=self.shape, is_sorted=True
        )
        self.matrix.fill_cache_()

    def product(self, values, h):
        return self.matrix.set_value(values, layout="csr").matmul(h)


class TorchCsr(EdgeList):
    """`torch.sparse.mm` forward and on the transpose, and `sampled_addmm` for the values.

    `reduce="sum"` selects torch's own kernel; without it, MKL's runs.
    """

    def __init__(self, *arguments, reduce=("sum",)):
        super().__init__(*arguments)
        self.reduce, self.by_sender = reduce, self.senders.argsort(stable=True)
        self.rows = self._compress(self.receivers, self.senders, self.shape)
        self.columns = self._compress(
            self.senders, self.receivers[self.by_sender], self.shape[::-1]
        )
        self.constant = None  # the values last seen without a gradient, and their transpose

    @staticmethod
    def _compress(rows, columns, shape):
        indptr = torch.cat([rows.new_zeros(1), rows.bincount(minlength=shape[0]).cumsum(0)])
        indptr, columns = indptr.int(), columns.int()
        return lambda values: torch.sparse_csr_tensor(
            indptr, columns, values, shape, check_invariants=False
        )

    def transposed(self, values):
        if values.requires_grad:
            return self.columns(values.index_select(0, self.by_sender))
        if self.constant is None or self.constant[0] is not values:
            self.constant = values, self.columns(values[self.by_sender])
        return self.constant[1]

    def product(self, values, h):
        return _CsrProduct.apply(values, h, self)


class _CsrProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values, h, peer):
        ctx.values, ctx.h, ctx.peer, ctx.matrix = values, h, peer, peer.rows(values.detach())
        return torch.sparse.mm(ctx.matrix, h, *peer.reduce)

    @staticmethod
    def backward(ctx, grad):
        grad_values = None
        if ctx.needs_input_grad[0]:
            grad_values = torch.sparse.sampled_addmm(ctx.matrix, grad, ctx.h.T, beta=0).values()
        grad_h = torch.sparse.mm(ctx.peer.transposed(ctx.values), grad, *ctx.peer.reduce)
        return grad_values, grad_h, None


PRODUCTS = {
    "torch CSR": TorchCsr,
    "torch CSR (MKL)": lambda *arguments: TorchCsr(*arguments, reduce=()),
    "torch-sparse": TorchSparse,
    "edge list": EdgeList,
}


def our_draws(alpha):
    """The numbers that our kernels would draw now, for checking a peer's values."""
    return gate_numbers(draw_seed(alpha.device), len(alpha), alpha.dtype)


def gates(senders, receivers, score_dst, score_src, uniform=torch.rand_like):
    """Eq. 3 with hard gates and a prior of 0.5: each edge's value, each loop's, and `kl`."""
    logit = score_dst.index_select(0, receivers) + score_src.index_select(0, senders)
    alpha = logit.sigmoid()
    kl = (alpha * logit - softplus(logit)).mean() + math.log(2)
    with torch.no_grad():
        jump = (uniform(alpha) < alpha).to(alpha.dtype).sub_(alpha)
    mask = alpha + jump
    r = torch.ones_like(score_dst).index_add_(0, receivers, mask).rsqrt()
    return mask * r.index_select(0, receivers) * r.index_select(0, senders), r * r, kl


def gated_propagate(peer, h, score_dst, score_src, **options):
    values, loops, kl = gates(peer.senders, peer.receivers, score_dst, score_src, **options)
    return torch.addcmul(peer.product(values, h), loops.unsqueeze(1), h), kl
