"""`tougda predict`."""

from dataclasses import asdict, replace
from functools import partial

from tougda_fast.cli.arguments import Predict
from tougda_fast.cli.display import print_result, say, say_read
from tougda_fast.cli.kernels import load_kernels
from tougda_fast.cli.predictions import write_predictions
from tougda_fast.data.column_names import check_column_names
from tougda_fast.data.loading import read_named, read_target
from tougda_fast.estimator import TOUGDA
from tougda_fast.evaluation.scores import score
from tougda_fast.files import check_replaceable
from tougda_fast.settings import non_defaults


def run(options: Predict) -> None:
    """Predict the data with the saved model, write the file and print any scores."""
    check_replaceable(options.out)
    backend = load_kernels(options.hardware)
    model = TOUGDA.load(options.model, **asdict(options.hardware))
    reading = model.model_.reading[options.domain]
    changed = replace(reading, **non_defaults(options.files))
    data = read_target(partial(read_named, options.data), changed)
    check_column_names([data], settled=reading)
    say_read("data", data)
    probabilities = model.predict_proba(data, domain=options.domain)
    write_predictions(options.out, data.ids, model.classes_, probabilities)
    say(f"Wrote {options.out}.")
    result = {
        "model": str(options.model),
        "data": data.name,
        "backend": backend,
        "samples": data.num_samples,
    }
    print_result(result | score(data, probabilities, model.model_.target_type), options.json)
