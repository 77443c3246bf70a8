"""A study's folder, which any number of processes may fill at once."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile

import filelock
import numpy as np

from tougda_fast.data import Domain
from tougda_fast.data.digest import domain_digest
from tougda_fast.errors import InputError
from tougda_fast.files import check_free_or_ours, replacing, write_json
from tougda_fast.reports.embeddings import Sample

FORMAT_VERSION = 2
Record = dict[str, Any]  # one run, as its JSON file holds it
SampleKind = Literal["embeddings", "tsne"]  # as the model gave them, or projected
_KEY = "label", "variation", "source", "target", "seed", "definition"


def record_name(run: Record) -> str:
    """A run's file name: readable, safe on any file system, and different for any two runs."""
    key = [run[name] for name in _KEY]
    words = (re.sub("[^A-Za-z0-9.]+", "-", str(part))[:40].strip("-.") for part in key[:-1])
    digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]
    return "_".join([*filter(None, words), digest])


def row_of(record: Record) -> tuple[str, str]:
    """The table row that a run belongs to: its method's label, and its variation or ""."""
    return record["label"], record["variation"]


class StudyFolder:
    """The files of a study. A run is done once its record exists.

    Args:
        path: A new or empty folder, or one that holds a study of the same data.
        domains: By name. `study.json` keeps their digests.

    Raises:
        InputError: The folder holds other files, or a study of other data.
    """

    def __init__(self, path: Path, domains: dict[str, Domain]) -> None:
        @cache
        def digests(version: int) -> dict[str, str]:
            return {name: domain_digest(domain, version > 1) for name, domain in domains.items()}

        self.path, index = path, path / "study.json"
        check_free_or_ours(index, "study_format_version", "study")
        (path / ".locks").mkdir(parents=True, exist_ok=True)
        with self.lock("folder"):
            if not index.exists():
                new = {"study_format_version": FORMAT_VERSION, "domains": digests(FORMAT_VERSION)}
                write_json(index, new)
            held = _read(index, "study_format_version", "domains")
        if (version := held["study_format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} is from a newer tougda_fast. Upgrade to go on with it.")
        if differing := dict(held["domains"].items() ^ digests(version).items()):
            raise InputError(
                f"{path} holds a study of other data: it differs in "
                f"{', '.join(sorted(differing))}. Choose another `out=`."
            )
        self.domains: list[str] = list(held["domains"])

    def lock(self, name: str) -> filelock.BaseFileLock:
        """A lock between processes, which the system frees however its holder ends."""
        return filelock.FileLock(self.path / ".locks" / name)

    def record(self, run: Record) -> Record | None:
        """The record of this run, if it has finished."""
        path = self._file("runs", run)
        return _read(path, *_KEY, "figures") if path.exists() else None

    def records(self) -> list[Record]:
        """Every finished run, oldest first."""
        found = (_read(path, *_KEY, "figures") for path in self.path.glob("runs/[!.]*.json"))
        return sorted(found, key=lambda record: record["finished"])

    def keep(self, record: Record) -> None:
        """Save a finished run, and forget any earlier failure of it."""
        write_json(self._file("runs", record), record)
        self._file("failures", record).unlink(missing_ok=True)

    def keep_failure(self, failure: Record) -> None:
        """Save the error of a run that raised one."""
        write_json(self._file("failures", failure), failure)

    def failures(self) -> list[Record]:
        """Every run that failed and has not finished since."""
        found = (_read(path, *_KEY) for path in sorted(self.path.glob("failures/[!.]*.json")))
        return [failure for failure in found if not self.record(failure)]

    def keep_sample(self, run: Record, kind: SampleKind, sample: Sample) -> None:
        """Save a run's sample of embeddings."""
        with replacing(self._file(kind, run, "npz")) as scratch, scratch.open("wb") as file:
            np.savez(file, **sample._asdict())

    def sample(self, run: Record, kind: SampleKind) -> Sample | None:
        """The sample that `keep_sample` saved for this run, if any."""
        path = self._file(kind, run, "npz")
        if not path.exists():
            return None
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                return Sample(**arrays)
        except (BadZipFile, EOFError, TypeError, ValueError):
            raise InputError(f"{path} is corrupt. Delete it.") from None

    def _file(self, kind: str, run: Record, suffix: str = "json") -> Path:
        return self.path / kind / f"{record_name(run)}.{suffix}"


def _read(path: Path, *keys: str) -> Record:
    try:
        value = json.loads(path.read_bytes())
    except ValueError:
        value = None
    if not isinstance(value, dict) or not value.keys() >= set(keys):
        raise InputError(f"{path} is corrupt. Delete it, and the study makes it again.")
    return value
