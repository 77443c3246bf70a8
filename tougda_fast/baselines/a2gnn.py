"""A2GNN (Liu et al., 2024): shared layers, which propagate far on the target alone."""

from torch import Tensor

from tougda_fast import ops
from tougda_fast.baselines.mmd import mmd
from tougda_fast.baselines.networks import Classifier, Stack, convolution
from tougda_fast.baselines.plans import ADAPTING, adapt, sampled_rows
from tougda_fast.loaders.batching import Batch
from tougda_fast.training.loop import Plan, Step, Term
from tougda_fast.training.method import Method
from tougda_fast.training.network import Encoded, Shape
from tougda_fast.training.settings import Settings
from tougda_fast.training.task import Task

WEIGHT, SAMPLES = 1.0, 500


class Asymmetric(Classifier):
    """Layers of relu(A_hat^k @ x @ W + b): k is 0 for the source in training, and else `steps`.

    The head is one more GCN layer.
    """

    def __init__(self, shape: Shape, s: Settings) -> None:
        widths = [shape.features, *[s.width] * (s.layers - 1)]
        layers = [convolution(width, s.width, relu=True, dropout=s.dropout) for width in widths]
        super().__init__(Stack(layers), shape, s)
        self.steps = s.steps

    def encode(self, batch: Batch | Encoded) -> Tensor:
        for layer in self.encoder.layers:
            layer.steps = 0 if self.training and batch.num_source else self.steps
        return super().encode(batch)

    def embed(self, encoded: Tensor, batch: Batch | Encoded) -> Tensor:
        assert isinstance(batch, Batch)
        return ops.propagate(encoded, batch.graph, batch.edge_weight)


def plan(task: Task) -> Plan:
    network = task.new_network()

    def loss(step: Step) -> Tensor:
        sides = step.output(network, "source").encoded, network.encode(step.pair.target)
        return mmd(*(z.index_select(0, sampled_rows(len(z), SAMPLES, z.device)) for z in sides))

    return adapt(task, network, [task.source_term(network), Term("mmd", loss, WEIGHT)])


A2GNN = Method(
    "a2gnn",
    plan,
    ADAPTING | {"layers": 1, "steps": 10, "dropout": 0.0, "lr": 0.005, "weight_decay": 0.005},
    Asymmetric,
    kinds=("networks",),
    own_encoder=True,
)
