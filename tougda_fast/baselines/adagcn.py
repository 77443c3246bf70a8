"""AdaGCN (Dai et al., 2022): a GCN that lowers the Wasserstein distance between the domains."""

import torch
from torch import Tensor

from tougda_fast.baselines.networks import Classifier, Stack, convolution
from tougda_fast.baselines.plans import ADAPTING, adapt, sampled_pass
from tougda_fast.training.loop import Plan, Step, Term, Update, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.network import Shape
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.settings import Settings
from tougda_fast.training.task import Task

MIDDLE_WIDTH, CRITIC_WIDTH, CRITIC_STEPS, PENALTY, SAMPLES = 100, 16, 10, 10.0, 512
WEIGHT = 0.1


class WassersteinCritic(torch.nn.Module):
    """f(z) = v . tanh(W z + b)"""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = torch.nn.Linear(width, CRITIC_WIDTH)
        self.score = torch.nn.Linear(CRITIC_WIDTH, 1, bias=False)
        for layer in (self.hidden, self.score):
            torch.nn.init.xavier_uniform_(layer.weight)

    def distance(self, z: Tensor, num_source: int) -> Tensor:
        """mean_s f - mean_t f"""
        scores = self.score(self.hidden(z).tanh())
        return scores[:num_source].mean() - scores[num_source:].mean()

    def penalty(self, z: Tensor) -> Tensor:
        """The mean of (|df/dz| - 1)^2. In closed form, it needs no second derivative."""
        slopes = (1 - self.hidden(z).tanh().square()) @ (self.score.weight.T * self.hidden.weight)
        return (slopes.norm(dim=1) - 1).square().mean()

    def loss(self, z: Tensor, num_source: int) -> Tensor:
        """What the critic lowers. The penalty holds at the samples, and between the domains."""
        pairs = min(num_source, len(z) - num_source)
        between = z[:pairs].lerp(z[-pairs:], torch.rand_like(z[:pairs, :1]))
        return PENALTY * self.penalty(torch.cat([z, between])) - self.distance(z, num_source)


def network(shape: Shape, s: Settings) -> Classifier:
    hidden = [s.width, *[MIDDLE_WIDTH] * (s.layers - 2)][: s.layers - 1]
    widths = [shape.features, *hidden, s.out_width or s.width]
    layers = [
        convolution(
            *widths[k : k + 2], bias=False, relu=True, dropout=s.dropout * (k < len(hidden))
        )
        for k in range(s.layers)
    ]
    return Classifier(Stack(layers), shape, s)


def plan(task: Task) -> Plan:
    net = task.new_network()
    critic = WassersteinCritic(net.embedding_width).to(task.labels.device)

    def critic_loss(step: Step) -> Tensor:
        step.output(net, "both")  # the pass that the encoder's update needs gradients of
        with torch.no_grad():
            out, _ = sampled_pass(step, net, SAMPLES)
        return critic.loss(out.embedding, out.num_source)

    def distance(step: Step) -> Tensor:
        out = step.output(net, "both")
        return critic.distance(out.embedding, out.num_source)

    sharpen = Update([Term("critic", critic_loss)], [Optimizer(critic, "adam", task.settings.lr)])
    terms = [task.source_term(net, "both"), Term("distance", distance, WEIGHT, ramp)]
    return adapt(task, net, terms, critic, first=[sharpen] * CRITIC_STEPS)


ADAGCN = Method(
    "adagcn",
    plan,
    ADAPTING | {"layers": 3, "out_width": 16, "dropout": 0.3, "lr": 0.0015, "weight_decay": 5e-5},
    network,
    kinds=("networks",),
    samples=True,
)
