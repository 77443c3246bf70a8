"""`tougda train`."""

import sys
import time
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict
from typing import Any

from tougda_fast import __version__
from tougda_fast.backends.choice import resolve_device
from tougda_fast.cli.arguments import Train
from tougda_fast.cli.display import print_result, progress_bars, say, say_read, saying_the_log
from tougda_fast.cli.flags import naming_flags
from tougda_fast.cli.kernels import load_kernels
from tougda_fast.cli.run_folder import RunFolder
from tougda_fast.data import Domain, load_pair
from tougda_fast.data.generated import generated_pair
from tougda_fast.errors import InputError
from tougda_fast.estimator import TOUGDA, check_arguments
from tougda_fast.evaluation.scores import mean_over, score, shared_graphs
from tougda_fast.loaders.levels import NODES
from tougda_fast.settings import deciding, non_defaults
from tougda_fast.study.source_only import SourceOnly
from tougda_fast.training import distributed


def run(options: Train) -> None:
    """Fit once for each seed, print the result and keep any run folder."""
    if options.runs < 1:
        raise InputError(f"--runs must be 1 or more, not {options.runs}.")
    if options.resume and options.out is None:
        raise InputError("--resume needs the run's folder: add --out.")
    on_gpu = resolve_device(options.hardware.device).type == "cuda"
    # OGB prints as it loads, and standard output is for the result alone.
    with distributed.launched(on_gpu), redirect_stdout(sys.stderr):
        models = [
            TOUGDA(
                options.recipe,
                seed,
                method=options.method,
                cuda_graph=options.cuda_graph,
                **asdict(options.hardware),
                **non_defaults(options.settings),
            )
            for seed in range(options.seed, options.seed + options.runs)
        ]
        load_kernels(options.hardware)
        if not distributed.is_first():
            pair = _load(options)
            for job in distributed.announced_jobs():
                models[job].fit(*pair)
            return
        folder = None if options.out is None else RunFolder(options.out, options.parquet)
        with saying_the_log(), folder.held(options.resume) if folder else nullcontext():
            training = _Training(options, folder)
            result = training.keep(models, folder) if folder else training.result(models)
    print_result(result, options.json)


class _Training:
    """The fits of one command, on one pair."""

    def __init__(self, options: Train, folder: RunFolder | None) -> None:
        self.options, self.folder = options, folder
        self.source, self.target = _load(options)
        say_read("source", self.source)
        say_read("target", self.target)
        self.shared = shared_graphs(self.source, self.target)

    def result(self, models: list[TOUGDA]) -> dict[str, Any]:
        # The first seed is the one that is kept. It runs last, so resuming never has to redo it.
        runs = [self._other_figures(model) for model in models[1:]]
        runs.insert(0, self._figures(models[0]))
        distributed.dismiss()
        run = check_arguments(**models[0].get_params())
        return {
            "source": self.source.name,
            "target": self.target.name,
            "method": run.method.name,
            "recipe": None if run.method.settings else run.recipe.name,
            "backend": models[0].backend_,
            "device": str(models[0].device_),
            "sampled": models[0].settings_.sampling == "on"
            and models[0].model_.shape.level == NODES,
            **mean_over(runs),
            **({"overlap": int(self.shared.sum())} if self.shared.any() else {}),
            "runs": runs,
        }

    def keep(self, models: list[TOUGDA], folder: RunFolder) -> dict[str, Any]:
        """Bring the folder's run to its end, from wherever it stands."""
        options = self.options
        command = {name: getattr(options, name) for name in ("method", "recipe", "seed", "runs")}
        folder.begin(command | deciding(non_defaults(options.settings)), self.source, self.target)
        if result := folder.result():
            distributed.dismiss()
            say(f"The run in {folder.path} had already finished.")
        else:
            result = self._write(models[0], self.result(models), folder)
            which = f", from seed {options.seed}, the first" if options.runs > 1 else ""
            say(f"Wrote {folder.written}{which}.")
        folder.finish(result)
        return result

    def _write(self, model: TOUGDA, result: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
        from tougda_fast.reports.run_report import run_report  # only a run with --out needs it

        folder.keep_model(model.save)
        probabilities = model.predict_proba(self.target)
        folder.keep_predictions(self.target.ids, model.classes_, probabilities)
        probabilities = probabilities[~self.target.is_empty]
        source, target = self.source.without_empty_graphs(), self.target.without_empty_graphs()
        plain = SourceOnly(model, source)
        self._fit(plain.model, plain.visible, "source-only")
        result = result | {"kept_seed": model.seed} | plain.figures(target, probabilities)
        page = run_report(model, plain.model, source, target, probabilities, result, naming_flags)
        folder.keep_report(page)
        return result

    def _other_figures(self, model: TOUGDA) -> dict[str, Any]:
        if self.folder is None:
            return self._figures(model)
        versions = [__version__, *check_arguments(**model.get_params()).versions]
        figures = self.folder.figures(model.seed, versions) or self._figures(model)
        self.folder.keep_figures(figures, versions)
        return figures

    def _figures(self, model: TOUGDA) -> dict[str, Any]:
        distributed.announce(model.seed - self.options.seed)
        seconds = self._fit(model, self.source, f"seed-{model.seed}")
        probabilities = model.predict_proba(self.target)
        scores = score(self.target, probabilities, model.model_.target_type, self.shared)
        return {"seed": model.seed, "fit_seconds": seconds, **scores}

    def _fit(self, model: TOUGDA, source: Domain, name: str) -> float:
        checkpoint = self.folder.checkpoint(name) if self.folder else None
        with progress_bars(f"{name}: ") as advance:
            start = time.perf_counter()
            model.fit(
                source,
                self.target,
                observer=advance,
                checkpoint=checkpoint,
                checkpoint_seconds=self.options.checkpoint_seconds,
            )
            return time.perf_counter() - start


def _load(options: Train) -> tuple[Domain, Domain]:
    if options.dataset is not None and options.target is not None:
        raise InputError("--dataset and --target both name the target: give one of them.")
    target = options.target if options.dataset is None else options.dataset
    if target is not None:
        return load_pair(options.source, target, options.files)
    if options.source is not None:
        raise InputError("--source needs a --target.")
    if distributed.is_first():
        say("No data was named, so this runs on a generated pair. Try --dataset ACMv9.")
    return generated_pair()
