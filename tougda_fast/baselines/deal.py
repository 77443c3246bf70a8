"""DEAL (Yin et al., 2022): source graphs perturbed towards the target, and distilled labels."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from tougda_fast import ops
from tougda_fast.baselines.dann import new_discriminator
from tougda_fast.baselines.losses import domain_loss
from tougda_fast.baselines.networks import LayerwiseGCN
from tougda_fast.baselines.plans import ADAPTING, adapt, source_only
from tougda_fast.loaders.batching import Batch
from tougda_fast.objectives import semantic_clusters, weighted_cross_entropy
from tougda_fast.training.loop import Plan, Step, Term, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.network import Output
from tougda_fast.training.task import Task

RADIUS, DISTILLING_WEIGHT = 0.1, 0.1


def perturbed(batch: Batch, score: Callable[[Batch], Tensor]) -> Batch:
    """Each graph's features, moved a distance of RADIUS the way that makes its score fall."""
    assert batch.segments is not None
    x = _dense(batch.x).detach().requires_grad_()
    (grad,) = torch.autograd.grad(softplus(score(batch._replace(x=x))).sum(), x)
    lengths = ops.segment_reduce(grad.square().sum(1, keepdim=True), batch.segments, "sum").sqrt()
    lengths = lengths.repeat_interleave(batch.segments.indptr.diff(), 0, output_size=len(x))
    return batch._replace(x=x.detach() - RADIUS * grad / lengths.clamp(min=1e-12))


def distilled_loss(shallow: Tensor, logits: Tensor) -> Tensor:
    """Cross-entropy to the predicted class, where clustering the shallow layer gives the same."""
    predicted = logits.argmax(1)
    agreed = semantic_clusters(shallow, logits.softmax(1), rounds=3) == predicted
    return weighted_cross_entropy(logits, predicted, agreed)


def _dense(x: Tensor | ops.SparseFeatures) -> Tensor:
    if isinstance(x, Tensor):
        return x
    matrix = x.adjacency(torch.float32)
    graph, values = matrix.graph, matrix.values
    assert values is not None
    rows = torch.repeat_interleave(graph._csr.indptr.diff(), output_size=len(values))
    return values.new_zeros(x.shape).index_put_((rows, graph._csr.indices), values, accumulate=True)


def plan(task: Task) -> Plan:
    if not task.settings.align:
        return source_only(task)
    network = task.new_network()
    discriminator = new_discriminator(network.embedding_width + task.shape.classes)

    def seen(out: Output) -> Tensor:
        return torch.cat([out.embedding, out.logits.softmax(1)], 1)

    def source(step: Step) -> Output:
        def score(batch: Batch) -> Tensor:
            return discriminator(seen(network(batch)))

        return step.once("perturbed", lambda: network(perturbed(step.pair.source, score)))

    def domain(step: Step) -> Tensor:
        """Only the perturbation plays against the discriminator, so the encoder is cut off."""
        both = torch.cat([seen(source(step)), seen(step.output(network, "target"))]).detach()
        return domain_loss(discriminator(both), source(step).num_source)

    def distilling(step: Step) -> Tensor:
        out = step.output(network, "target")
        return distilled_loss(out.encoded[:, : network.embedding_width], out.logits)

    terms = [
        Term("source", lambda step: task.source_loss(source(step).logits, step.pair)),
        Term("domain", domain),
        Term("distilling", distilling, DISTILLING_WEIGHT, ramp),
    ]
    return adapt(task, network, terms, discriminator)


DEAL = Method("deal", plan, ADAPTING, LayerwiseGCN, kinds=("sets",), own_encoder=True)
