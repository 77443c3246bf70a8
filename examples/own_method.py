"""A method of your own: Deep CORAL, which matches the covariances of the two domains."""

import tempfile

from torch import Tensor

from tougda_fast import TOUGDA
from tougda_fast.baselines.plans import ADAPTING, adapt
from tougda_fast.data.generated import generated_pair
from tougda_fast.training.loop import Plan, Step, Term, ramp
from tougda_fast.training.method import Method
from tougda_fast.training.task import Task


def covariance_gap(source: Tensor, target: Tensor) -> Tensor:
    return (source.T.cov() - target.T.cov()).square().mean() / 4


def plan(task: Task) -> Plan:
    network = task.new_network()

    def coral(step: Step) -> Tensor:
        out = step.output(network, "both")  # one pass, which the source term shares
        return covariance_gap(*out.embedding.tensor_split([out.num_source]))

    terms = [task.source_term(network, "both"), Term("coral", coral, weight=10.0, schedule=ramp)]
    return adapt(task, network, terms)


CORAL = Method("coral", plan, ADAPTING | {"width": 32, "epochs": 50}, samples=True)

source, target = generated_pair(500)
model = TOUGDA(method=CORAL).fit(source, target)
print(f"coral: {(model.predict(target) == target.y).mean():.1%}")

with tempfile.TemporaryDirectory() as folder:
    model.save(folder)
    loaded = TOUGDA.load(folder, method=CORAL)
