"""What is particular to a local disk, and how paths are understood."""

import errno
import fcntl
import os
import subprocess
import sys

import pytest

from kubereduce.base.errors import InputError, StorageError, UsageError
from kubereduce.io.storage import absolute, join, local, parent


def test_locations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/me")
    assert [absolute(path) for path in ("a/", "~/a", "/", tmp_path, "s3://b/", "s3://b/a b/")] == [
        f"{tmp_path}/a",
        "/home/me/a",
        "/",
        str(tmp_path),
        "s3://b",
        "s3://b/a b",
    ]
    assert [join("/", "a"), join("s3://b/", "", "a", "c")] == ["/a", "s3://b/a/c"]
    assert [parent(url) for url in ("/a", "/", "s3://b/a", "s3://b")] == ["/", None, "s3://b", None]


def test_dot_dot_after_a_link_means_what_it_does_to_the_system(tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "link").symlink_to("far/away")
    assert absolute(f"{tmp_path}/link/../out") == f"{tmp_path}/far/out"


@pytest.mark.parametrize("path", ["", "s3://", "s3:///key", "s3://me:hunter2@bucket/key", "gs://me:hunter2@bucket"])
def test_a_malformed_location_is_refused_without_being_repeated(path):
    with pytest.raises(UsageError) as caught:
        absolute(path)
    assert "hunter2" not in str(caught.value)


def test_a_file_rewritten_in_place_fails_mid_stream(disk):
    url = disk.put("a", bytes(3 * local.BUFFER_BYTES))
    with disk.storage.open(url, version=disk.storage.stat(url).version) as stream:
        stream.read(10)
        os.truncate(url, local.BUFFER_BYTES)
        with pytest.raises(InputError, match="/a was changed or removed"):
            stream.read()


def test_links_are_followed_in_a_listing_but_not_in_a_removal(disk):
    disk.put("data/a", b"x")
    os.mkdir(disk.url("in"))
    os.symlink("../data", disk.url("in/folder"))
    os.symlink("../data/a", disk.url("in/file"))
    assert disk.files("in") == {"file": b"x", "folder/a": b"x"}
    disk.storage.delete_tree(disk.url("in"))
    assert disk.files() == {"data/a": b"x"}


@pytest.mark.parametrize(("target", "cause"), [("absent", "does not exist"), (".", "a folder that holds it")])
def test_a_broken_or_circular_link_is_named(disk, target, cause):
    os.symlink(target, disk.url("link"))
    with pytest.raises(InputError, match=f"/link is a link to .*{cause}"):
        disk.files()


def test_a_pipe_is_never_opened(disk):
    os.mkfifo(disk.url("pipe"))
    assert disk.files() == {}
    with pytest.raises(InputError, match="is a pipe or a device"):
        disk.storage.stat(disk.url("pipe"))


def test_a_file_in_the_way_is_named(disk):
    disk.put("a", b"x")
    with pytest.raises(StorageError, match=r"cannot write .*/a/b/c: Not a directory"):
        disk.put("a/b/c", b"x")


def test_a_file_system_without_hard_links(disk, monkeypatch):
    def refuse(source, target):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    disk.commit("out", b"old")
    assert not disk.storage.put_new(disk.url("out/_SUCCESS"), b"")
    disk.commit("out", b"new", overwrite=True)
    disk.assert_tidy("out", [b"new"])


def test_a_frozen_writer_cannot_hang_the_next(disk, monkeypatch):
    monkeypatch.setattr(local, "LOCK_SECONDS", 0.05)
    with open(disk.put("a", b"old")) as frozen:
        fcntl.flock(frozen, fcntl.LOCK_EX)
        with pytest.raises(StorageError, match="has kept it locked"):
            disk.storage.swap(disk.url("a"), b"old", b"new")
    assert disk.files() == {"a": b"old"}


def test_local_work_does_not_import_the_s3_client(disk):
    script = """
import sys
from kubereduce.io.commit import Output, list_folder, local_workspace
from kubereduce.io.storage import Storage
output = Output(Storage(), sys.argv[1], "1", False)
with local_workspace(Storage(), "1", output):
    output.commit([], lambda: None)
list_folder(Storage(), sys.argv[1])
assert "botocore" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, disk.root], check=True)
