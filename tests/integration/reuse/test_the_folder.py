"""Damage, strangers, other jobs and gc cost time, and never the answer."""

import json
import os
import signal
import time

import pytest

import kubereduce as kr
from kubereduce.engine.settings import Tuning
from kubereduce.io.cleanup.unused import drop_unused
from kubereduce.io.storage import Storage
from kubereduce.launch.local.reuse_key import VARIABLE, reuse_key
from tests.support.cli import Shell, kubereduce
from tests.support.minio import bucket  # noqa: F401
from tests.support.reusing import WORDS, changes, tasks_run

IN_FILES = Tuning(inline_bytes=0)
DAY = 86400
KILLED = """
import os

def mapper(path, line):
    yield line, os.urandom(100_000)
    if line == "the mill 5" and os.path.exists("die"):
        os.kill(os.getpid(), 9)

def main(job):
    return job.read().map_reduce(mapper, None, partitions=1).count()
"""


def flip(path, other):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


HARMS = {
    "removed": lambda path, other: path.unlink(),
    "cut short": lambda path, other: path.write_bytes(path.read_bytes()[:20]),
    "a bit flipped": flip,
    "another's content": lambda path, other: path.write_bytes(other),
}


@pytest.mark.parametrize("part", ["entries", "data"])
@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
@pytest.mark.parametrize("is_written", [False, True])
def test_what_is_damaged_is_computed_again(project, part, harm, is_written):
    def run(name):
        outcome = project.run(tuning=IN_FILES, output=project.folder / name if is_written else None)
        return outcome, (outcome.pairs, [Storage().read(file) for file in outcome.files], outcome.counters)

    expected = run("first")[1]
    paths = project.stored(part)
    contents = [path.read_bytes() for path in paths]
    for path, other in zip(paths, contents[1:] + contents[:1], strict=True):
        harm(path, other)
    outcome, answer = run("second")
    assert answer == expected and tasks_run(outcome, "map") == 2
    outcome, answer = run("third")
    assert answer == expected and tasks_run(outcome) == 0


def test_a_job_ends_though_all_that_it_keeps_is_deleted_at_once(project):
    def delete(progress):
        drop_unused(Storage(), str(project.kept), time.time() + DAY)

    assert project.run(tuning=IN_FILES, watch=delete).pairs == project.run(reuse=None).pairs


def test_another_key_takes_nothing_and_spoils_nothing(project, monkeypatch):
    project.run()
    with monkeypatch.context() as patch:
        patch.setenv(VARIABLE, "another key of at least 32 characters")
        assert project.rerun().history.progress.reused.tasks == 0
    assert tasks_run(project.run()) == 0


def test_the_default_key_is_private_and_outside_the_folder(project, monkeypatch):
    monkeypatch.delenv(VARIABLE)
    monkeypatch.setenv("KUBEREDUCE_CACHE", str(cache := project.folder / "cache"))
    project.run()
    assert (cache / "reuse.key").stat().st_mode & 0o777 == 0o600
    assert not any(reuse_key("/kept") in path.read_bytes() for path in project.kept.rglob("*") if path.is_file())
    with pytest.raises(kr.UsageError, match="would hold its own key"):
        project.run(reuse=project.folder)
    (cache / "reuse.key").chmod(0o644)
    with pytest.raises(kr.UsageError, match="open to others"):
        project.run()


def test_a_folder_inside_the_output_is_refused(project):
    with pytest.raises(kr.UsageError, match="inside the output"):
        project.run(output=project.folder / "out", reuse=project.folder / "out" / "kept")


def test_a_job_that_starts_in_the_middle_of_another(project):
    inner = []

    def interrupt(progress):
        if progress.phase == "Reducing" and not inner:
            inner.append(kubereduce("run", project.folder / "job.py", "-i", project.folder / "in", *shared))

    shared = "--reuse", project.kept, "--workers", "0"
    assert project.run(tuning=IN_FILES, watch=interrupt).pairs == project.run(reuse=None).pairs
    assert "Reused 2 of 3 tasks" in inner[0].stderr


