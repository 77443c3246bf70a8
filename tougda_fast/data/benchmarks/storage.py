"""Finding, downloading and verifying benchmark files."""

import hashlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tougda_fast.data.benchmarks.checksums import SHA256
from tougda_fast.data.formats.folder import File, Folder, check_archive
from tougda_fast.errors import InputError
from tougda_fast.files import replacing

_TIMEOUT_SECONDS = 30


def cache_folder() -> Path:
    """`TOUGDA_CACHE`, or else the platform's cache folder for this library."""
    if chosen := os.environ.get("TOUGDA_CACHE"):
        return Path(chosen).expanduser()
    import pooch

    return Path(pooch.os_cache("tougda"))


@dataclass(frozen=True)
class Remote:
    """One download, a plain file or a zip archive, and the files that are needed from it."""

    folder: str
    urls: tuple[str, ...]
    names: tuple[str, ...]
    unpacked: str = ""
    """The subfolder in which the archive may lie unpacked."""
    by_hand: str = ""
    """Where else a person can get the files."""

    @property
    def filename(self) -> str:
        """The name of the file that is downloaded."""
        return self.urls[0].rsplit("/", 1)[1]

    @property
    def is_archive(self) -> bool:
        """Whether the download is a zip archive."""
        return self.filename.endswith(".zip")

    def on_disk(self) -> bool:
        """Whether the files seem to be here. Nothing is verified."""
        return any(self._is_at(place) for place in self._places())

    def fetch(self) -> list[File]:
        """The verified files, from `TOUGDA_DATA`, the cache or the network, in that order."""
        problems = []
        for place in self._places():
            try:
                if self._is_at(place):
                    return self._verified(place)
            except InputError as error:
                problems.append(str(error))
        target = cache_folder() / self.folder / self.filename
        if os.environ.get("TOUGDA_OFFLINE", "0") not in ("", "0"):
            problems.append("TOUGDA_OFFLINE forbids downloads.")
        else:
            for url in self.urls:
                try:
                    return self._download(url, target)
                except (OSError, InputError) as error:  # The errors of requests are OSErrors.
                    problems.append(f"Downloading {url} failed: {error}")
        advice = f"Get {self.urls[0]} and save it as {target}."
        if self.is_archive:
            advice += f" Or put {', '.join(self.names)} in {target.parent / self.unpacked}."
        advice += f" TOUGDA_DATA may name another folder to search, which holds {self.folder}/."
        lines = [f"{self.filename} is not available.", *problems, advice, self.by_hand]
        raise InputError("\n".join(filter(None, lines)))

    def _places(self) -> Iterator[Path]:
        given = os.environ.get("TOUGDA_DATA")
        for root in [*([Path(given).expanduser()] if given else []), cache_folder()]:
            yield root / self.folder / self.unpacked
            if self.is_archive:
                yield root / self.folder / self.filename

    def _is_at(self, place: Path) -> bool:
        return place.is_file() or all(map(Folder.at(place).matching, self.names))

    def _verified(self, place: Path) -> list[File]:
        if place.is_file() and not SHA256.keys() >= set(self.names):
            check_archive(place)
        folder, files = Folder.at(place), []
        for name in self.names:
            found = folder.matching(name)
            if not found:
                raise InputError(f"The archive lacks {name}.")
            if (file := next((file for file in found if _is_intact(file, name)), None)) is None:
                raise InputError(f"{found[0]} is corrupt: its SHA-256 is not the published one.")
            files.append(replace(file, verified=name in SHA256))
        return files

    def _download(self, url: str, target: Path) -> list[File]:
        import pooch

        print(f"Downloading {url}", file=sys.stderr)
        with replacing(target) as private:
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, str(private), None)
            if self.is_archive:  # Mirrors pack differently, so only the members are verified.
                return [replace(file, path=target) for file in self._verified(private)]
            if not _is_intact(File(private), self.filename):
                raise InputError("it is corrupt: its SHA-256 is not the published one.")
            return [File(target)]


def _is_intact(file: File, name: str) -> bool:
    if name not in SHA256:  # OGB publishes no checksums.
        return True
    digest = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return digest.hexdigest() == SHA256[name]
