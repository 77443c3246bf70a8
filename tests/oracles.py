"""Dense float64 statements of the operators, differentiated by autograd and sharing no code."""

import torch


def dense(edge_index, weight, shape):
    return weight.new_zeros(shape).index_put(
        (edge_index[1], edge_index[0]), weight, accumulate=True
    )


def equation_3(
    h, edge_index, score_dst, score_src, edge_score, edge_weight, mode, u, prior, temperature
):
    """`u` holds each edge's uniform number."""
    senders, receivers = edge_index
    logit = score_dst[receivers] + score_src[senders] + edge_score
    alpha = logit.sigmoid()
    if mode == "hard":
        mask = (u < alpha).double() + alpha - alpha.detach()
    elif mode == "relaxed":
        mask = ((logit + u.logit()) / temperature).sigmoid()
    else:
        mask = alpha
    real = senders != receivers
    matrix = dense(edge_index, mask * edge_weight * real, (len(h), len(h))) + torch.eye(len(h))
    r = matrix.sum(1).rsqrt()
    kl = alpha * (alpha / prior).log() + (1 - alpha) * ((1 - alpha) / (1 - prior)).log()
    return r[:, None] * (matrix @ (r[:, None] * h)), kl[real].sum() / real.sum().clamp(min=1)


def ungated_matrix(edge_index, weight, shape, norm, self_loops):
    if self_loops:
        last = {i: e for e, (j, i) in enumerate(edge_index.T.tolist()) if i == j}
        loops = torch.cat([weight, weight.new_ones(1)])[[last.get(i, -1) for i in range(shape[0])]]
        real = edge_index[0] != edge_index[1]
        edge_index = torch.cat([edge_index[:, real], torch.arange(shape[0]).expand(2, -1)], dim=1)
        weight = torch.cat([weight[real], loops])
    matrix = dense(edge_index, weight, shape)
    if norm == "mean":
        return matrix / edge_index[1].bincount(minlength=shape[0]).clamp(min=1)[:, None]
    if norm == "sym":
        degree = matrix.sum(1)
        r = (degree + (degree == 0)).rsqrt() * (degree != 0)
        return r[:, None] * matrix * r
    return matrix


def reduce_each(src, indptr, reduce):
    def one(rows):
        if not len(rows):
            return rows.sum(0)
        return {"sum": rows.sum, "mean": rows.mean, "max": rows.amax, "min": rows.amin}[reduce](0)

    return torch.stack([one(rows) for rows in src.split(indptr.diff().tolist())])


TOLERANCE = {torch.float64: 1e-10, torch.float32: 3e-5, torch.bfloat16: 2e-2, torch.float16: 3e-3}


def assert_matches(ours, oracle, inputs, dtype=torch.float32):
    """Compare two functions' outputs and every gradient, each relative to its largest element."""
    results = []
    for function, precision in ((ours, dtype), (oracle, torch.float64)):
        leaves = [x.to(dtype).to(precision).requires_grad_() for x in inputs]
        outputs = function(*leaves)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        generator = torch.Generator().manual_seed(1)
        upstream = [torch.randn(y.shape, generator=generator).to(dtype).to(y) for y in outputs]
        loss = sum((y * g).sum() for y, g in zip(outputs, upstream, strict=True))
        grads = torch.autograd.grad(loss, leaves, allow_unused=True, materialize_grads=True)
        results.append([*outputs, *grads])
    for k, (got, wanted) in enumerate(zip(*results, strict=True)):
        size = max(0.1, wanted.abs().max().item()) if wanted.numel() else 1
        torch.testing.assert_close(
            got.double(),
            wanted,
            rtol=0,
            atol=TOLERANCE[dtype] * size,
            msg=lambda m, k=k: f"result {k}: {m}",
        )
