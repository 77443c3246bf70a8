"""The methods that `method=` and `--method` choose from."""

from typing import Any

from tougda_fast.baselines.a2gnn import A2GNN
from tougda_fast.baselines.adagcn import ADAGCN
from tougda_fast.baselines.cdan import CDAN
from tougda_fast.baselines.coco import COCO
from tougda_fast.baselines.dann import DANN
from tougda_fast.baselines.deal import DEAL
from tougda_fast.baselines.egi import EGI
from tougda_fast.baselines.gcn import GCN
from tougda_fast.baselines.gcnii import GCNII
from tougda_fast.baselines.gin import GIN
from tougda_fast.baselines.grade import GRADE
from tougda_fast.baselines.mdd import MDD
from tougda_fast.baselines.metaalign import METAALIGN
from tougda_fast.baselines.sgc import SGC
from tougda_fast.baselines.toalign import TOALIGN
from tougda_fast.baselines.udagcn import UDAGCN
from tougda_fast.ops.checks import check_choice
from tougda_fast.tougda.stages import three_stages
from tougda_fast.training.fingerprint import of_code
from tougda_fast.training.method import Method

_BASELINES = (
    *(GCN, SGC, GCNII, GIN),
    *(DANN, CDAN, MDD, TOALIGN, METAALIGN),
    *(ADAGCN, UDAGCN, EGI, GRADE, A2GNN),
    *(DEAL, COCO),
)
METHODS = {
    method.name: method for method in (Method("tougda", three_stages, samples=True), *_BASELINES)
}


def find_method(method: str | Method) -> Method:
    if isinstance(method, Method):
        return method
    check_choice("method", method, METHODS)
    return METHODS[method]


def users_code(method: Method) -> Any:
    """What tells a user's method from another of that name. None for one of ours."""
    ours = METHODS.get(method.name) is method
    return None if ours else [of_code(method.plan), of_code(method.network)]
