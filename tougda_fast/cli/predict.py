"""`tougda predict`."""

from dataclasses import asdict, replace

from tougda_fast.cli.arguments import Predict
from tougda_fast.cli.display import print_result, say, say_read
from tougda_fast.cli.kernels import load_kernels
from tougda_fast.cli.predictions import write_predictions
from tougda_fast.data import load_domain
from tougda_fast.data.column_names import check_column_names
from tougda_fast.estimator import TOUGDA
from tougda_fast.evaluation.scores import score
from tougda_fast.settings import non_defaults


def run(options: Predict) -> None:
    backend = load_kernels(options.hardware)
    model = TOUGDA.load(options.model, **asdict(options.hardware))
    reading = model.model_.reading[options.domain]
    data = load_domain(options.data, replace(reading, **non_defaults(options.files)))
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
