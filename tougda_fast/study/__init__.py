"""What looks at fitted models from outside: scores, studies and reports.

Only this package reads target labels.
"""

from tougda_fast.study.runner import run_study

__all__ = ["run_study"]
