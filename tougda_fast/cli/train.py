"""`tougda train`."""

import statistics
import time
from dataclasses import asdict
from typing import Any

from ..baselines import METHODS
from ..data import Domain, load_pair
from ..data.generated import generated_pair
from ..errors import InputError
from ..estimator import TOUGDA
from ..study.scores import score
from .arguments import Train
from .display import print_json, print_table, progress_bars, say


def run(options: Train) -> None:
    if options.runs < 1:
        raise InputError(f"--runs must be 1 or more, not {options.runs}.")
    changes = {name: value for name, value in asdict(options.settings).items() if value is not None}
    models = [
        TOUGDA(
            options.recipe,
            seed,
            method=options.method,
            cuda_graph=options.cuda_graph,
            **asdict(options.hardware),
            **changes,
        )
        for seed in range(options.seed, options.seed + options.runs)
    ]
    source, target = _load(options)
    for role, domain in (("source", source), ("target", target)):
        say(f"{role}  {domain.describe()}")
        for note in domain.notes:
            say(f"        {note}")

    runs = []
    for model in models:
        with progress_bars() as observer:
            start = time.perf_counter()
            model.fit(source, target, observer=observer)
            seconds = time.perf_counter() - start
        runs.append(
            {"fit_seconds": seconds, **score(target, model.predict_proba(target), model.classes_)}
        )
    result = {
        "source": source.name,
        "target": target.name,
        "method": options.method,
        "recipe": None if METHODS[options.method].settings else options.recipe,
        "backend": models[0].backend_,
        "device": str(models[0].device),
        **{
            name: None if value is None else statistics.fmean(_column(runs, name))
            for name, value in runs[0].items()
        },
        "runs": [
            {"seed": model.seed, **figures} for model, figures in zip(models, runs, strict=True)
        ],
    }
    if options.json:
        print_json(result)
    else:
        rows = {
            name: _with_spread(name, runs) if name in runs[0] else value
            for name, value in result.items()
            if value is not None
        }
        print_table(None, (rows | {"runs": len(runs)}).items())


def _load(options: Train) -> tuple[Domain, Domain]:
    if options.dataset is not None and options.target is not None:
        raise InputError("--dataset and --target both name the target: give one of them.")
    target = options.target if options.dataset is None else options.dataset
    if target is not None:
        return load_pair(options.source, target, options.files)
    if options.source is not None:
        raise InputError("--source needs a --target.")
    say("No data was named, so this runs on a generated pair. Try --dataset ACMv9.")
    return generated_pair()


def _column(runs: list[dict[str, Any]], name: str) -> list[float]:
    return [figures[name] for figures in runs]


def _with_spread(name: str, runs: list[dict[str, Any]]) -> str:
    factor, unit = (1, "") if name == "fit_seconds" else (100, " %")
    values = [factor * value for value in _column(runs, name)]
    spread = f" +/- {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.1f}{spread}{unit}"
