"""Write the tutorial's data into the current folder: three generated networks of shop accounts.

`labelled/` has a plan for most accounts. Those of `new/` and `newer/` have none, are younger, have
fewer links, and choose other plans. `answers/` is `new/` with its labels.
"""

import csv
from pathlib import Path

import numpy as np

PLANS = np.array(["basic", "family", "business"])
DEVICES = np.array(["phone", "tablet", "desktop"])


def write(path: Path, columns: dict[str, np.ndarray]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("x", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def write_network(folder: str, seed: int, size: int, shift: float, labelled: float) -> None:
    random = np.random.default_rng(seed)
    plan = random.choice(3, size, p=[0.5 - 0.1 * shift, 0.3, 0.2 + 0.1 * shift])
    ids = np.array([f"{number:03}" for number in range(size)])

    def sometimes(chance: float, values: np.ndarray, others: np.ndarray | str) -> np.ndarray:
        return np.where(random.random(len(values)) < chance, values, others)

    visits = random.poisson(np.array([4, 9, 6])[plan])
    nodes = {
        "id": ids,
        "name": np.array([f"account {number:x}" for number in random.integers(2**24, size=size)]),
        "months": random.poisson(30 - 24 * shift, size),
        "spend": random.lognormal(6 + 0.5 * plan, 0.6).round(2),
        "visits": sometimes(0.9, visits.astype(str), ""),
        "device": DEVICES[sometimes(0.3, plan, random.integers(3, size=size))],
    }
    first = random.integers(size, size=round((3 - shift / 2) * size))
    alike = np.array([random.choice(np.flatnonzero(plan == plan[node])) for node in first])
    second = sometimes(0.6, alike, random.integers(size, size=len(first)))
    if labelled:
        nodes["plan"] = sometimes(labelled, PLANS[plan], "")
    write(Path(folder, "nodes.csv"), nodes)
    write(Path(folder, "edges.csv"), {"source": ids[first], "target": ids[second]})


if __name__ == "__main__":
    write_network("labelled", seed=0, size=400, shift=0, labelled=0.8)
    write_network("new", seed=1, size=300, shift=1, labelled=0)
    write_network("answers", seed=1, size=300, shift=1, labelled=1)
    write_network("newer", seed=2, size=200, shift=1, labelled=0)
