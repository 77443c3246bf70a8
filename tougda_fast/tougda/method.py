"""TO-UGDA as a `Method`. It has no settings of its own: a recipe chooses them."""

from tougda_fast.tougda.stages import three_stages
from tougda_fast.training.method import Method

TO_UGDA = Method("tougda", three_stages, samples=True)
