"""CDAN+E (Long et al., 2018): the discriminator sees each embedding times its predictions."""

from torch import Tensor

from tougda_fast.baselines.dann import new_discriminator
from tougda_fast.baselines.losses import domain_loss, entropy
from tougda_fast.baselines.networks import features_alone
from tougda_fast.baselines.plans import ADAPTING, adapt, sampled_pass
from tougda_fast.objectives import reverse_gradient
from tougda_fast.training.loop import Plan, Step, Term, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.task import Task


def conditioned(embedding: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's outer product of predictions and embedding, and its weight 1 + exp(-H)."""
    logits = logits.detach()
    product = logits.softmax(1).unsqueeze(2) * embedding.unsqueeze(1)
    return product.flatten(1), 1 + (-entropy(logits)).exp()


def plan(task: Task) -> Plan:
    network = task.new_network()
    discriminator = new_discriminator(network.embedding_width * task.shape.classes)

    def loss(step: Step) -> Tensor:
        out, _ = sampled_pass(step, network, 512)
        product, weights = conditioned(reverse_gradient(out.embedding), out.logits)
        return domain_loss(discriminator(product), out.num_source, weights)

    terms = [task.source_term(network, "both"), Term("domain", loss, 1.0, ramp)]
    return adapt(task, network, terms, discriminator)


CDAN = Method("cdan", plan, ADAPTING, features_alone, samples=True)
