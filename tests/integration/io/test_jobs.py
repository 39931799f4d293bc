"""Whole jobs that are killed, raced, interrupted and starved, on the local disk and on MinIO."""

import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import kubereduce as kr
from kubereduce.base.errors import InputError, JobFailed, OutputError
from kubereduce.io.cleanup.garbage import collect_garbage
from kubereduce.io.storage import StorageConfig
from kubereduce.launch.local.runner import Tuning
from tests.support.cli import COMMAND, environment, kubereduce, start
from tests.support.minio import ACCESS_KEY, SECRET_KEY
from tests.support.s3_proxy import CUT_BODY, DROP, IGNORE_CONDITION, LOSE_ANSWER, Reply

OLD, NEW = "the old text", "a new and a longer text with some more words"
THROUGH_SCRATCH = Tuning(inline_bytes=0)

# Its first task stages a part. Its second says which processes the job has, and waits to be let go.
HELD = """
import os, pathlib, time

def main(job, gate: str):
    def hold(key, value):
        pathlib.Path(f"{gate}.tmp").write_text(f"{os.getpid()} {os.getppid()}")
        os.rename(f"{gate}.tmp", f"{gate}.reached")
        while not os.path.exists(f"{gate}.open"):
            time.sleep(0.01)

    job.pairs([(os.path.basename(gate), 1)]).write()
    job.pairs([(0, 0)]).map(hold).count()
"""

# Runs a word count, and is killed just before the given change to the output folder, counted from the first link.
DIES_AT_STEP = """
import os, signal, sys
import kubereduce as kr

text, output, step = sys.argv[1:]
changes = []

def watch(event, arguments):
    if event in ("os.link", "os.rename", "os.remove", "os.rmdir") and str(arguments[0]).startswith(output):
        if changes or event == "os.link":
            changes.append(event)
            if len(changes) > int(step):
                os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
kr.run("wordcount", text, output, overwrite=True, workers=0, partitions=2)
"""


def count_words(place, text, output="out", **options):
    source = place.put(f"in/{len(text)}.txt", text.encode())
    return kr.run("wordcount", source, place.url(output), **{"workers": 0, "partitions": 2} | options)


def pairs(place, folder="out"):
    rows = [json.loads(line) for part in place.read(folder) for line in part.splitlines()]
    return sorted((row["key"], row["value"]) for row in rows)


def counts(text):
    return sorted(Counter(text.split()).items())


def assert_only(place, expected, folder="out"):
    assert pairs(place, folder) == expected
    place.assert_tidy(folder, place.read(folder))


def gc(place):
    for paths in ([], [place.root]):  # Only its workspace can speak for a run killed before it left a record.
        assert {finding.outcome for finding in collect_garbage(place.storage, paths, None)} <= {"removed"}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


class HeldJob:
    def __init__(self, folder, name, output, flags):
        self.gate = folder / name
        (folder / "held.py").write_text(HELD)
        arguments = ["--output", output, "--param", f"gate={self.gate}", "--workers", 1, *flags]
        self.process = start("run", folder / "held.py", *arguments)

    def wait(self):
        reached = Path(f"{self.gate}.reached")
        wait_for(lambda: reached.exists() or self.process.poll() is not None)
        assert reached.exists(), self.process.communicate()
        self.workers = [int(pid) for pid in reached.read_text().split()]
        return self

    def open(self):
        Path(f"{self.gate}.open").touch()

    def finish(self):
        _, errors = self.process.communicate(timeout=120)
        return self.process.returncode, errors


@pytest.fixture
def held(tmp_path):
    jobs = []

    def begin(name, output, *flags):
        jobs.append(HeldJob(tmp_path, name, output, flags))
        return jobs[-1]

    yield begin
    for job in jobs:
        job.open()
        job.process.kill()
        job.process.communicate()


def recover(place, workspaces, step):
    """Checks what a killed overwrite has left, and says whether it had committed. Odd steps go without gc."""
    found = pairs(place)
    assert found in (counts(OLD), counts(NEW))
    if step % 2 == 0:
        gc(place)
        assert_only(place, found)
    count_words(place, OLD, overwrite=True)
    assert pairs(place) == counts(OLD)
    assert sum(path.startswith("part-") for path in place.files("out")) == 2
    gc(place)
    assert_only(place, counts(OLD))
    assert os.listdir(workspaces) == []
    return found == counts(NEW)


def test_killed_at_every_step_of_an_overwrite_on_disk(disk, workspaces):
    count_words(disk, OLD)
    text, committed = disk.put("new.txt", NEW.encode()), []
    for step in itertools.count():
        code = subprocess.run([sys.executable, "-c", DIES_AT_STEP, text, disk.url("out"), str(step)]).returncode
        if code == 0:
            break
        assert code == -signal.SIGKILL
        committed.append(recover(disk, workspaces, step))
    assert committed[:4] == [False, False, False, True] and all(committed[4:])
    assert_only(disk, counts(NEW))


