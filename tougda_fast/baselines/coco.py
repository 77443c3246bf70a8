"""CoCo (Yin et al., 2023): contrasts a GCN with a graph-kernel network, and the two domains."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from tougda_fast import ops
from tougda_fast.baselines.networks import Perceptron, Stack
from tougda_fast.baselines.plans import ADAPTING, adapt
from tougda_fast.graph import Graph
from tougda_fast.loaders.batching import Features
from tougda_fast.objectives import Contrastive
from tougda_fast.training.loop import Plan, Step, Term
from tougda_fast.training.method import Method
from tougda_fast.training.task import Task

TEMPERATURE, FILTERS, FILTER_NODES, KERNEL_LAYERS = 0.5, 16, 4, 2


class WalkKernel(torch.nn.Module):
    """Compares each node's neighbourhood with small learned graphs, by a random-walk kernel.

    Filter m has node features f and edge weights B. For node v, the result is asinh of the sum over
    neighbours u, and filter nodes i and j, of <x_v, f_i> B_ij <x_u, f_j>.
    """

    def __init__(self, in_channels: int, filters: int = FILTERS, size: int = FILTER_NODES) -> None:
        super().__init__()
        self.out_channels = filters
        self.nodes = torch.nn.Parameter(torch.randn(in_channels, filters * size) / in_channels**0.5)
        self.links = torch.nn.Parameter(torch.randn(filters, size, size))

    def forward(self, x: Features, graph: Graph, edge_weight: Tensor | None) -> Tensor:
        likeness = x @ self.nodes
        around = ops.propagate(likeness, graph, edge_weight, norm="none")
        links = torch.block_diag(*(self.links + self.links.mT).sigmoid())
        filters = torch.block_diag(*torch.ones_like(self.links[:, :, :1]))
        return ((likeness * (around @ links)) @ filters).asinh()


def cross_domain(source: Tensor, labels: Tensor, target: Tensor, classes: int) -> Tensor:
    """Draws each target graph to the source graphs of the class that its neighbours vote for."""
    members = (labels.unsqueeze(1) == torch.arange(classes, device=labels.device)).to(source.dtype)
    similarity = normalize(target) @ normalize(source).T / TEMPERATURE
    log_p = similarity.masked_fill(labels < 0, -1e4).log_softmax(1)
    positives = members.T[(log_p.exp() @ members).argmax(1)]
    return -((log_p * positives).sum(1) / positives.sum(1).clamp(min=1)).mean()


def plan(task: Task) -> Plan:
    network = task.new_network()
    widths = [task.shape.features, *[FILTERS] * (KERNEL_LAYERS - 1)]
    kernels = Stack(map(WalkKernel, widths), keep_all=True)
    projection = Perceptron(kernels.out_channels, *[network.embedding_width] * 2)
    contrastive = Contrastive(network.embedding_width, TEMPERATURE)

    def branches(step: Step) -> Tensor:
        batch, out = step.pair.both, step.output(network, "both")
        assert batch.segments is not None
        nodes = kernels(batch.x, batch.graph, batch.edge_weight)
        explicit = projection(ops.segment_reduce(nodes, batch.segments, "mean"))
        return contrastive(out.embedding, explicit)

    def domains(step: Step) -> Tensor:
        out = step.output(network, "both")
        source, target = out.embedding.tensor_split([out.num_source])
        return cross_domain(source, task.source_labels(step.pair), target, task.shape.classes)

    terms = [
        task.source_term(network, "both"),
        Term("branches", branches),
        Term("domains", domains),
    ]
    return adapt(task, network, terms, torch.nn.ModuleList([kernels, projection, contrastive]))


COCO = Method("coco", plan, ADAPTING, kinds=("sets",))
