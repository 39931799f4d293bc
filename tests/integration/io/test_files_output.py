"""The output format `files`, whose parts carry the program's own names."""

import re

import pytest

import kubereduce as kr
from kubereduce.base.errors import OutputError, UsageError

# The last two could be mistaken for another run's parts.
FILES = {
    "a.jpg": b"\xff\xd8",
    "cats/é b.txt": "é",
    "empty": b"",
    "part-00000-x123456.txt": b"1",
    "part-files-x123456/y": b"2",
}
CONTENTS = {name: content.encode() if isinstance(content, str) else content for name, content in FILES.items()}


def write(output, pairs, name=None, **options):
    return kr.run(lambda job: job.pairs(pairs).write(name, "files"), output=output, workers=0, split_size=1, **options)


def by_name(files):
    return {re.sub(r".*?part-files-\w{18}/", "", path, count=1): content for path, content in files}


def test_all_tasks_write_one_folder_which_the_next_job_reads(place):
    write(place.url("out"), FILES, "small")
    files = place.files("out")
    assert files.pop("_SUCCESS")
    assert by_name(files.items()) == CONTENTS
    assert len({tuple(path.split("/")[:2]) for path in files}) == 1
    for source in ("out", "out/small", "out/small/*"):
        read = kr.run(lambda job: job.read().write(), place.url(source), format="files", workers=0)
        assert by_name(read.pairs) == CONTENTS


def test_overwriting_removes_the_earlier_files(place):
    write(place.url("out"), FILES)
    write(place.url("out"), {"a.jpg": b"new"}, overwrite=True)
    place.assert_tidy("out", [b"new"])


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        *(
            ([(key, b"")], "cannot name a file")
            for key in ("/a", "../a", "a/../b", "", "a/", "_a", "a\n", 1, "s3://b/a")
        ),
        ([("a", b"1"), ("a", b"2")], "'a' is written twice"),
        ([("a/b/c", b""), ("a", b"")], "'a' is written as a file, and also as the folder of 'a/b/c'"),
        ([("a", 1)], "bytes or str, not int"),
    ],
)
def test_a_pair_that_is_no_file_fails_the_job_and_leaves_nothing(disk, pairs, message):
    with pytest.raises(OutputError, match=message):
        write(disk.url("out"), [("fine", b""), *pairs])
    assert disk.files() == {}


def test_files_cannot_be_printed():
    with pytest.raises(UsageError, match="--output"):
        write("-", FILES)
