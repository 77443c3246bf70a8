"""Accuracy on every suite: `python -m bench.accuracy runs.jsonl [--variants ...] [--suites ...]`.

Each fit appends a line to the file, and is not repeated by a later call. The tables follow.
"""

import itertools
import json
import time
from pathlib import Path

import numpy as np
import tyro
from sklearn.metrics import roc_auc_score

from bench import accuracy_tables
from bench.scenarios import SCENARIOS, with_noise_edges
from tougda_fast import TOUGDA, load_pair
from tougda_fast.data import SUITES, overlap_mask
from tougda_fast.study.scores import score

VARIANTS = {
    "gcn": {"method": "gcn"},
    "paper": {"recipe": "paper"},
    "control": {"pretrain": False, "align": False, "meta": False},
    "auto": {},
    "no pre-training": {"pretrain": False},
    "no alignment": {"align": False},
    "no pseudo-labels": {"meta": False},
    "no feedback": {"feedback_weight": 0.0},
    "no gates": {"gates": False},
}
TASKS = {suite: list(itertools.permutations(names, 2)) for suite, names in SUITES.items()}
TASKS["generated"] = [(name,) for name in SCENARIOS]
TASKS["planted"] = [("ACMv9", "DBLPv8"), ("DBLPv8", "ACMv9"), ("Citationv1", "DBLPv7")]


def calibration(confidence, right, bins=15):
    """The expected calibration error, and accuracy by third of confidence."""
    place = np.minimum((confidence * bins).astype(int), bins - 1)
    error = np.abs(np.bincount(place, confidence - right)).sum() / len(right)
    thirds = np.array_split(right[np.argsort(confidence, kind="stable")], 3)
    return {"calibration_error": error, "thirds": [part.mean() for part in thirds]}


def measure(variant, suite, task, seed):
    source, target = SCENARIOS[task[0]]() if suite == "generated" else load_pair(*task)
    if suite == "planted":
        (source, _), (target, real) = with_noise_edges(source), with_noise_edges(target)
    start = time.perf_counter()
    model = TOUGDA(seed=seed, **VARIANTS[variant]).fit(source, target)
    figures = {"seconds": time.perf_counter() - start}
    probabilities = model.predict_proba(target)
    right = model.classes_[probabilities.argmax(1)] == target.y
    figures |= score(target, probabilities, model.classes_)
    figures |= calibration(probabilities.max(1), right)
    if suite == "nci":
        figures["unseen_accuracy"] = right[~overlap_mask(source, target)].mean()
    if suite == "planted":
        figures["gate_auc"] = roc_auc_score(real, model.keep_probability(target).mean(0))
    return figures


def main(
    file: Path,
    /,
    variants: tuple[str, ...] = tuple(VARIANTS),
    suites: tuple[str, ...] = tuple(TASKS),
    seeds: int = 3,
):
    file.touch()
    done = {tuple(json.loads(line)["key"]) for line in file.read_text().splitlines()}
    for seed, variant, suite in itertools.product(range(seeds), variants, suites):
        for task in TASKS[suite]:
            key = variant, suite, " > ".join(task), seed
            if key not in done and (suite != "planted" or variant == "auto"):
                record = {"key": key, **measure(variant, suite, task, seed)}
                with file.open("a") as lines:
                    print(json.dumps(record), file=lines)
    print(accuracy_tables.markdown([json.loads(line) for line in file.read_text().splitlines()]))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
