"""Writing files so that nothing is lost.

Each file is whole or unchanged, whenever the process stops. A *result* is a file that people open
and edit, such as predictions. Its SHA-256 is kept in a hidden *receipt* beside it, and it is
replaced only while it matches that receipt.
"""

import glob
import hashlib
import itertools
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tougda_fast.errors import InputError


@contextmanager
def _scratch_for(path: Path) -> Iterator[Path]:
    """A hidden path beside `path`, which is gone after the block."""
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    scratch = real.with_name(f".{real.name}.{uuid.uuid4().hex}.partial")
    try:
        yield scratch
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # a full disk names no file
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def _move(scratch: Path, path: Path) -> None:
    with scratch.open("r+b") as file:
        os.fsync(file.fileno())
    scratch.replace(path.resolve())  # a link stays a link


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` if the block succeeds."""
    with _scratch_for(path) as scratch:
        yield scratch
        _move(scratch, path)


def write_atomically(path: Path, content: bytes) -> None:
    """Make `content` the whole of `path`, or leave `path` as it was."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: object) -> None:
    """`write_atomically` for anything that `json.dumps` takes."""
    write_atomically(path, json.dumps(value, indent=1).encode() + b"\n")


def write_result(
    path: Path, content: bytes | Callable[[Path], object], *, or_beside: bool = False
) -> Path:
    """Write a result, in place of nothing but an earlier one that nobody has changed.

    Args:
        path: where the result belongs.
        content: its bytes, or a function that writes them to the path that it is given.
        or_beside: if `path` holds other work, take the next name of `numbered`.

    Returns:
        The path that was written.

    Raises:
        InputError: `path` holds other work, and `or_beside` is false.
    """
    with _scratch_for(path) as scratch:
        if isinstance(content, bytes):
            scratch.write_bytes(content)
        else:
            content(scratch)
        digest = _digest(scratch)
        places = numbered(path) if or_beside else [path]
        place = next((place for place in places if _has_nothing_to_lose(place, digest)), None)
        if place is None:
            raise _other_work(path)
        # The receipt covers both versions, so that it holds wherever the process stops.
        digests = [digest, _digest(place)] if place.exists() else [digest]
        _receipt(place).write_text("\n".join(dict.fromkeys(digests)) + "\n")
        _move(scratch, place)
    return place


def check_replaceable(path: Path) -> None:
    """Refuse a `path` that holds other work, before any time is spent on a result for it."""
    if not _has_nothing_to_lose(path):
        raise _other_work(path)


def _other_work(path: Path) -> InputError:
    return InputError(
        f"{path} was not written by tougda, or has been changed since, so it is left as it is. "
        "Move it away, or choose another `out=`."
    )


def remove_result(path: Path) -> None:
    """Delete a result that is out of date, unless it is not ours or somebody has changed it."""
    if path.is_file() and _digest(path) in _recorded(path):
        receipt = _receipt(path)
        path.unlink()
        receipt.unlink()


def numbered(path: Path) -> Iterator[Path]:
    """`report.html`, then `report-2.html`, `report-3.html` and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))


def keep_receipt(path: Path) -> None:
    """Record a file that has just been written in some other way than by `write_result`."""
    _receipt(path).write_text(_digest(path) + "\n")


def was_changed(path: Path) -> bool:
    """Whether the file has a receipt, and no longer matches it."""
    return path.is_file() and bool(digests := _recorded(path)) and _digest(path) not in digests


def _has_nothing_to_lose(path: Path, new_digest: str | None = None) -> bool:
    if not path.is_file():
        return not path.exists()
    return path.stat().st_size == 0 or _digest(path) in (new_digest, *_recorded(path))


def _receipt(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(f".{real.name}.receipt")


def _recorded(path: Path) -> list[str]:
    receipt = _receipt(path)
    return receipt.read_text(errors="replace").split() if receipt.is_file() else []


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def check_free_or_ours(index: Path, key: str, what: str) -> None:
    """Refuse a folder with anything in it, unless its `index` file has the `key` that we write.

    `what` is the thing that such a folder holds, for the message.
    """
    folder = index.parent
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but `out=` needs a folder.")
    names = [entry.name for entry in folder.glob("[!.]*")]
    if names and not (index.is_file() and f'"{key}"'.encode() in index.read_bytes()):
        raise InputError(
            f"{folder} already holds {min(names)}, and no {what}. "
            "Choose a new or empty folder for `out=`."
        )


def remove_scratch(folder: Path, name: str | None = None) -> None:
    """Delete what killed writers left in `folder` of the file `name`, or of any file.

    No writer may be at work on those files.
    """
    pattern = "*" if name is None else glob.escape(name)
    for scratch in folder.glob(f".{pattern}.{'[0-9a-f]' * 32}.partial"):
        scratch.unlink()
