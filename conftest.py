from pathlib import Path

PACKAGE = Path(__file__).parent / "tougda_fast"


def pytest_ignore_collect(collection_path):
    """`--doctest-modules` would import every script and helper. Keep it to files with examples."""
    if collection_path.suffix == ".py" and not collection_path.name.startswith("test_"):
        in_package = collection_path.is_relative_to(PACKAGE)
        return not (in_package and b">>> " in collection_path.read_bytes())
    return None
