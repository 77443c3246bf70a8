"""The tables of docs/accuracy.md, from the records of `bench.accuracy`."""

import pandas as pd

from tougda_fast.data import SUITES


def _table(title, frame):
    rows = [[title, *frame.columns], ["---"] * (1 + frame.shape[1])]
    rows += [[name, *row] for name, row in frame.fillna("").iterrows()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def _mean_and_spread(runs, rows, figure="accuracy"):
    """Tasks are averaged within a seed. The spread is the standard deviation over seeds."""
    per_seed = 100 * runs.groupby([rows, "variant", "seed"], sort=False)[figure].mean().dropna()
    cells = per_seed.groupby([rows, "variant"], sort=False).agg(
        lambda v: f"{v.mean():.1f}" + (f" ± {v.std():.1f}" if len(v) > 1 else "")
    )
    return cells.unstack(sort=False)


def _harm(runs):
    """Tasks where `auto` is below a source-only model by more than a point and the spread."""
    rows = {}
    for figure in ("accuracy", "macro_f1"):
        stats = 100 * runs.groupby(["variant", "task"])[figure].agg(["mean", "std"]).fillna(0)
        for rival in sorted({"gcn", "control"} & set(runs.variant)):
            gap = stats["mean"]["auto"] - stats["mean"][rival]
            spread = pd.concat([stats["std"]["auto"], stats["std"][rival]], axis=1).max(axis=1)
            for task, points in gap[gap < -spread.clip(lower=1)[gap.index]].items():
                rows.setdefault(task, {})[f"{figure} against {rival}"] = f"{points:.1f}"
    return pd.DataFrame(rows).T


def markdown(records):
    runs = pd.DataFrame(records)
    real = runs[runs.suite.isin(SUITES)]
    tables = {
        "Accuracy": _mean_and_spread(real, "suite"),
        "Macro-F1": _mean_and_spread(real, "suite", "macro_f1"),
        "Accuracy by task": _mean_and_spread(runs, "task"),
        "Slowest fit (s)": real.groupby(["suite", "variant"]).fit_seconds.max().round(1).unstack(),
    }
    if "accuracy_without_overlap" in real:
        tables["Without the overlap"] = _mean_and_spread(real, "suite", "accuracy_without_overlap")
    if len(auto := real[real.variant == "auto"]):
        thirds = pd.DataFrame(list(auto.thirds), auto.index, ["least sure", "middle", "surest"])
        confidence = thirds.join(auto.error).groupby(auto.suite, sort=False).mean()
        tables["Confidence"] = (100 * confidence).round(1)
        tables["Harm (points)"] = _harm(runs)
    return "\n\n".join(_table(title, frame) for title, frame in tables.items())
