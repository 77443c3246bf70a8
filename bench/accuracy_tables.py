"""Tables from the records of `bench.accuracy`, in percent."""

import pandas as pd

from bench.pairs import SET_ASIDE

_REFERENCES = ["stock", "gcn", "control"]
_HARM = 2  # points below the best reference


def _table(title, frame):
    rows = [[title, *frame.columns], ["---"] + ["--:"] * frame.shape[1]]
    rows += [[name, *row] for name, row in frame.fillna("").iterrows()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def _mean_and_spread(runs, rows, figure):
    """Pairs are averaged within a family, and then families. The spread is over seeds."""
    levels = list(dict.fromkeys([rows, "variant", "seed", "family"]))
    per_seed = 100 * runs.groupby(levels)[figure].mean().dropna().groupby(levels[:3]).mean()
    cells = per_seed.groupby([rows, "variant"]).agg(
        lambda v: f"{v.mean():.1f}" + (f" ± {v.std():.1f}" if len(v) > 1 else "")
    )
    table = cells.unstack()
    return table[sorted(table.columns, key=lambda name: [*_REFERENCES, "auto", name].index(name))]


def _overall(runs):
    real = runs[runs.group.isin(["suites", "wild"]) & runs.of_nodes]
    wild, aside = real[real.group == "wild"], real.family.isin(SET_ASIDE)
    parts = {
        "All families of nodes": real,
        "Further families of nodes": wild,
        "Those set aside": real[aside],
    }
    # A mean over other families would not be comparable, so a variant that lacks any is left out.
    return pd.concat(
        part[part.groupby("variant").family.transform("nunique") == part.family.nunique()].assign(
            over=name
        )
        for name, part in parts.items()
    )


def _harm(runs):
    means = 100 * runs.groupby(["pair", "variant"]).score.mean().unstack()
    references = means.reindex(columns=_REFERENCES).dropna(how="all")
    gaps = means["auto"] - references.max(axis=1)
    harmed = gaps[gaps < -_HARM].index
    return pd.DataFrame({"points": gaps.round(1), "below": references.idxmax(axis=1)}).loc[harmed]


def markdown(records):
    runs = pd.DataFrame(records).dropna(subset="score")
    runs["pair"] = runs.family + ": " + runs.name
    overall = _overall(runs)
    tables = {
        "Score": _mean_and_spread(runs, "family", "score"),
        "Mean score": _mean_and_spread(overall, "over", "score"),
        "Calibration error": _mean_and_spread(runs, "family", "calibration_error"),
        "Mean calibration error": _mean_and_spread(overall, "over", "calibration_error"),
        "Score by pair": _mean_and_spread(runs, "pair", "score"),
    }
    if len(auto := runs[runs.variant == "auto"]):
        tables["Student less committee"] = _mean_and_spread(auto, "family", "distilling")
        tables["Harmed"] = _harm(runs)
    return "\n\n".join(_table(title, frame) for title, frame in tables.items())
