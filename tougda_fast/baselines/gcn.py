"""GCN (Kipf and Welling, 2017), trained on the source alone: what no adaptation achieves."""

from tougda_fast.baselines.plans import SOURCE_ONLY
from tougda_fast.training.method import Method
from tougda_fast.training.stages import three_stages

GCN = Method("gcn", three_stages, SOURCE_ONLY, samples=True)
