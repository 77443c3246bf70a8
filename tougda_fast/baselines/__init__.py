"""The methods that `method=` and `--method` choose from."""

from tougda_fast.baselines.gcn import GCN
from tougda_fast.ops.checks import check_choice
from tougda_fast.training.method import Method
from tougda_fast.training.stages import three_stages

METHODS = {method.name: method for method in (Method("tougda", three_stages), GCN)}


def find_method(method: str | Method) -> Method:
    if isinstance(method, Method):
        return method
    check_choice("method", method, METHODS)
    return METHODS[method]
