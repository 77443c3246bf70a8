"""`tougda datasets`."""

from tougda_fast.cli.arguments import Datasets
from tougda_fast.cli.display import print_json, print_table
from tougda_fast.data import list_benchmarks

_COLUMNS = "name", "suite", "level", "size", "on_disk"


def run(options: Datasets) -> None:
    """List the benchmarks."""
    records = [{name: getattr(b, name) for name in _COLUMNS} for b in list_benchmarks()]
    if options.json:
        print_json(records)
    else:
        print_table(_COLUMNS, (record.values() for record in records))
