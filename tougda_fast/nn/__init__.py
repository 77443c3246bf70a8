"""Layers on the fused operators. Those named after PyG's take its arguments and its weights."""

from tougda_fast.nn.bottleneck import collect_bottleneck, report_bottleneck
from tougda_fast.nn.encoder import GIBEncoder
from tougda_fast.nn.gcn import APPNP, GCN2Conv, GCNConv, SGConv
from tougda_fast.nn.gib import GIBConv
from tougda_fast.nn.gin import GINConv
from tougda_fast.nn.pool import Readout, global_add_pool, global_max_pool, global_mean_pool
from tougda_fast.nn.sage import SAGEConv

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
