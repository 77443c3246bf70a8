"""The methods that TO-UGDA is compared with. `METHODS` holds them by name."""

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

_BASELINES = (
    *(GCN, SGC, GCNII, GIN),
    *(DANN, CDAN, MDD, TOALIGN, METAALIGN),
    *(ADAGCN, UDAGCN, EGI, GRADE, A2GNN),
    *(DEAL, COCO),
)
METHODS = {method.name: method for method in _BASELINES}
