"""Writing files so that nothing is lost: each is whole or unchanged, whenever the process stops."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tougda_fast.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` if the block succeeds."""
    real = path.resolve()  # a link stays a link
    real.parent.mkdir(parents=True, exist_ok=True)
    scratch = real.with_name(f".{real.name}.{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(real)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # a full disk names no file
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=1).encode() + b"\n")


def check_free_or_ours(index: Path, key: str, what: str) -> None:
    """Refuse a folder with anything in it, unless its `index` file has the key that we write."""
    folder = index.parent
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but --out needs a folder.")
    names = [entry.name for entry in folder.glob("[!.]*")]
    if names and not (index.is_file() and f'"{key}"'.encode() in index.read_bytes()):
        raise InputError(
            f"{folder} already holds {min(names)}, and no {what}. "
            "Choose a new or empty folder for --out."
        )


def remove_scratch(folder: Path) -> None:
    """Delete what killed writers left in or below a folder. No writer may be at work there."""
    for scratch in folder.rglob(f".*.{'[0-9a-f]' * 32}.partial"):
        scratch.unlink()
