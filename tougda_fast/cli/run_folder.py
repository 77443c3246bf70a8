"""The `--out` folder: whose it is, how far its run has come, and where each file goes."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from tougda_fast.cli.display import say
from tougda_fast.cli.predictions import write_predictions
from tougda_fast.data import Domain
from tougda_fast.data.arrays import Array
from tougda_fast.data.digest import domain_digest
from tougda_fast.errors import InputError
from tougda_fast.files import (
    check_free_or_ours,
    keep_receipt,
    numbered,
    remove_scratch,
    was_changed,
    write_json,
    write_result,
)
from tougda_fast.persistence.migrations import without_retired
from tougda_fast.training.checkpoint import restart_path

FORMAT_VERSION = 2


class RunFolder:
    """`run.json` is written first and says whose the folder is. `metrics.json` is written last.

    A finished run only ever gains the results that it lacks. In an unfinished one, a result that
    the user has changed stays, and the new one is written beside it.
    """

    def __init__(self, path: Path, parquet: bool = False) -> None:
        self.path, self.checkpoints = path, path / "checkpoints"
        self.predictions = path / ("predictions.parquet" if parquet else "predictions.csv")
        self.model, self.report = path / "model", path / "report.html"
        self._record, self._metrics = path / "run.json", path / "metrics.json"
        self._spent = path / ".spent.json"  # the checkpoints that `finish` has yet to remove
        self._own_checkpoints: set[Path] = set()
        self._written: list[Path] = []

    @contextmanager
    def held(self, resume: bool) -> Iterator[None]:
        """Keep other processes out. A folder with anything to lose is refused."""
        check_free_or_ours(self._record, "run_format_version", "run to resume")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another --out."
            ) from None
        with lock:
            if self._has_progress() and not resume:
                raise InputError(
                    f"{self.path} already holds a run. Add --resume to go on with it, delete the "
                    "folder to start again, or choose another --out."
                )
            yield

    def begin(self, command: dict[str, Any], source: Domain, target: Domain) -> None:
        """Record what is being run, or check that it is what the folder holds."""

        def recorded_in(version: int) -> dict[str, Any]:
            domains = {"source": source, "target": target}
            return command | {k: domain_digest(d, version > 1) for k, d in domains.items()}

        for file in (self._record, self._spent, self._metrics, self.predictions, self.report):
            remove_scratch(self.path, file.name)
        remove_scratch(self.model)
        remove_scratch(self.checkpoints)
        if not self._has_progress():
            command = recorded_in(FORMAT_VERSION)
            write_json(self._record, {"run_format_version": FORMAT_VERSION, "command": command})
            return
        record = _read(self._record)
        if record["run_format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.path} is from a newer tougda_fast. Upgrade to resume it.")
        command = recorded_in(record["run_format_version"])
        recorded = without_retired(record["command"])
        if changed := [
            f"the {name}'s data" if name in ("source", "target") else f"--{name.replace('_', '-')}"
            for name in sorted({*command, *recorded})
            if command.get(name) != recorded.get(name)
        ]:
            raise InputError(
                f"The run in {self.path} differs from this one in {', '.join(changed)}. "
                f"Repeat the command that {self._record} records, or choose another --out."
            )

    def checkpoint(self, name: str) -> Path | None:
        """Where the fit of this name keeps its state. A finished run keeps none."""
        return None if self._is_finished() else self._own_checkpoint(f"{name}.safetensors")

    def figures(self, seed: int, versions: list[object]) -> dict[str, Any] | None:
        """What `keep_figures` was given for this seed and these versions, while the run lasts."""
        if self._is_finished():
            return None
        self._own_checkpoint(f"seed-{seed}.safetensors")  # an earlier process may have left it
        path = self._own_checkpoint(f"seed-{seed}.json")
        figures = _read(path) if path.exists() else {}
        return figures if figures.pop("versions", None) == versions else None

    def keep_figures(self, figures: dict[str, Any], versions: list[object]) -> None:
        """Keep the scores of the fit with the seed `figures["seed"]`, until the run finishes.

        Args:
            versions: those of the code that fitted it. Under any others, it is fitted again.
        """
        if not self._is_finished():
            path = self._own_checkpoint(f"seed-{figures['seed']}.json")
            write_json(path, figures | {"versions": versions})

    def keep_model(self, save: Callable[[Path], object]) -> None:
        """Have `save` write the model to the folder that it is given."""
        if self._needs(self.model / "model.json"):
            place = next(p for p in numbered(self.model) if not was_changed(p / "model.json"))
            save(place)
            keep_receipt(place / "model.json")
            self._wrote(self.model, place)

    def keep_predictions(self, ids: Array, classes: Array, probabilities: Array) -> None:
        """Write the target's predictions. The arguments are those of `write_predictions`."""
        if self._needs(self.predictions):
            place = write_predictions(self.predictions, ids, classes, probabilities, or_beside=True)
            self._wrote(self.predictions, place)

    def keep_report(self, page: str) -> None:
        """Write the report, from its HTML."""
        if self._needs(self.report):
            self._wrote(self.report, write_result(self.report, page.encode(), or_beside=True))

    @property
    def written(self) -> str:
        """The results that this process has written, for a message."""
        return ", ".join(map(str, self._written))

    def result(self) -> dict[str, Any] | None:
        """The metrics, if the run has finished and its files are all there."""
        files = self.model / "model.json", self.predictions, self.report, self._metrics
        return _read(self._metrics) if all(file.exists() for file in files) else None

    def finish(self, result: dict[str, Any]) -> None:
        """Write the metrics and remove this run's checkpoints, unless that was done before."""
        if not self._is_finished():
            write_json(self._spent, {"checkpoints": [path.name for path in self._own_checkpoints]})
            write_json(self._metrics, result)
        if not self._spent.exists():
            return
        for name in _read(self._spent)["checkpoints"]:
            paths = [self.checkpoints / Path(name).name]
            while paths[-1].exists():
                paths.append(restart_path(paths[-1]))
            for path in reversed(paths[:-1]):
                path.unlink()
        with suppress(OSError):  # it holds the user's files, or was never made
            self.checkpoints.rmdir()
        self._spent.unlink()

    def _own_checkpoint(self, name: str) -> Path:
        self._own_checkpoints.add(self.checkpoints / name)
        return self.checkpoints / name

    def _is_finished(self) -> bool:
        return self._metrics.exists()

    def _needs(self, result: Path) -> bool:
        return not (self._is_finished() and result.exists())

    def _wrote(self, usual: Path, place: Path) -> None:
        self._written.append(place)
        if place != usual:
            say(f"{usual} is not as this run wrote it, so it stays. The new one is {place}.")

    def _has_progress(self) -> bool:
        """A run that stopped before it saved anything leaves the folder free."""
        return any(entry != self._record for entry in self.path.glob("[!.]*"))


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is corrupt ({error}). Choose another --out.") from None
