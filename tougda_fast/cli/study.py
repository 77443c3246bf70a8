"""`tougda study`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict

from tougda_fast.cli.arguments import Study
from tougda_fast.cli.display import print_json, print_table, say
from tougda_fast.cli.kernels import load_kernels
from tougda_fast.study import run_study
from tougda_fast.study.scores import readable
from tougda_fast.training.checkpoint import non_defaults

_NAMES = "source", "target", "accuracy", "oracle_accuracy"


def run(options: Study) -> None:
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
        rows = (
            [f"{texts['label']} {texts['variation']}", *(texts.get(name, "-") for name in _NAMES)]
            for texts in map(readable, results)
        )
        print_table(["method", "source", "target", "accuracy", "oracle (best epoch)"], rows)
    if failed := sum(len(result["failures"]) for result in results):
        say(f"{failed} of the runs failed: see {options.out / 'failures'}. Repeat to try again.")
        sys.exit(1)
