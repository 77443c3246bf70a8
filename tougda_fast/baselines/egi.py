"""EGI (Zhu et al., 2021): an encoder learns the source's ego graphs, and then is frozen."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import softplus

from tougda_fast.baselines.gin import IsomorphismLayer
from tougda_fast.baselines.networks import Classifier, Stack
from tougda_fast.baselines.plans import SOURCE_ONLY, source_only
from tougda_fast.graph import Graph
from tougda_fast.loaders.batching import Features
from tougda_fast.training.loop import Phase, Plan, Step, Term, Update
from tougda_fast.training.method import Method
from tougda_fast.training.network import Shape
from tougda_fast.training.optimizer import Optimizer
from tougda_fast.training.settings import Settings
from tougda_fast.training.task import Task

CENTRES, FANOUT = 256, 5


def ego_graphs(graph: Graph, centres: Tensor, hops: int) -> list[Tensor]:
    """For each hop from 0, `[centres, FANOUT ** hop]` nodes. Each node neighbours itself."""
    indptr, indices, _ = graph._csr
    levels, padded = [centres.unsqueeze(1)], torch.nn.functional.pad(indices, (0, 1))
    for _ in range(hops):
        parents = levels[-1].repeat_interleave(FANOUT, 1)
        start, end = indptr[parents], indptr[parents + 1]
        place = start + torch.randint_like(parents, 2**62) % (end - start + 1)
        levels.append(torch.where(place < end, padded[place], parents))
    return levels


def jensen_shannon(own: Tensor, other: Tensor) -> Tensor:
    """Minus the bound on mutual information, from the scores of true and of false pairs."""
    return softplus(-own).mean() + softplus(other).mean()


class EdgeDiscriminator(torch.nn.Module):
    """Scores each edge of an ego graph, outwards from its centre, against an embedding.

    An edge from p to q is described by the features of q and the message that has reached p.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.inputs = torch.nn.Parameter(torch.empty(features, 2 * width))
        torch.nn.init.xavier_uniform_(self.inputs)
        self.relay, self.message, self.centre = (torch.nn.Linear(width, width) for _ in range(3))
        self.score = torch.nn.Linear(width, 1)

    def edges(self, x: Features, levels: list[Tensor]) -> Tensor:
        """`[centres, edges, width]`"""
        table = x @ self.inputs
        rows = (table.index_select(0, n.flatten()).unflatten(0, n.shape) for n in levels)
        message, described = next(rows).chunk(2, 2)[0].relu(), []
        for hop, row in enumerate(rows, 1):
            as_sender, as_end = row.chunk(2, 2)
            described.append(as_end + self.message(message).repeat_interleave(FANOUT, 1))
            if hop < len(levels) - 1:
                message = (as_sender + self.relay(message).repeat_interleave(FANOUT, 1)).relu()
        return torch.cat(described, 1)

    def forward(self, edges: Tensor, embedding: Tensor) -> Tensor:
        return self.score((edges + self.centre(embedding).unsqueeze(1)).relu())


def network(shape: Shape, s: Settings) -> Classifier:
    widths = [shape.features, *[s.width] * (s.layers - 1)]
    layers = [IsomorphismLayer(width, s.width, depth=1, running=False) for width in widths]
    return Classifier(Stack(layers), shape, s)


def plan(task: Task) -> Plan:
    if not task.settings.pretrain:
        return source_only(task)
    s, net, device = task.settings, task.new_network(), task.labels.device
    discriminator = EdgeDiscriminator(task.shape.features, s.width).to(device)
    source = next(task.scheduler.epoch(0)).source

    def information(step: Step) -> Tensor:
        z = net.encode(source)
        centres, others = torch.randint(len(z), (2, CENTRES), device=device)
        edges = discriminator.edges(source.x, ego_graphs(source.graph, centres, min(2, s.layers)))
        return jensen_shannon(
            *(discriminator(edges, z.index_select(0, n)) for n in (centres, others))
        )

    frozen = cache(lambda: net.infer([source], "embedding"))
    modules = torch.nn.ModuleDict({"network": net, "discriminator": discriminator})
    learner = Optimizer(torch.nn.ModuleList([net.encoder, discriminator]), "adam", s.pretrain_lr)
    pretrain = Update([Term("ego graphs", information)], [learner])
    classify = Update(
        [Term("source", lambda step: task.source_loss(net.head(frozen()), step.pair))],
        [task.optimizer(net.head)],
    )
    phases = [
        Phase("pre-training", s.pretrain_epochs, [pretrain], net),
        Phase("classifier", s.epochs, [classify], net),
    ]
    return Plan(phases, modules)


_OWN = {"pretrain": True, "pretrain_epochs": 300, "pretrain_lr": 0.01, "epochs": 100, "width": 32}
EGI = Method(
    "egi",
    plan,
    SOURCE_ONLY | _OWN | {"weight_decay": 0.0},
    network,
    kinds=("networks",),
    own_encoder=True,
)
