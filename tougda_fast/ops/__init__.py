"""Differentiable operators on graphs. Each has one autograd rule, whichever back end runs it."""

from tougda_fast.backends.choice import backend_name, use_backend
from tougda_fast.ops.adjacency import Adjacency, gated_adjacency, normalized_adjacency
from tougda_fast.ops.edge_dot import edge_dot
from tougda_fast.ops.gated import LinearScores, gated_propagate
from tougda_fast.ops.product import activate, aggregate, diffuse
from tougda_fast.ops.propagation import propagate
from tougda_fast.ops.segments import segment_reduce
from tougda_fast.ops.sparse_features import SparseFeatures, sparse_product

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
