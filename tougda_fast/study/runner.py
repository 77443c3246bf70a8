"""Every method on every ordered pair of domains, with several seeds."""

import functools
import itertools
import os
import traceback
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from tougda_fast.backends.choice import backend_name, use_backend
from tougda_fast.data import Domain, ReadOptions
from tougda_fast.errors import InputError
from tougda_fast.estimator import TOUGDA, check_arguments
from tougda_fast.evaluation.scores import mean_over, shared_graphs
from tougda_fast.loaders.levels import level_of
from tougda_fast.ops.checks import check_choice
from tougda_fast.read_options import DEFAULT_OPTIONS
from tougda_fast.reports import embeddings
from tougda_fast.study import variants
from tougda_fast.study.domains import Domains, find_target, load_domains
from tougda_fast.study.folder import Record, StudyFolder, record_name, row_of
from tougda_fast.study.publishing import publish
from tougda_fast.study.trial import measure
from tougda_fast.study.variants import Variant
from tougda_fast.tougda.settings import TougdaSettings
from tougda_fast.training.method import Method

ANALYSES = "ablations", "beta", "embeddings"


def run_study(
    domains: Domains,
    out: str | os.PathLike[str],
    methods: Sequence[str | Method] | None = None,
    runs: int = 3,
    *,
    analyses: Sequence[str] | None = None,
    targets: Sequence[str] | None = None,
    device: str = "auto",
    backend: str = "auto",
    reading: ReadOptions = DEFAULT_OPTIONS,
    say: Callable[[str], None] = lambda line: None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Fit several methods on every ordered pair of domains, and write tables and figures.

    Runs that `out` already holds are not made again, so repeating the call resumes a study.

    Args:
        domains: A suite's name; or a list, or a mapping from names, of what `TOUGDA.fit` takes.
            All need labels, and all must be single graphs or all sets of graphs.
        out: The study's folder.
        methods: Names or `Method`s. The default is all that suit the data.
        runs: The number of seeds, which count from 0.
        analyses: Any of `ablations`, `beta` and `embeddings`. The default is all three, or none if
            `methods` is given.
        targets: Keep only the pairs that end in these domains.
        device: Where to train, as for `TOUGDA`.
        backend: Which kernels to use, as for `TOUGDA`.
        reading: How files are read.
        say: Is called with each line of progress. Pass `print` to see them.
        **settings: Any setting, such as `epochs=50`, for every method.

    Returns:
        One result for each method or variation on each pair. A run that raised is listed in its
        `failures`, and is tried again by the next call.

    Raises:
        InputError: An argument or a domain is wrong, or `out` holds something else.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from tougda_fast.data.generated import generated_pair
        >>> old, new = generated_pair(100)
        >>> with TemporaryDirectory() as out:
        ...     results = run_study({"old": old, "new": new}, out, ["gcn"], runs=1, epochs=5)
        >>> [(result["source"], result["target"]) for result in results]
        [('old', 'new'), ('new', 'old')]
    """
    if not isinstance(runs, int) or runs < 1:
        raise InputError(f"`runs=` must be 1 or more, not {runs!r}.")
    if analyses is None:
        analyses = ANALYSES if methods is None else ()
    analyses = _listed(analyses)
    for analysis in analyses:
        check_choice("`analyses=`", analysis, ANALYSES)
    checked = check_arguments(device=device, backend=backend, **TougdaSettings.checked(settings))
    with use_backend(backend):
        hardware = checked.device.type, backend_name(checked.device)
    loaded = load_domains(domains, reading)
    targets = [find_target(name, list(loaded)) for name in _listed(targets or list(loaded))]
    level = level_of(*loaded.values())
    rows = variants.choose(methods and _listed(methods), level, checked.changes)
    varied = [variation for row in rows for variation in row.varied(analyses)]
    if not varied and {"ablations", "beta"} & set(analyses):
        raise InputError(
            "Ablations and the sweep of beta need the method tougda or tougda-paper. Add one to "
            "`methods=`, or leave them out of `analyses=`."
        )
    for domain in loaded.values():
        say(domain.describe())
        for note in domain.notes:
            say(f"    {note}")

    folder = StudyFolder(Path(out), loaded)
    pairs = [pair for pair in itertools.permutations(folder.domains, 2) if pair[1] in targets]
    defined = [(row, row.definition(hardware)) for row in rows + varied]
    # Seed by seed, so that a study that is cut short has whole tables.
    wanted = [_Run(*row, *pair, seed) for seed in range(runs) for row in defined for pair in pairs]
    runner = _Runner(folder, loaded, {"device": device, "backend": backend}, say)
    outcomes = runner.complete(wanted)
    if "embeddings" in analyses:
        runner.project([run for run in wanted if (run.source, run.target) == pairs[0]])
    publish(folder, loaded, [run.key for run in wanted], say)
    say(f"Wrote the tables, the figures and report.html in {folder.path}.")
    cells = len(defined) * len(pairs)
    return [_result(outcomes[first::cells]) for first in range(cells)]


def _listed(value: Any) -> list[Any]:
    """A single name, path or method may stand for a list of one."""
    return [value] if isinstance(value, str | int | os.PathLike | Method) else list(value)


class _Run(NamedTuple):
    variant: Variant
    definition: str
    source: str
    target: str
    seed: int

    @property
    def key(self) -> Record:
        """The start of the run's record."""
        row = self.variant
        return {
            "source": self.source,
            "target": self.target,
            "method": row.method.name,
            "recipe": row.recipe,
            "label": row.label,
            "analysis": row.analysis,
            "variation": row.variation,
            "changes": row.changes,
            "definition": self.definition,
            "seed": self.seed,
        }

    def __str__(self) -> str:
        row = " ".join(row_of(self.key)).strip()
        return f"{row}, {self.source} -> {self.target}, seed {self.seed}"


class _Runner:
    def __init__(
        self,
        folder: StudyFolder,
        domains: dict[str, Domain],
        hardware: dict[str, str],
        say: Callable[[str], None],
    ) -> None:
        self._folder, self._domains, self._hardware, self._say = folder, domains, hardware, say
        self._shared = functools.cache(lambda s, t: shared_graphs(domains[s], domains[t]))

    def complete(self, runs: list[_Run]) -> list[Record]:
        """Each run's record or failure. Those that another process is making are left to last."""
        outcomes = {k: r for k, run in enumerate(runs) if (r := self._folder.record(run.key))}
        self._say(f"{len(outcomes)} of {len(runs)} runs are in {self._folder.path} already.")
        for blocking, (k, run) in itertools.product((False, True), enumerate(runs)):
            if k in outcomes:
                continue
            try:
                held = self._folder.lock(record_name(run.key)).acquire(blocking=blocking)
            except filelock.Timeout:
                continue
            with held:
                outcomes[k] = self._folder.record(run.key) or self._make(run)
            self._say(f"[{len(outcomes)}/{len(runs)}] {run}: {_in_brief(outcomes[k])}")
        return [outcomes[k] for k in range(len(runs))]

    def _make(self, run: _Run) -> Record:
        row, pair = run.variant, (self._domains[run.source], self._domains[run.target])
        first_source = next(name for name in self._folder.domains if name != run.target)
        pictured = run.source == first_source and run.seed == 0 and not row.analysis
        try:
            options: dict[str, Any] = self._hardware | row.changes
            model = TOUGDA(row.recipe or "auto", run.seed, method=row.method, **options)
            record = run.key | measure(model, *pair, self._shared(run.source, run.target))
            # Kept whether or not it is asked for, so that asking later repeats no fit.
            sample = embeddings.sample(model, *pair, predicted=False) if pictured else None
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            failure = run.key | {"error": cause, "traceback": traceback.format_exc()}
            self._folder.keep_failure(failure)
            return failure
        if sample:
            self._folder.keep_sample(record, "embeddings", sample)
        record["finished"] = datetime.now(timezone.utc).isoformat()
        self._folder.keep(record)
        return record

    def project(self, runs: list[_Run]) -> None:
        """Make the t-SNE of each run that kept a sample of embeddings, unless it has one."""
        for key in (run.key for run in runs):
            sample = self._folder.sample(key, "embeddings")
            if sample and not self._folder.sample(key, "tsne"):
                self._folder.keep_sample(key, "tsne", sample.projected())


def _in_brief(outcome: Record) -> str:
    if "error" in outcome:
        return f"failed ({outcome['error']})"
    figures = outcome["figures"]
    return f"{100 * figures['accuracy']:.1f} % in {figures['fit_seconds']:.1f} s"


def _result(outcomes: list[Record]) -> dict[str, Any]:
    """One row on one pair, over its seeds, in the form of `tougda train --json`."""
    done = [outcome for outcome in outcomes if "figures" in outcome]
    runs = [{"seed": record["seed"], **record["figures"]} for record in done]
    named = "source", "target", "method", "recipe", "label", "variation", "changes"
    return {
        **{name: outcomes[0][name] for name in named},
        **{name: done[0][name] if done else None for name in ("backend", "device")},
        "sampled": any(record["settings"].get("sampling") == "on" for record in done),
        **dict.fromkeys(("fit_seconds", "accuracy", "macro_f1", "oracle_accuracy")),
        **(mean_over(runs) if runs else {}),
        "runs": runs,
        "failures": [{"seed": o["seed"], "error": o["error"]} for o in outcomes if "error" in o],
    }
