"""TO-UGDA as a `Method`. It has no settings of its own: a recipe chooses them."""

from tougda_fast.tougda.distillation import distilled_committee
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.tougda.stages import three_stages
from tougda_fast.training.loop import Plan
from tougda_fast.training.method import Method
from tougda_fast.training.task import Task


def plan(task: Task[TougdaSettings]) -> Plan:
    """The paper's teacher and student; or, if the recipe fitted a committee, its student."""
    return three_stages(task) if task.extras is None else distilled_committee(task)


TO_UGDA = Method("tougda", plan, samples=True)