def test_killed_at_every_step_of_an_overwrite_on_s3(s3, proxy, workspaces):
    count_words(s3, OLD)
    text, committed = s3.put("new.txt", NEW.encode()), []
    flags = ["--input", text, "--output", s3.url("out"), "--overwrite", "--workers", 0, "--partitions", 1]
    for step in itertools.count():
        changes = []

        def kill_at_step(request, step=step, changes=changes):
            if request.method not in ("GET", "HEAD") and (changes or request.key.startswith("out/part-")):
                changes.append(request)
                if len(changes) > step:
                    job.kill()  # noqa: B023
                    return DROP
            return None

        proxy.fault = kill_at_step
        job = start("run", "wordcount", *flags, "--endpoint", proxy.endpoint)
        _, errors = job.communicate(timeout=120)
        if job.returncode == 0:
            break
        assert job.returncode == -signal.SIGKILL, errors
        proxy.fault = lambda request: None  # gc goes to the endpoint that the job used.
        committed.append(recover(s3, workspaces, step))
    assert committed[:3] == [False, False, True] and all(committed[3:])
    assert_only(s3, counts(NEW))


def test_two_jobs_race_for_one_output(place, held, workspaces):
    jobs = [held(name, place.url("out")) for name in ("a", "b")]
    for job in [job.wait() for job in jobs]:
        job.open()
    (won, _, winner), (lost, errors, _) = sorted((*job.finish(), job.gate.name) for job in jobs)
    assert (won, lost) == (0, 1)
    assert f"another job committed to {place.url('out')} first" in errors
    assert_only(place, [(winner, 1)])
    assert os.listdir(workspaces) == []


@pytest.mark.parametrize(
    ("place", "stop"), [("disk", signal.SIGINT), ("disk", signal.SIGTERM), ("s3", signal.SIGINT)], indirect=["place"]
)
def test_ctrl_c_leaves_no_process_scratch_or_partial_output(place, held, workspaces, stop):
    count_words(place, OLD)
    job = held("a", place.url("out"), "--overwrite").wait()
    assert len(place.files("out")) > 4 and os.listdir(workspaces)
    job.process.send_signal(stop)
    code, errors = job.finish()
    assert code != 0 and "Traceback" not in errors
    assert all(map(has_ended, job.workers))
    assert_only(place, counts(OLD))
    assert os.listdir(workspaces) == []


def test_gc_spares_a_running_job_and_clears_a_killed_one(disk, held, workspaces):
    running, killed = held("a", disk.url("a")), held("b", disk.url("b"))
    running.wait()
    killed.wait().process.kill()
    killed.finish()
    wait_for(lambda: all(map(has_ended, killed.workers)))
    report = kubereduce("gc")
    assert Counter(line.split()[0] for line in report.stdout.splitlines()) == {"removed": 2, "kept": 1}
    assert disk.files("b") == {}
    running.open()
    assert running.finish()[0] == 0
    assert_only(disk, [("a", 1)], "a")
    assert os.listdir(workspaces) == []


@pytest.mark.parametrize("full", ["output", "scratch"])
def test_a_full_disk(disk, workspaces, full):
    if subprocess.run("unshare --map-root-user --mount true", shell=True, capture_output=True).returncode:
        pytest.skip("a small disk needs a private mount namespace, which this system does not allow")
    text = disk.put("in.txt", b"\n".join(os.urandom(40).hex().encode() for _ in range(20_000)))
    small = workspaces if full == "scratch" else Path(disk.url("small"))
    small.mkdir(exist_ok=True)
    script = 'mount -t tmpfs -o size=256k none "$0" && "$@"; echo "exit $?"; find "$0" -mindepth 1'
    job = [*COMMAND, "run", "wordcount", "--input", text, "--output", disk.url("small/out"), "--workers", "1"]
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, small, *job]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    assert done.stdout == "exit 1\n", done.stderr
    assert re.search(rf"error: .*cannot write {small}/.*: No space left on device", done.stderr), done.stderr
    assert "Traceback" not in done.stderr
    assert list(disk.files()) == ["in.txt"] and os.listdir(workspaces) == []


def test_a_failed_job_leaves_nothing_and_can_be_run_again(place, workspaces):
    def main(job):
        job.pairs([("staged", 1)]).write("first")
        job.pairs([(0, 0)]).map(lambda key, value: [(key, 1 / value)]).write("second")

    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        kr.run(main, output=place.url("out"), workers=0, max_attempts=1)
    assert place.files() == {} and os.listdir(workspaces) == []
    count_words(place, NEW)
    assert_only(place, counts(NEW))


