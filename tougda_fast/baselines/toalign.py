"""ToAlign (Wei et al., 2021): aligns the target with what tells the source's classes."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from tougda_fast.baselines.dann import new_discriminator
from tougda_fast.baselines.losses import domain_loss
from tougda_fast.baselines.plans import ADAPTING, adapt, sampled_pass
from tougda_fast.objectives import reverse_gradient
from tougda_fast.training.loop import Plan, Step, Term, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.task import Task

WEIGHT = 0.1  # at the authors' 1, a graph encoder's predictions swing from class to class


def task_features(embedding: Tensor, head_weight: Tensor, labels: Tensor) -> Tensor:
    """Each embedding times the head's weights for its class, brought back to its own length."""
    weighted = embedding * head_weight.detach().index_select(0, labels)
    return normalize(weighted, eps=1e-6) * embedding.norm(dim=1, keepdim=True)


def plan(task: Task) -> Plan:
    network = task.new_network()
    discriminator = new_discriminator(task.shape.classes)

    def loss(step: Step) -> Tensor:
        out, rows = sampled_pass(step, network)
        labels, count = task.source_labels(step.pair).index_select(0, rows), out.num_source
        source = task_features(out.embedding[:count], network.head.weight, labels.clamp(min=0))
        p = torch.cat([network.head(source), out.logits[count:]]).softmax(1)
        weights = torch.cat([(labels >= 0).to(p.dtype), p.new_ones(len(p) - count)])
        return domain_loss(discriminator(reverse_gradient(p)), count, weights)

    terms = [task.source_term(network, "both"), Term("domain", loss, WEIGHT, ramp)]
    return adapt(task, network, terms, discriminator)


TOALIGN = Method("toalign", plan, ADAPTING, samples=True)
