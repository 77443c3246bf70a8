"""`tougda datasets`."""

from ..data import list_benchmarks
from .arguments import Datasets
from .display import print_json, print_table

_COLUMNS = "name", "suite", "level", "size", "on_disk"


def run(options: Datasets) -> None:
    records = [{name: getattr(b, name) for name in _COLUMNS} for b in list_benchmarks()]
    if options.json:
        print_json(records)
    else:
        print_table(_COLUMNS, (record.values() for record in records))
