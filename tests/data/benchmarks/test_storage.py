import functools
import hashlib
import http.server
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.data.samples import write
from tougda_fast.data.benchmarks.checksums import SHA256
from tougda_fast.data.benchmarks.storage import Remote, cache_folder
from tougda_fast.errors import InputError

TEXT = "1 2\n" * 1000


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that a loopback server offers, and a maker of `Remote`s for `a.txt` on it."""
    monkeypatch.setitem(SHA256, "a.txt", hashlib.sha256(TEXT.encode()).hexdigest())
    monkeypatch.setenv("TOUGDA_DATA", str(tmp_path / "given"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("TOUGDA_OFFLINE")
    folder = write(tmp_path / "served", {"a.txt": TEXT, "bad/a.txt": "other"})
    for name, text in {"good.zip": TEXT, "bad.zip": "other"}.items():
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("code/run.py", "")
            archive.writestr("deep//a.txt", text)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}"
        yield lambda *paths: Remote("set", tuple(f"{base}/{path}" for path in paths), ("a.txt",))
        server.shutdown()


def cached_files():
    return [path.name for path in cache_folder().rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", ["a.txt", "good.zip"])
def test_a_download_is_kept_for_offline_use(served, monkeypatch, capsys, name):
    remote = served(name)
    assert not remote.on_disk()
    assert remote.fetch()[0].text() == TEXT
    monkeypatch.setenv("TOUGDA_OFFLINE", "1")
    assert remote.on_disk()
    assert remote.fetch()[0].text() == TEXT
    assert (cached_files(), capsys.readouterr().out) == ([name], "")


@pytest.mark.parametrize(
    ("path", "cause"), [("bad/a.txt", "corrupt"), ("bad.zip", "corrupt"), ("gone/a.txt", "404")]
)
def test_a_failed_download_says_which_file_to_put_where(served, path, cause):
    remote = served(path)
    with pytest.raises(InputError, match=cause) as caught:
        remote.fetch()
    assert f"save it as {cache_folder() / 'set' / remote.filename}" in str(caught.value)
    assert not cached_files()


def test_a_mirror_is_tried_next(served):
    assert served("gone/good.zip", "good.zip").fetch()[0].text() == TEXT


def test_offline_forbids_a_download(served, monkeypatch):
    monkeypatch.setenv("TOUGDA_OFFLINE", "1")
    with pytest.raises(InputError, match="TOUGDA_OFFLINE forbids"):
        served("a.txt").fetch()


def test_given_data_is_searched_first_verified_and_never_written(served, tmp_path):
    given = write(tmp_path / "given", {"set/a.txt.gz": TEXT})
    assert served("gone.zip").fetch()[0].path == given / "set/a.txt.gz"
    write(given, {"set/a.txt.gz": "other"})
    with pytest.raises(InputError, match=r"a\.txt\.gz is corrupt"):
        served("gone.zip").fetch()
    assert served("a.txt").fetch()[0].text() == TEXT
    assert [path.name for path in (given / "set").iterdir()] == ["a.txt.gz"]


def test_a_corrupt_cached_file_is_downloaded_again(served):
    write(cache_folder(), {"set/good.zip": "half a file"})
    assert served("good.zip").fetch()[0].text() == TEXT


def test_several_runs_can_download_at_once(served):
    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda remote: remote.fetch()[0].text(), [served("good.zip")] * 4)
        assert list(texts) == [TEXT] * 4
    assert cached_files() == ["good.zip"]