def test_overwrite_deletes_neither_input_nor_a_users_files(place):
    count_words(place, OLD)
    before = place.files()

    def reads_it_later(job):
        job.pairs([(1, 1)]).write()
        job.read(job.output).count()

    for program, source, target in [
        ("wordcount", "out", "out"),
        ("wordcount", "out/part-*", "out"),
        ("wordcount", "", "out"),
        ("wordcount", "in", "in"),
        ("wordcount", "out", "in"),
        (reads_it_later, "in", "out"),
    ]:
        with pytest.raises(OutputError, match="holds"):
            kr.run(program, place.url(source), place.url(target), overwrite=True, workers=0)
        assert place.files() == before


def test_a_named_folder_feeds_the_next_job(place):
    def split(job):
        job.pairs([("a", 1)]).write("left")
        job.pairs([("b", 2)]).write("right/deep")

    kr.run(split, output=place.url("out"), workers=0)
    for folder, expected in [("out/right", [("b", 2)]), ("out", [("a", 1), ("b", 2)])]:
        read = kr.run(lambda job: job.read().write(), place.url(folder), format="pairs", workers=0)
        assert read.pairs == expected


@pytest.mark.parametrize("replacement", [b"same size", b"", None])
def test_an_input_that_changes_mid_job_fails_it_by_name(place, replacement):
    url = place.put("in/a.txt", b"some text")

    def main(job):
        lines = job.read()
        assert lines.count() == 1
        place.storage.delete([url]) if replacement is None else place.storage.put(url, replacement)
        lines.write()

    with pytest.raises(InputError, match=r"in/a\.txt was changed or removed"):
        kr.run(main, place.url("in"), place.url("out"), workers=0)
    assert place.files("out") == {}


def test_a_job_rides_out_throttling_errors_and_drops(s3, proxy):
    faults = [Reply(503, "SlowDown"), DROP, Reply(500, "InternalError"), LOSE_ANSWER, CUT_BODY]
    turns, tries, lock = itertools.cycle(faults), Counter(), threading.Lock()

    def spoil_every_other_try(request):
        with lock:
            tries[identity := (request.method, request.key, request.query)] += 1
            return next(turns) if tries[identity] % 2 else None

    count_words(s3, OLD)
    proxy.fault = spoil_every_other_try
    text = f"{NEW}\n" * 100
    through = {"storage": StorageConfig(proxy.endpoint), "scratch": s3.url("scratch"), "tuning": THROUGH_SCRATCH}
    result = count_words(s3, text, overwrite=True, workers=1, split_size=2000, **through)
    assert {attempt.outcome for stage in result.history.stages for attempt in stage.attempts} == {"won"}
    assert_only(s3, counts(text))
    assert s3.files("scratch") == {}


def test_s3_writes_grow_with_maps_plus_partitions(s3, proxy):
    through = {"storage": StorageConfig(proxy.endpoint), "scratch": s3.url("scratch"), "tuning": THROUGH_SCRATCH}
    line = " ".join(f"word{number}" for number in range(100)) + "\n"

    def writes(maps, partitions):
        proxy.requests.clear()
        folder = f"out-{maps}-{partitions}"
        result = count_words(s3, line * maps, folder, partitions=partitions, split_size=len(line), **through)
        assert [stage.tasks for stage in result.history.stages] == [maps, partitions]
        assert pairs(s3, folder) == counts(line * maps)
        return sum(request.is_write for request in proxy.requests)

    assert writes(8, 6) - writes(2, 2) == (8 - 2) + 4 * (6 - 2)  # A part is begun, noted, sent and completed.


def test_each_s3_error_is_one_sentence_from_the_command(s3, proxy):
    text = s3.put("in.txt", b"text")
    proxy.fault = lambda request: IGNORE_CONDITION
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}"
        for output, settings, sentence in [
            (s3.url("out"), {"AWS_SECRET_ACCESS_KEY": f"{SECRET_KEY}x"}, "the secret key is wrong"),
            ("s3://absent/out", {}, "the bucket does not exist"),
            (s3.url("out"), {"AWS_ENDPOINT_URL": closed}, f"{closed} cannot be reached"),
            (s3.url("out"), {"AWS_ENDPOINT_URL": proxy.endpoint}, "ignores conditional PUT"),
        ]:
            done = kubereduce("run", "wordcount", "--input", text, "--output", output, env=settings)
            [line] = [line for line in done.stderr.splitlines() if not line.startswith("[")]  # Progress aside.
            assert done.returncode == 1 and sentence in line
            assert ACCESS_KEY not in line and SECRET_KEY not in line
    assert list(s3.files()) == ["in.txt"]
