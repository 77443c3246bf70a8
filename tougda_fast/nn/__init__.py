"""Layers on the fused operators. Those named after PyG's take its arguments and its weights."""

from .bottleneck import collect_bottleneck, report_bottleneck
from .encoder import GIBEncoder
from .gcn import APPNP, GCN2Conv, GCNConv, SGConv
from .gib import GIBConv
from .gin import GINConv
from .pool import Readout, global_add_pool, global_max_pool, global_mean_pool
from .sage import SAGEConv

__all__ = [
    "APPNP",
    "GCN2Conv",
    "GCNConv",
    "GIBConv",
    "GIBEncoder",
    "GINConv",
    "Readout",
    "SAGEConv",
    "SGConv",
    "collect_bottleneck",
    "global_add_pool",
    "global_max_pool",
    "global_mean_pool",
    "report_bottleneck",
]
