"""DANN (Ganin et al., 2016): embeddings from which a discriminator cannot tell the domain."""

from functools import partial

from torch import Tensor

from tougda_fast.baselines.losses import domain_loss
from tougda_fast.baselines.networks import Perceptron, features_alone
from tougda_fast.baselines.plans import ADAPTING, adapt, sampled_pass
from tougda_fast.objectives import reverse_gradient
from tougda_fast.training.loop import Plan, Step, Term, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.network import Network
from tougda_fast.training.task import Task


def new_discriminator(in_channels: int) -> Perceptron:
    return Perceptron(in_channels, 64, 64, 1, dropout=0.5)


def adversarial_loss(network: Network, discriminator: Perceptron, step: Step) -> Tensor:
    """Its gradient lowers it for the discriminator, and raises it for the encoder."""
    out, _ = sampled_pass(step, network)
    return domain_loss(discriminator(reverse_gradient(out.embedding)), out.num_source)


def plan(task: Task) -> Plan:
    network = task.new_network()
    discriminator = new_discriminator(network.embedding_width)
    domain = Term("domain", partial(adversarial_loss, network, discriminator), 1.0, ramp)
    return adapt(task, network, [task.source_term(network, "both"), domain], discriminator)


DANN = Method("dann", plan, ADAPTING, features_alone, samples=True)
