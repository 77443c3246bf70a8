"""The method's losses. Each takes plain tensors, so it can be used with any model."""

from .alignment import Alignment, donsker_varadhan, reverse_gradient
from .bottleneck import GaussianBottleneck
from .clustering import semantic_clusters
from .contrastive import Contrastive, info_nce
from .meta import MetaFeedback
from .pseudo_labels import PseudoLabels, weighted_cross_entropy

__all__ = [
    "Alignment",
    "Contrastive",
    "GaussianBottleneck",
    "MetaFeedback",
    "PseudoLabels",
    "donsker_varadhan",
    "info_nce",
    "reverse_gradient",
    "semantic_clusters",
    "weighted_cross_entropy",
]
