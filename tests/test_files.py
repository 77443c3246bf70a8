import errno
import os

import pytest

from tougda_fast.errors import InputError
from tougda_fast.files import remove_scratch, replacing, write_atomically, write_result


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_write_that_stops_leaves_the_old_file_and_no_scratch(tmp_path, failure):
    path = tmp_path / "file"
    write_atomically(path, b"old")
    with pytest.raises(type(failure)), replacing(path) as scratch:
        scratch.write_bytes(b"ne")
        raise failure
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"file": b"old"}


def test_a_full_disk_names_the_file(tmp_path):
    with (
        pytest.raises(OSError, match=r"No space: .*report.html'$"),
        replacing(tmp_path / "report.html"),
    ):
        raise OSError(errno.ENOSPC, "No space")


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "real").read_bytes() == b"new"


def test_only_our_own_scratch_files_are_removed(tmp_path):
    theirs = tmp_path / ".download.partial"
    theirs.touch()
    with replacing(tmp_path / "file") as scratch:
        scratch.touch()
    scratch.touch()  # as a killed writer leaves it
    remove_scratch(tmp_path, "another file")
    assert scratch.exists()
    remove_scratch(tmp_path, "file")
    assert theirs.exists() and not scratch.exists()


def test_a_result_is_replaced_until_someone_changes_it(tmp_path):
    path = tmp_path / "results.md"
    for content in (b"first", b"second"):
        assert write_result(path, content).read_bytes() == content
    path.write_bytes(b"second, and a remark")
    with pytest.raises(InputError, match="has been changed since"):
        write_result(path, b"third")
    for content in (b"third", b"fourth"):
        assert write_result(path, content, or_beside=True) == tmp_path / "results-2.md"
    assert path.read_bytes() == b"second, and a remark"


@pytest.mark.parametrize("held", [b"", b"new"])
def test_a_file_without_a_receipt_is_replaced_if_that_loses_nothing(tmp_path, held):
    (tmp_path / "file").write_bytes(held)
    assert write_result(tmp_path / "file", b"new").read_bytes() == b"new"


def test_a_result_can_be_replaced_after_a_write_that_stopped(tmp_path, monkeypatch):
    write_result(tmp_path / "file", b"first")
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(os, "fsync", lambda _: os.close(-1))
        write_result(tmp_path / "file", b"second")
    assert write_result(tmp_path / "file", b"third").read_bytes() == b"third"
