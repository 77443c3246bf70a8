"""The figures of docs/accuracy.md: `python -m bench.accuracy FOLDER [--variants ...]`.

Each suite and each generated pair is a study in FOLDER, so no fit is made twice.
"""

import json
from pathlib import Path

import numpy as np
import tyro
from sklearn.metrics import roc_auc_score

from bench import accuracy_tables
from bench.other_pairs import OTHER_PAIRS
from bench.scenarios import SCENARIOS, with_noise_edges
from tougda_fast import TOUGDA, load_pair
from tougda_fast.data import SUITES
from tougda_fast.study import run_study

VARIANTS = {
    "gcn": ("gcn", {}),
    "paper": ("tougda-paper", {}),
    "control": ("tougda", {"pretrain": False, "align": False, "meta": False}),
    "auto": ("tougda", {}),
    "no pre-training": ("tougda", {"pretrain": False}),
    "no alignment": ("tougda", {"align": False}),
    "no pseudo-labels": ("tougda", {"meta": False}),
    "no gates": ("tougda", {"gates": False}),
}
PLANTED = ("ACMv9", "DBLPv8"), ("DBLPv8", "ACMv9"), ("Citationv1", "DBLPv7")


def study(folder, suite, variant, seeds):
    method, changes = VARIANTS[variant]
    domains, targets = suite, None
    if suite not in SUITES:
        domains = dict(zip(("source", "target"), (SCENARIOS | OTHER_PAIRS)[suite](), strict=True))
        targets = ["target"]
    for result in run_study(domains, folder / suite, [method], seeds, targets=targets, **changes):
        if result["failures"]:
            raise SystemExit(f"{variant} failed on {suite}: {result['failures']}")


def gate_auc(names, seed):
    """How well the gates rank a target's real edges above planted ones."""
    (source, _), (target, real) = map(with_noise_edges, load_pair(*names))
    model = TOUGDA(seed=seed).fit(source, target)
    return roc_auc_score(real, model.keep_probability(target).mean(0))


def records(folder):
    for path in sorted(folder.glob("*/runs/*.json")):
        record, suite = json.loads(path.read_bytes()), path.parents[1].name
        task = f"{record['source']} > {record['target']}" if suite in SUITES else suite
        asked = record["label"].split()[0], record["changes"]
        for variant in (name for name, known in VARIANTS.items() if known == asked):
            key = {"variant": variant, "suite": suite, "task": task, "seed": record["seed"]}
            yield key | record["figures"] | record["calibration"]


def main(
    folder: Path,
    /,
    variants: tuple[str, ...] = tuple(VARIANTS),
    suites: tuple[str, ...] = (*SUITES, "generated", "other", "planted"),
    seeds: int = 3,
):
    groups = {"generated": SCENARIOS, "other": OTHER_PAIRS, "planted": ()}
    studies = [name for suite in suites for name in groups.get(suite, [suite])]
    for variant in variants:
        for suite in studies:
            study(folder, suite, variant, seeds)
    if found := list(records(folder)):
        print(accuracy_tables.markdown(found))
    for names in PLANTED if "planted" in suites else ():
        areas = [gate_auc(names, seed) for seed in range(seeds)]
        print(f"Gate AUC, {' to '.join(names)}: {np.mean(areas):.2f} ± {np.std(areas):.2f}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
