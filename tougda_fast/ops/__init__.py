"""Differentiable operators on graphs. Each has one autograd rule, whichever back end runs it."""

from ..backends.choice import backend_name, use_backend
from .adjacency import Adjacency, gated_adjacency, normalized_adjacency
from .edge_dot import edge_dot
from .gated import LinearScores, gated_propagate
from .product import activate, aggregate, diffuse
from .propagation import propagate
from .segments import segment_reduce
from .sparse_features import SparseFeatures, sparse_product

__all__ = [
    "Adjacency",
    "LinearScores",
    "SparseFeatures",
    "activate",
    "aggregate",
    "backend_name",
    "diffuse",
    "edge_dot",
    "gated_adjacency",
    "gated_propagate",
    "normalized_adjacency",
    "propagate",
    "segment_reduce",
    "sparse_product",
    "use_backend",
]
