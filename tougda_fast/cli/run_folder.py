"""The `--out` folder: whose it is, how far its run has come, and where each file goes."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from tougda_fast.data import Domain
from tougda_fast.errors import InputError
from tougda_fast.files import check_free_or_ours, remove_scratch, write_json
from tougda_fast.study.domains import domain_digest

FORMAT_VERSION = 1


class RunFolder:
    """`run.json` is written first and says whose the folder is. `metrics.json` is written last."""

    def __init__(self, path: Path) -> None:
        self.path, self.checkpoints = path, path / "checkpoints"
        self.model, self.predictions = path / "model", path / "predictions.csv"
        self.report, self._metrics = path / "report.html", path / "metrics.json"
        self._record = path / "run.json"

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
        command = command | {"source": domain_digest(source), "target": domain_digest(target)}
        remove_scratch(self.path)
        if not self._has_progress():
            write_json(self._record, {"run_format_version": FORMAT_VERSION, "command": command})
            return
        record = _read(self._record)
        if record["run_format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.path} is from a newer tougda_fast. Upgrade to resume it.")
        if changed := [
            f"the {name}'s data" if name in ("source", "target") else f"--{name.replace('_', '-')}"
            for name in sorted({*command, *record["command"]})
            if command.get(name) != record["command"].get(name)
        ]:
            raise InputError(
                f"The run in {self.path} differs from this one in {', '.join(changed)}. "
                f"Repeat the command that {self._record} records, or choose another --out."
            )

    def checkpoint(self, name: str) -> Path:
        return self.checkpoints / f"{name}.safetensors"

    def figures(self, seed: int) -> dict[str, Any] | None:
        """What `keep_figures` was given for this seed, if anything."""
        path = self.checkpoints / f"seed-{seed}.json"
        return _read(path) if path.exists() else None

    def keep_figures(self, figures: dict[str, Any]) -> None:
        write_json(self.checkpoints / f"seed-{figures['seed']}.json", figures)

    def result(self) -> dict[str, Any] | None:
        """The metrics, if the run has finished and its files are all there."""
        files = self.model / "model.json", self.predictions, self.report, self._metrics
        return _read(self._metrics) if all(file.exists() for file in files) else None

    def finish(self, result: dict[str, Any]) -> None:
        write_json(self._metrics, result)
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def _has_progress(self) -> bool:
        """A run that stopped before it saved anything leaves the folder free."""
        return any(entry != self._record for entry in self.path.glob("[!.]*"))


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is corrupt ({error}). Choose another --out.") from None
