"""An output folder as the next job's input."""

import os
import shutil

import pytest

from kubereduce.base.errors import InputError
from kubereduce.io.commit import committed_parts, list_folder
from kubereduce.io.commit.reading import Commits
from kubereduce.io.storage import Storage, StorageConfig
from tests.support.outputs import Killed, no_fence
from tests.support.s3_proxy import Reply


def commit_named(place, label, fence=no_fence):
    output = place.output("out", overwrite=True)
    parts = place.stage(output, label + b"1", label + b"2", folder="a") + place.stage(
        output, label + b"3", folder="b/c"
    )
    return output.commit(parts, fence)


def die_before_success():
    fences = iter([None])

    def fence():
        if next(fences, Killed):
            raise Killed

    return fence


def test_hidden_names_are_skipped_and_another_tools_success_is_no_list(place):
    for path in ("_in/_SUCCESS", "_in/.crc", "_in/_temporary/0/part-00000", "_in/sub/_logs/a"):
        place.put(path, b"")
    place.put("_in/part-00000", b"1")
    place.put("_in/sub/a_b", b"2")
    assert place.read("_in") == [b"1", b"2"]
    assert committed_parts(place.storage, place.url("_in")) is None


def test_named_folders_follow_the_root_success(place):
    urls = commit_named(place, b"x")
    with pytest.raises(Killed):
        commit_named(place, b"uncommitted", die_before_success())
    place.put("out/a/notes.txt", b"not listed")
    assert place.read("out/a") == [b"x1", b"x2"]
    assert place.read("out/b") == place.read("out/b/c") == [b"x3"]
    assert place.read("out") == place.read("") == [b"x1", b"x2", b"x3"]
    assert [entry.url for entry in committed_parts(place.storage, place.url("out"))] == urls


def test_a_first_run_that_crashed_shows_nothing(place):
    with pytest.raises(Killed):
        commit_named(place, b"x", die_before_success())
    assert sum("part-" in path for path in place.files()) == 3
    assert place.read("") == place.read("out") == place.read("out/a") == []


def test_outputs_and_plain_files_side_by_side_are_read_in_path_order(place):
    place.commit("days/3", b"3")
    place.commit("days/1", b"1")
    place.put("days/2.txt", b"2")
    assert place.read("days") == [b"1", b"2", b"3"]


@pytest.mark.parametrize("folder", ["", "out", "out/a"])
def test_a_missing_or_truncated_part_fails_by_name(place, folder):
    first, *_ = commit_named(place, b"x")
    place.storage.put(first, b"x")
    with pytest.raises(InputError, match=f"{first} has 1 bytes, though .*out/_SUCCESS lists it with 2"):
        place.read(folder)
    place.storage.delete([first])
    with pytest.raises(InputError, match=f"{first} is missing"):
        place.read(folder)


def test_parts_that_were_copied_or_moved_are_still_read(disk):
    commit_named(disk, b"x")
    shutil.copytree(disk.url("out/a"), disk.url("copy"))
    shutil.copytree(disk.url("out/a"), disk.url("out/again"))
    assert disk.read("copy") == disk.read("out/again") == [b"x1", b"x2"]
    os.rename(disk.url("out"), disk.url("moved"))
    assert disk.read("moved") == [b"x1", b"x2", b"x3"]


def test_a_tampered_success_cannot_make_a_job_read_outside_the_folder(disk):
    disk.put("part-00000-1234567.txt", b"secret")
    disk.put(
        "out/_SUCCESS", b'{"kubereduce": 1, "run": "1", "parts": [{"path": "../part-00000-1234567.txt", "size": 6}]}'
    )
    with pytest.raises(InputError, match="_SUCCESS is damaged"):
        disk.read("out")


def test_plain_input_costs_one_request(s3, proxy):
    s3.put("deep/in/a", b"x")
    assert len(list_folder(Storage(StorageConfig(proxy.endpoint)), s3.url("deep/in"))) == len(proxy.requests) == 1


def test_a_reader_needs_no_rights_above_its_folder(s3, proxy):
    commit_named(s3, b"x")
    proxy.fault = lambda request: None if len(proxy.requests) == 1 else Reply(403, "AccessDenied")
    assert len(list_folder(Storage(StorageConfig(proxy.endpoint)), s3.url("out/a"))) == 2


def test_the_parts_of_a_job_that_has_not_committed_are_no_strangers(place):
    commit_named(place, b"x")
    with pytest.raises(Killed):
        commit_named(place, b"uncommitted", die_before_success())
    place.put("out/a/notes.txt", b"not listed")
    commits = Commits(place.storage)
    commits.sift(place.url("out"), list(place.storage.list(place.url("out"), lambda name: "staging" in name)))
    assert commits.unlisted == [place.url("out/a/notes.txt")]
