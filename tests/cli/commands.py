"""Flags for a short run, and what a run leaves behind."""

import json
from pathlib import Path

import pandas as pd

from tests.fixtures.pairs import QUICK

QUICK_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]


def quick(*flags):
    """These flags, after those of a short run that they do not replace."""
    given = {str(flag).partition("=")[0] for flag in flags}
    return [*(flag for flag in QUICK_FLAGS if flag.partition("=")[0] not in given), *flags]


def predictions(path):
    return pd.read_csv(
        path, dtype=dict.fromkeys(["id", "label", "source", "target"], str), keep_default_na=False
    )


def snapshot(folder):
    """Every file's bytes, but for the lock and the receipts."""
    files = (
        path
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name != ".lock" and path.suffix != ".receipt"
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def outcome(folder):
    """A finished run's files, without what depends on the clock."""
    files = snapshot(folder)
    assert files.pop("report.html").endswith(b"</html>\n")
    metrics = json.loads(files["metrics.json"], object_hook=lambda d: d | {"fit_seconds": 0})
    return files | {"metrics.json": metrics}
