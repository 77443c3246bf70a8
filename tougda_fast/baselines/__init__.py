"""The methods that `method=` and `--method` choose from."""

from ..training.stages import three_stages
from ..training.task import Method
from .gcn import GCN

METHODS = {"tougda": Method(three_stages), "gcn": GCN}
