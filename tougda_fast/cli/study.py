"""`tougda study`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

from tougda_fast.cli.arguments import Study
from tougda_fast.cli.display import print_json, print_table, say
from tougda_fast.cli.kernels import load_kernels
from tougda_fast.settings import non_defaults
from tougda_fast.study import run_study
from tougda_fast.study.tables import Results

_FIGURES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "oracle_accuracy": "oracle (best epoch)",
}


def run(options: Study) -> None:
    """Run or resume the study, and print its results."""
    load_kernels(options.hardware)
    with redirect_stdout(sys.stderr):  # OGB prints as it loads
        results = run_study(
            options.suite,
            options.out,
            options.methods,
            options.runs,
            analyses=options.analyses,
            targets=options.targets,
            reading=options.files,
            say=say,
            **asdict(options.hardware),
            **non_defaults(options.settings),
        )
    if options.json:
        print_json(results)
    else:
        _print_means(results)
    if failed := sum(len(result["failures"]) for result in results):
        say(f"{failed} of the runs failed: see {options.out / 'failures'}. Repeat to try again.")
        sys.exit(1)


def _print_means(results: list[dict[str, Any]]) -> None:
    """In percent, over the pairs that were asked for."""
    runs = [r | {"seed": run["seed"], "figures": run} for r in results for run in r["runs"]]
    pairs = list({(result["source"], result["target"]) for result in results})
    found = Results(runs, [])
    rows = (
        [" ".join(row), *(str(found.cell(row, pairs, n)).replace("±", "+/-") for n in _FIGURES)]
        for row in found.rows
    )
    print_table(["mean over pairs, %", *_FIGURES.values()], rows)
