"""Layers on the fused operators. Those named after PyG's take its arguments and its weights."""

from .bottleneck import collect_bottleneck, report_bottleneck
from .gib import GIBConv
from .pool import Readout

__all__ = ["GIBConv", "Readout", "collect_bottleneck", "report_bottleneck"]
