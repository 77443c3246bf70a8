"""The method's losses. All but `edge_contrast` take plain tensors, and so suit any model."""

from tougda_fast.objectives.alignment import (
    Alignment,
    centroid_gap,
    donsker_varadhan,
    reverse_gradient,
)
from tougda_fast.objectives.bottleneck import GaussianBottleneck
from tougda_fast.objectives.clustering import semantic_clusters
from tougda_fast.objectives.contrastive import Contrastive, info_nce
from tougda_fast.objectives.edges import edge_contrast
from tougda_fast.objectives.meta import MetaFeedback
from tougda_fast.objectives.pseudo_labels import PseudoLabels, ShareAnchor, weighted_cross_entropy

__all__ = [
    "Alignment",
    "Contrastive",
    "GaussianBottleneck",
    "MetaFeedback",
    "PseudoLabels",
    "ShareAnchor",
    "centroid_gap",
    "donsker_varadhan",
    "edge_contrast",
    "info_nce",
    "reverse_gradient",
    "semantic_clusters",
    "weighted_cross_entropy",
]
