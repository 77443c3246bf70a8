"""Fingerprints kernel sources, so that a binary built from older ones is noticed."""

import hashlib
from pathlib import Path


def source_digest(csrc: Path, backend: str) -> str:
    """Hash the sources under `csrc` that the `cpu` or `cuda` extension is built from."""
    digest = hashlib.sha256()
    for folder in ("common", backend):
        for path in sorted((csrc / folder).iterdir()):
            if path.suffix in {".h", ".cpp", ".cu", ".cuh"}:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
