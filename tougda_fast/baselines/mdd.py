"""MDD (Zhang et al., 2019): a rival classifier agrees on the source and differs on the target."""

import torch
from torch import Tensor

from tougda_fast.baselines.networks import Perceptron, features_alone
from tougda_fast.baselines.plans import ADAPTING, adapt, sampled_pass
from tougda_fast.objectives import reverse_gradient
from tougda_fast.training.loop import Plan, Step, Term, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.task import Task

GAMMA, WEIGHT = 3.0, 0.1


def margin_disparity(logits: Tensor, rival: Tensor, num_source: int) -> Tensor:
    """-gamma * mean_s log p - mean_t log(1 - p), for the rival's p of the class `logits` names."""
    named, log_p = logits.argmax(1, keepdim=True), rival.log_softmax(1)
    agrees = log_p[:num_source].gather(1, named[:num_source])
    differs = log_p[num_source:].scatter(1, named[num_source:], -torch.inf).logsumexp(1)
    return -GAMMA * agrees.mean() - differs.mean()


def plan(task: Task) -> Plan:
    network = task.new_network()
    width = network.embedding_width
    rival = Perceptron(width, width, task.shape.classes, dropout=0.5)

    def loss(step: Step) -> Tensor:
        out, _ = sampled_pass(step, network)
        return margin_disparity(out.logits, rival(reverse_gradient(out.embedding)), out.num_source)

    terms = [task.source_term(network, "both"), Term("disparity", loss, WEIGHT, ramp)]
    return adapt(task, network, terms, rival)


MDD = Method("mdd", plan, ADAPTING, features_alone, samples=True)
