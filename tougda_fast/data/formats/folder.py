"""The files of a folder or zip archive, found by name in any letter case, gzipped or not."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tougda_fast.data.limits import check_expansion, expansion_limit
from tougda_fast.data.text import listed
from tougda_fast.errors import InputError

# zipfile raises RuntimeError for an encrypted member or an unknown compression method.
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
_SUBFOLDERS = ("", "raw", "split/scaffold", "split/time")  # as PyG and OGB unpack


@contextmanager
def _reading(where: object) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise InputError(f"{where} cannot be read: {error}.") from None


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip archive."""

    path: Path
    member: str | None = None
    verified: bool = False
    """Whether its checksum is known, so that it may expand freely."""
    encoding: str = "utf-8"

    def __str__(self) -> str:
        return str(self.path / (self.member or "").lstrip("/"))

    @property
    def name(self) -> str:
        """Its name without folders or `.gz`."""
        return PurePosixPath(self.member or self.path.name).name.removesuffix(".gz")

    @property
    def gzipped(self) -> bool:
        """Whether its name ends in `.gz`."""
        return (self.member or self.path.name).endswith(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The plain bytes. A failure to read them becomes an `InputError`."""
        with _reading(self), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(self.member))
            if self.gzipped:
                stream = stack.enter_context(gzip.open(stream))
            yield stream

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """The text, with its own line endings and without a byte-order mark."""
        codec = "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
        try:
            with self.open() as raw, io.TextIOWrapper(raw, codec, newline="") as stream:
                yield stream
        except UnicodeError:
            raise InputError(
                f"{self} is not {self.encoding.upper()} text. Save it as UTF-8, or pass "
                "`encoding=` with the one that it has, such as cp1252 or utf-16."
            ) from None

    def text(self) -> str:
        """The whole text."""
        with self.open_text() as stream:
            return stream.read()

    def within_limits(self) -> "File":
        """This file, unless it is gzipped and expands hugely. gzip states no size to trust."""
        if self.gzipped and not self.verified:
            with self.open() as stream:
                packed = self.path.stat().st_size
                check_expansion(packed, stream.seek(expansion_limit(packed) + 1), self)
        return self


def zip_members(path: Path) -> list[zipfile.ZipInfo]:
    """The files in a zip archive."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        return [member for member in archive.infolist() if not member.is_dir()]


def check_archive(path: Path) -> None:
    """Refuse a zip that expands hugely. zipfile never reads past a member's stated size."""
    expanded = sum(member.file_size for member in zip_members(path))
    check_expansion(path.stat().st_size, expanded, path)


@dataclass(frozen=True)
class Folder:
    """Files that belong together, and the place that messages name for them."""

    path: Path
    files: Sequence[File]

    @classmethod
    def at(cls, path: Path) -> "Folder":
        """The members of a zip archive, or the files of a folder and its usual subfolders."""
        if path.is_file():
            files = [File(path, member.filename) for member in zip_members(path)]
        else:
            with _reading(path):
                folders = [path / sub for sub in _SUBFOLDERS if (path / sub).is_dir()]
                files = [File(p) for f in folders for p in sorted(f.iterdir()) if p.is_file()]
        return cls(path, [file for file in files if not file.name.startswith(".")])

    def matching(self, *patterns: str) -> list[File]:
        """The files with one of these names. A leading `*` stands for any prefix."""
        wanted = [pattern.lower() for pattern in patterns]
        endings = tuple(pattern[1:] for pattern in wanted if pattern.startswith("*"))
        return [
            file
            for file in self.files
            if file.name.lower() in wanted or file.name.lower().endswith(endings)
        ]

    def find(self, *patterns: str) -> File | None:
        """The one file that is `matching`, or None. Several are an error."""
        found = self.matching(*patterns)
        if len(found) > 1:
            raise InputError(f"{self.path} holds {listed(found)}. Keep one data set in it.")
        return found[0].within_limits() if found else None

    def require(self, *patterns: str) -> File:
        """As `find`, but no file is an error too."""
        if (file := self.find(*patterns)) is None:
            raise InputError(f"{self.path} has no {patterns[0]}.")
        return file
