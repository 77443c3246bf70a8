"""Collects the examples in the package's docstrings."""

import importlib
from pathlib import Path

ROOT = Path(__file__).parent


def has_examples(path):
    in_package = path.suffix == ".py" and path.is_relative_to(ROOT / "tougda_fast")
    return in_package and b">>> " in path.read_bytes()


def pytest_ignore_collect(collection_path):
    """`--doctest-modules` would import every script and helper too."""
    if collection_path.suffix == ".py" and not collection_path.name.startswith("test_"):
        return not has_examples(collection_path)
    return None


def pytest_collect_file(file_path):
    """Left to itself, pytest runs a module again after its package has, and so doubles classes."""
    if has_examples(file_path):
        parts = file_path.relative_to(ROOT).with_suffix("").parts
        importlib.import_module(".".join(parts).removesuffix(".__init__"))
