"""Domains: reading them from benchmarks, files and Python objects, and coding their features."""

from tougda_fast.data.attributes import Attributes, Categories
from tougda_fast.data.benchmarks.registry import SUITES, Benchmark, list_benchmarks
from tougda_fast.data.coding import FeatureCoder
from tougda_fast.data.conversion import as_domain
from tougda_fast.data.domain import Domain
from tougda_fast.data.formats.ogb import official_score
from tougda_fast.data.loading import load_domain, load_pair, usual_source
from tougda_fast.data.overlap import overlap_mask
from tougda_fast.data.splitting import split_domains
from tougda_fast.read_options import ReadOptions

__all__ = [
    "SUITES",
    "Attributes",
    "Benchmark",
    "Categories",
    "Domain",
    "FeatureCoder",
    "ReadOptions",
    "as_domain",
    "list_benchmarks",
    "load_domain",
    "load_pair",
    "official_score",
    "overlap_mask",
    "split_domains",
    "usual_source",
]
