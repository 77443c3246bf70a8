"""Studies: every method on every pair of domains, with several seeds."""

from tougda_fast.study.runner import run_study

__all__ = ["run_study"]
