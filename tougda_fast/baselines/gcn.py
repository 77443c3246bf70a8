"""GCN (Kipf and Welling, 2017), trained on the source alone: what no adaptation achieves."""

from tougda_fast.baselines.plans import SOURCE_ONLY
from tougda_fast.tougda.stages import three_stages
from tougda_fast.training.method import Method

GCN = Method("gcn", three_stages, SOURCE_ONLY, samples=True)
