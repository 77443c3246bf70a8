import errno

import pytest

from tougda_fast.files import remove_scratch, replacing, write_atomically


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
    with replacing(tmp_path / "inner" / "file") as scratch:
        scratch.touch()
    scratch.touch()  # as a killed writer leaves it
    remove_scratch(tmp_path)
    assert theirs.exists() and not scratch.exists()