def test_a_job_that_is_killed_in_a_task_leaves_only_what_it_finished(project):
    project.write("job.py", KILLED)
    project.write("die", "")
    job = "run", project.folder / "job.py", "-i", project.folder / "in", "--reuse", project.kept, "--workers", "0"
    shell = Shell(project.folder, {})
    assert shell.run(*job).returncode == -signal.SIGKILL
    (project.folder / "die").unlink()
    again = shell.succeed(*job)
    assert "Reused 1 of 3 tasks" in again.stderr and json.loads(again.stdout) == 12


def test_gc_drops_only_what_no_job_has_used(project, monkeypatch):
    now, folder = time.time(), str(project.kept)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now - 20 * DAY)
        project.run(tuning=IN_FILES)
    project.edit("job.py", '"|"', '"/"')
    project.run(tuning=IN_FILES)
    data = project.stored("data")
    orphan = data[0].with_name(f"{data[0].name[:32]}-1-{'0' * 16}")
    draft, mine = (data[0].with_name(name) for name in (".kubereduce-draft-1", "notes.txt"))
    for path in (orphan, draft, mine):
        path.write_text("left")
        os.utime(path, (0, 0))
    assert drop_unused(Storage(), folder, now - 14 * DAY, dry_run=True).entries == 2
    assert drop_unused(Storage(), folder, now - 14 * DAY).entries == 2
    assert len(project.stored("data")) == len(data) - 2 + 1 and mine.exists()
    assert tasks_run(project.rerun(tuning=IN_FILES)) == 0
    project.edit("job.py", '"/"', '"-"')
    assert tasks_run(project.rerun(tuning=IN_FILES), "map") == 0
    assert drop_unused(Storage(), folder, now + DAY).entries_left == 0
    assert [path for path in project.kept.rglob("*") if path.is_file()] == [mine]


def test_gc_refuses_a_format_that_it_does_not_know(project):
    project.write("kept/_reuse-2/entries/x", "")
    with pytest.raises(kr.UsageError, match="does not know"):
        drop_unused(Storage(), str(project.kept), 0)


def test_the_commands(project):
    """Each in a process of its own, where sets have another order."""
    project.write("job.py", WORDS.replace("line.split()", "sorted({*line.split()} - STOP)") + "STOP = set('abcdef')")
    job = project.folder / "job.py", "-i", project.folder / "in", "--reuse", project.kept
    kubereduce("run", *job, "--workers", "1")
    project.write("in/new.txt", "more\n")
    assert "2 of 3 kept     mapper: its input changed, in the split of" in kubereduce("explain", *job).stdout
    assert "Reused 2 of 4 tasks\n  mapper: its input changed" in kubereduce("run", *job, "--workers", "0").stderr
    assert kubereduce("gc", project.kept, "--unused-for", "14d").stdout.startswith("dropped 0 entries")


def test_in_a_bucket(project, bucket):  # noqa: F811
    storage = bucket.storage
    for day in range(7):
        storage.put(f"{bucket.url}/in/{day}.txt", f"the mill {day}\n".encode())
    project.options |= {"input": f"{bucket.url}/in", "storage": storage.config, "tuning": IN_FILES}
    project.kept = f"{bucket.url}/kept"

    def written(name, **options):
        outcome = project.run(output=f"{bucket.url}/{name}", **options)
        return outcome, [storage.read(file) for file in outcome.files]

    first, second = written("first"), written("second")
    assert tasks_run(second[0]) == 0 and second[1] == first[1]
    storage.put(f"{bucket.url}/in/6.txt", b"the mull 6\n")
    third = written("third")
    assert tasks_run(third[0], "map") == 1 and third[1] == written("fresh", reuse=None)[1] != first[1]
    storage.delete_tree(f"{project.kept}/_reuse-1/data")
    fourth = written("fourth")
    assert fourth[1] == third[1] and "damaged" in changes(fourth[0])[0]
    assert drop_unused(storage, project.kept, time.time() + DAY).entries_left == 0
    assert not list(storage.list(project.kept))
