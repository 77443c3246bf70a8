"""What the student loses on later data: `python -m bench.later_data [--only FAMILY ...]`.

Each target is cut into two random halves. A model that was fitted on one predicts the other, and is
compared with a committee that had that other half as its target.
"""

import numpy as np
import pandas as pd
import tyro

from bench.accuracy import fit_with_votes
from bench.pairs import all_pairs


def main(only: tuple[str, ...] = ("cdne", "cora", "photo", "credit", "tolokers", "admet")):
    gaps = []
    for pair in (pair for pair in all_pairs() if pair.family in only):
        source, target = pair.load()
        first = np.random.default_rng(0).random(target.num_samples) < 0.5
        now, later = target.subset(first), target.subset(~first)
        model, _ = fit_with_votes(source, now)
        answers = model.predict_proba(later), fit_with_votes(source, later)[1]
        student, committee = (model.model_.target_type.scores(later, p) for p in answers)
        gaps.append((pair.family, 100 * (student[pair.metric] - committee[pair.metric])))
    table = pd.DataFrame(gaps, columns=["family", "student less committee"])
    print(table.groupby("family").mean().round(1))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
