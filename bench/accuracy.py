"""The figures of docs/accuracy.md: `python -m bench.accuracy FOLDER [--variants ...]`.

Each fit leaves a record in FOLDER and is never made twice, so the command can be stopped and
repeated, and several can run at once. Use a new folder after changing a recipe.
"""

import itertools
import json
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import filelock
import tyro

from bench import accuracy_tables
from bench.pairs import all_pairs
from bench.stock_models import stock_probabilities
from tougda_fast import TOUGDA
from tougda_fast.evaluation.scores import calibration, score, shared_graphs
from tougda_fast.files import write_json
from tougda_fast.targets import Classification
from tougda_fast.targets.classification import Truth
from tougda_fast.tougda.method import TO_UGDA

VARIANTS = {
    "stock": None,
    "gcn": {"method": "gcn"},
    "control": {"pretrain": False, "align": False, "meta": False},
    "auto": {},
    "no gates": {"gates": False},
    "no alignment": {"align": False},
    "no pseudo-labels": {"meta": False},
    "with pre-training": {"pretrain": True},
    "with the critic": {"critic_weight": 0.005},
}


def fit_with_votes(source, target, **arguments):
    """A fitted model, and the committee's probabilities on the target if it had a committee."""
    plans = []

    def plan(task):
        plans.append(TO_UGDA.plan(task))
        return plans[0]

    model = TOUGDA(**{"method": TO_UGDA._replace(plan=plan)} | arguments).fit(source, target)
    return model, plans[0].modules["student"].votes.numpy(force=True) if plans else None


def measure(pair, source, target, variant, seed):
    """Scores from 0 to 1. `score` is in the pair's own metric."""
    start, target_type, votes = time.perf_counter(), Classification.fit(source), None
    if VARIANTS[variant] is None:
        if (probabilities := stock_probabilities(source, target, seed)) is None:
            return {}
    else:
        model, votes = fit_with_votes(source, target, seed=seed, **VARIANTS[variant])
        probabilities = model.predict_proba(target)
    figures = {"seconds": time.perf_counter() - start}
    shared = shared_graphs(source, target) if pair.family == "nci" else None
    figures |= score(target, probabilities, target_type, shared)
    figures["score"] = figures.get("accuracy_without_overlap", figures[pair.metric])
    if votes is not None:
        figures["distilling"] = (
            figures[pair.metric] - score(target, votes, target_type)[pair.metric]
        )
    error = calibration(Truth(target, target_type.classes), probabilities)["error"]
    return figures | {"calibration_error": error}


def main(
    folder: Path,
    /,
    variants: tuple[str, ...] = ("stock", "gcn", "control", "auto"),
    only: tuple[str, ...] = (),
    seeds: int = 3,
):
    """Make the fits that FOLDER lacks, and print the tables of all that it holds.

    Args:
        variants: keys of `VARIANTS`.
        only: groups or families of bench/pairs.py. The default is all.
        seeds: how many, from 0.
    """
    (folder / "locks").mkdir(parents=True, exist_ok=True)
    for pair in all_pairs():
        if only and not {pair.group, pair.family} & set(only):
            continue
        load = cache(pair.load)
        for seed, variant in itertools.product(range(seeds), variants):
            name = re.sub(r"\W+", "-", f"{pair.family} {pair.name} {variant} {seed}")
            path, lock = folder / f"{name}.json", filelock.FileLock(folder / "locks" / name)
            with suppress(filelock.Timeout), lock.acquire(blocking=False):
                if not path.exists():
                    key = {k: getattr(pair, k) for k in ("group", "family", "name", "of_nodes")}
                    key |= {"variant": variant, "seed": seed}
                    write_json(path, key | measure(pair, *load(), variant, seed))
    if records := [json.loads(path.read_bytes()) for path in folder.glob("[!.]*.json")]:
        print(accuracy_tables.markdown(records))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
