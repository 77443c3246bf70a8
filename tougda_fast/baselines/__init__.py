"""The methods that `method=` and `--method` choose from."""

from tougda_fast.baselines.gcn import GCN
from tougda_fast.training.stages import three_stages
from tougda_fast.training.task import Method

METHODS = {"tougda": Method(three_stages), "gcn": GCN}
