import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOUGDA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TOUGDA_OFFLINE", "1")
