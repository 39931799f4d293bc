"""The commit, stopped, raced and woken at every one of its steps, on the local disk and on MinIO."""

import itertools
import json
import os
from contextlib import suppress

import pytest

from kubereduce.base.errors import OutputError, StorageError, Superseded, TransientStorageError, UsageError
from kubereduce.io.commit import Output, Part, new_run
from kubereduce.io.commit.leftovers import remove_dead_run
from kubereduce.io.commit.reading import Commits
from kubereduce.io.storage import Storage, StorageConfig, concurrently, s3_client
from tests.support.outputs import Fence, Interrupted, Killed, kill, no_fence
from tests.support.s3_proxy import LOSE_ANSWER, Reply, once

OLD, OURS, THEIRS = [b"old"], [b"ours 0", b"ours 1"], [b"OURS 0"]  # The last is as long as the part it could replace.

overwriting = pytest.mark.parametrize("overwrite", [False, True], ids=["fresh", "overwriting"])
# A sweep over all steps takes seconds on MinIO, so it runs there for the commit that has the most of them.
everywhere = pytest.mark.parametrize(
    ("place", "overwrite"), [("disk", False), ("disk", True), ("named", True), ("s3", True)], indirect=["place"]
)


class Trial:
    """A commit of OURS during which `event(trial)` happens, just before the given step."""

    def __init__(self, place, overwrite, step, event):
        self.place, self.overwrite, self.folder, self.run = place, overwrite, f"out{step}", new_run()
        self.before = OLD if overwrite else []
        if overwrite:
            place.commit(self.folder, *OLD)
        self.storage = Interrupted(place.storage, step, lambda: event(self))
        self.output = self.coordinator(self.run, self.storage)
        self.parts = place.stage(self.output, *OURS)
        self.fence = Fence()
        self.error = None

    def coordinator(self, run, storage=None):
        return self.place.output(self.folder, run, self.overwrite, storage)

    def commit(self):
        try:
            with self.storage.during():
                self.output.commit(self.parts, self.fence)
        except (Killed, KeyboardInterrupt, Superseded, OutputError) as error:
            self.error = error
        self.storage.armed = False

    def read(self):
        return self.place.read(self.folder)


def at_every_step(place, overwrite, event):
    for step in itertools.count():
        trial = Trial(place, overwrite, step, event)
        trial.commit()
        if not trial.storage.struck:
            assert step >= 7
            return
        yield trial


@everywhere
def test_a_replacement_finishes_a_commit_that_was_killed(place, overwrite):
    seen = set()
    for trial in at_every_step(place, overwrite, lambda trial: kill()):
        visible = trial.read()
        assert visible in (trial.before, OURS)
        everything = place.storage.list(place.url(trial.folder), skip=lambda name: name.startswith("_"))
        is_leftover = Commits(place.storage).is_leftover
        assert [place.storage.read(entry.url) for entry in everything if not is_leftover(entry.url)] == visible
        seen.add(visible == OURS)
        urls = trial.coordinator(trial.run).commit(trial.parts, no_fence)
        place.assert_tidy(trial.folder, OURS)
        assert [place.storage.read(url) for url in urls] == OURS
    assert seen == {False, True}


@pytest.mark.parametrize("names_parts", [False, True])
def test_gc_after_a_kill_leaves_just_the_old_output_or_the_new(disk, names_parts):
    disk.names_parts = names_parts
    for trial in at_every_step(disk, True, lambda trial: kill()):
        visible = trial.read()
        remove_dead_run(disk.storage, disk.url(trial.folder), trial.run)
        disk.assert_tidy(trial.folder, visible)


@pytest.mark.parametrize("names_parts", [False, True])
def test_another_job_needs_no_clean_up_after_a_kill(disk, names_parts):
    disk.names_parts = names_parts
    for trial in at_every_step(disk, False, lambda trial: kill()):
        disk.commit(trial.folder, *THEIRS, overwrite=trial.read() == OURS)
        visible = [data for path, data in disk.files(trial.folder).items() if not path.startswith("_")]
        assert visible == trial.read() == THEIRS


@everywhere
def test_a_stale_coordinator_wakes_after_its_replacement_has_committed(place, overwrite):
    def replace(trial):
        trial.fence.superseded = True
        successor = trial.coordinator(trial.run)
        urls = successor.commit(place.stage(successor, *THEIRS), no_fence)
        trial.committed = {url: place.storage.stat(url) for url in [*urls, place.url(f"{trial.folder}/_SUCCESS")]}
        trial.contents = trial.read()

    winners = set()
    for trial in at_every_step(place, overwrite, replace):
        trial.output.withdraw()  # Even with no fence to stop it.
        assert {url: place.storage.stat(url) for url in trial.committed} == trial.committed
        assert trial.contents in (OURS, THEIRS)
        assert isinstance(trial.error, Superseded) or trial.contents == OURS
        place.assert_tidy(trial.folder, trial.contents)
        winners.add(trial.contents == OURS)
    assert winners == {False, True}


def test_a_stale_coordinator_wakes_while_its_replacement_is_committing(disk):
    def wake(trial):
        with suppress(OutputError):  # It passed its last fence before it fell asleep.
            trial.stale.commit(trial.stale_parts, no_fence)

    for step in itertools.count():
        trial = Trial(disk, False, step, wake)
        trial.stale = trial.coordinator(trial.run)
        trial.stale_parts = disk.stage(trial.stale, *THEIRS)
        trial.commit()
        assert trial.error is None
        assert trial.read() in (OURS, THEIRS)
        disk.assert_tidy(trial.folder, trial.read())
        if not trial.storage.struck:
            break


def test_a_stale_coordinator_wakes_after_its_replacement_has_failed(disk):
    def fail(trial):
        trial.fence.superseded = True
        trial.coordinator(trial.run).withdraw()

    for trial in at_every_step(disk, True, fail):
        assert trial.read() in (OLD, OURS)
        remove_dead_run(disk.storage, disk.url(trial.folder), trial.run)
        disk.assert_tidy(trial.folder, trial.read())


def test_a_stale_coordinator_wakes_after_another_job_and_then_its_replacement_have_overwritten(disk):
    def overwrite_twice(trial):
        trial.fence.superseded = True
        disk.commit(trial.folder, b"in between", overwrite=True)
        successor = trial.coordinator(trial.run)
        successor.commit(disk.stage(successor, *THEIRS), no_fence)

    for trial in at_every_step(disk, True, overwrite_twice):
        disk.assert_tidy(trial.folder, THEIRS)


def test_a_stale_coordinator_cannot_withdraw_its_replacements_work(place):
    output, fence = place.output("out"), Fence()
    parts = place.stage(output, *OURS)
    fence.superseded = True
    with pytest.raises(Superseded):
        output.withdraw(fence)
    place.output("out", output.run).commit(parts, no_fence)
    place.assert_tidy("out", OURS)


def test_a_commit_whose_folder_was_emptied_at_the_last_moment_takes_itself_back(place):
    output = place.output("out")
    fences = iter([no_fence, lambda: place.storage.delete_tree(place.url("out"))])
    with pytest.raises(OutputError, match="were changed or removed while the job was running"):
        output.commit(place.stage(output, *OURS), lambda: next(fences)())
    assert place.files() == {}


@everywhere
def test_of_two_racing_jobs_one_wins_and_the_other_says_so(place, overwrite):
    def overtake(trial):
        try:
            trial.rival.commit(place.stage(trial.rival, *THEIRS), no_fence)
        except OutputError as error:
            trial.errors.append(error)

    winners = set()
    for step in itertools.count():
        trial = Trial(place, overwrite, step, overtake)
        trial.rival, trial.errors = trial.coordinator(new_run()), []
        trial.commit()
        if not trial.storage.struck:
            break
        [error] = trial.errors + ([trial.error] if trial.error else [])
        assert "another job committed to" in str(error)
        assert trial.output.withdraw() and trial.rival.withdraw()
        place.assert_tidy(trial.folder, THEIRS if trial.error else OURS)
        winners.add(trial.error is None)
    assert winners == {False, True}


@overwriting
def test_many_jobs_racing_in_threads(place, overwrite):
    if overwrite:
        place.commit("out", *OLD)
    outputs = [place.output("out", overwrite=overwrite) for _ in range(6)]
    staged = {output: place.stage(output, output.run.encode()) for output in outputs}

    def race(output):
        try:
            return output.commit(staged[output], no_fence) and output.run.encode()
        except OutputError as error:
            assert "another job" in str(error)
            output.withdraw()

    [winner] = filter(None, concurrently(race, outputs))
    place.assert_tidy("out", [winner])


def test_ctrl_c_at_every_step_leaves_no_trace(disk):
    def interrupt(trial):
        raise KeyboardInterrupt

    for trial in at_every_step(disk, True, interrupt):
        assert trial.output.withdraw()
        assert trial.read() in (OLD, OURS)
        disk.assert_tidy(trial.folder, trial.read())


def test_parts_are_named_in_order_and_losers_are_not_published(place):
    output = place.output("out")
    place.stage(output, b"a losing attempt")
    parts = place.stage(output, *OURS) + place.stage(output, b"x", folder="day/1")
    urls = output.commit(parts[::-1], no_fence)
    assert [url.partition(f"-{output.run}")[0] for url in urls] == [
        place.url(f"out/{path}") for path in ("day/1/part-00000", "part-00000", "part-00001")
    ]
    manifest = json.loads(place.files()["out/_SUCCESS"])
    assert manifest["kubereduce"] == 1
    assert [(place.url(f"out/{part['path']}"), part["size"]) for part in manifest["parts"]] == list(
        zip(urls, [1, 6, 6], strict=True)
    )
    place.assert_tidy("out", [b"x", *OURS])


def test_an_output_may_have_no_parts(place):
    assert place.commit("out") == []
    place.assert_tidy("out", [])


def test_existing_output_is_refused(place):
    place.commit("out", *OLD)
    with pytest.raises(OutputError, match=r"exists already.*--overwrite"):
        place.output("out")


@overwriting
@pytest.mark.parametrize("path", ["out", "out/notes.txt", "out/deep/a", "out/_SUCCESS", "out/part-00000-1234567.txt"])
def test_a_users_own_files_are_refused_and_kept(place, overwrite, path):
    place.put(path, b"mine")
    output = Output(place.storage, place.url("out"), new_run(), overwrite)
    with pytest.raises(OutputError, match=path):
        output.check([])
    output.withdraw()
    assert place.files() == {path: b"mine"}


def test_overwrite_deletes_only_what_was_listed(place):
    place.put("out/.gitkeep", b"")
    place.commit("out", *OLD)
    mine = dict.fromkeys(("notes.txt", "part-00000-1234567.txt"), b"mine") | {".gitkeep": b""}
    for path, data in mine.items():
        place.put(f"out/{path}", data)
    place.commit("out", *OURS, overwrite=True)
    files = place.files("out")
    assert mine.items() < files.items() and len(files) == len(mine) + 3
    assert place.read("out") == OURS


def test_overwrite_refuses_the_jobs_own_input(place):
    [part] = place.commit("out", *OLD)
    output = place.output("out", overwrite=True)
    output.check([place.url("out2/a"), place.url("ou")])
    for path in (part, place.url("out"), place.url("out/"), place.url("out/part-*")):
        with pytest.raises(OutputError, match="holds the input"):
            output.check([place.url("elsewhere"), path])


def test_the_input_is_known_by_any_of_its_names(disk, monkeypatch):
    [part] = disk.commit("out", *OLD)
    monkeypatch.chdir(disk.root)
    os.symlink("out", "folder-link")
    os.symlink(part, "file-link")
    for output in ("out", "folder-link"):
        for path in ("out", "./out/../out", "folder-link", f"folder-link/{os.path.basename(part)}", "file-link"):
            with pytest.raises(OutputError, match="holds the input"):
                Output(disk.storage, output, new_run(), overwrite=True).check([path])


PRECIOUS = "part-00000-1234567.txt"


@pytest.mark.parametrize("field", ["parts", "discards"])
@pytest.mark.parametrize("path", [f"../{PRECIOUS}", f"a/../../{PRECIOUS}", f"ROOT/{PRECIOUS}", "notes.txt", ""])
def test_a_tampered_success_deletes_nothing(disk, field, path):
    path = path.replace("ROOT", disk.root)
    manifest = {
        "kubereduce": 1,
        "run": "1",
        "parts": [],
        field: [{"path": path, "size": 1} if field == "parts" else path],
    }
    for name in (PRECIOUS, "out/notes.txt"):
        disk.put(name, b"x")
    disk.put("out/_SUCCESS", json.dumps(manifest).encode())
    before = disk.files()
    with pytest.raises(OutputError, match="_SUCCESS is damaged: it lists"):
        disk.commit("out", *OURS, overwrite=True)
    assert disk.files() == before


def test_a_tampered_success_cannot_reach_through_a_link(disk):
    disk.put(f"elsewhere/{PRECIOUS}", b"x")
    manifest = {"kubereduce": 1, "run": "1", "parts": [{"path": f"link/{PRECIOUS}", "size": 1}]}
    disk.put("out/_SUCCESS", json.dumps(manifest).encode())
    os.symlink("../elsewhere", disk.url("out/link"))
    disk.commit("out", *OURS, overwrite=True)
    assert disk.files("elsewhere") == {PRECIOUS: b"x"}


@pytest.mark.parametrize(
    ("data", "cause"), [(b'{"kubereduce": 2, "new": []}', "is in format 2"), (b'{"kubereduce": 1, "ru', "is damaged")]
)
def test_an_unreadable_success_is_not_overwritten(disk, data, cause):
    disk.put("out/_SUCCESS", data)
    with pytest.raises(OutputError, match=cause):
        disk.output("out", overwrite=True)


@pytest.mark.parametrize("folder", ["..", "a/../..", "/etc", "_SUCCESS", "a//b", ".hidden", "a\n"])
def test_a_named_folder_stays_inside_the_output(disk, folder):
    with pytest.raises(UsageError, match="cannot name a folder of the output"):
        disk.output("out").commit([Part(disk.put("staged", b"x"), folder, 0, "txt", 1)], no_fence)


def test_local_publishing_moves_no_data_and_removes_emptied_folders(disk):
    output = disk.output("out")
    [part] = disk.stage(output, b"x", folder="a/b")
    inode = os.stat(part.staged).st_ino
    assert [os.stat(url).st_ino for url in output.commit([part], no_fence)] == [inode]
    disk.commit("out", overwrite=True)
    assert os.listdir(disk.url("out")) == ["_SUCCESS"]


def test_a_failure_takes_away_only_the_folders_that_it_made(disk):
    os.mkdir(disk.url("mine"))
    for folder in ("mine", "mine/new/out"):
        output = disk.output(folder)
        disk.stage(output, *OURS)
        assert output.withdraw()
        assert os.listdir(disk.url("mine")) == []


def through(proxy, place, **options):
    return place.output("out", storage=Storage(StorageConfig(proxy.endpoint)), **options)


@overwriting
def test_a_lost_answer_to_the_commit_itself(s3, proxy, overwrite):
    if overwrite:
        s3.commit("out", *OLD)
    output = through(proxy, s3, overwrite=overwrite)
    proxy.fault = once(LOSE_ANSWER, lambda request: request.is_write and request.key == "out/_SUCCESS")
    output.commit(s3.stage(output, *OURS), no_fence)
    s3.assert_tidy("out", OURS)


def test_parts_are_kept_while_their_success_may_still_land(s3, proxy, monkeypatch):
    monkeypatch.setattr(s3_client, "OUTAGE_SECONDS", 0)
    output = through(proxy, s3)
    proxy.fault = lambda request: Reply(504) if request.is_write and request.key == "out/_SUCCESS" else None
    with pytest.raises(TransientStorageError):
        output.commit(s3.stage(output, *OURS), no_fence)
    assert not output.withdraw()
    assert [data for path, data in s3.files("out").items() if path.startswith("part-")] == OURS
    assert s3.read("out") == []


def test_a_refused_commit_withdraws_its_parts(s3, proxy):
    output = through(proxy, s3)
    proxy.fault = lambda request: (
        Reply(403, "AccessDenied") if request.key == "out/_SUCCESS" and request.is_write else None
    )
    with pytest.raises(StorageError, match="access is denied"):
        output.commit(s3.stage(output, *OURS), no_fence)
    assert output.withdraw()
    assert s3.files() == {}


def test_a_failure_to_tidy_up_does_not_fail_a_committed_job(s3, proxy, caplog):
    output = through(proxy, s3)
    proxy.fault = lambda request: Reply(403, "AccessDenied") if request.query == "delete" else None
    output.commit(s3.stage(output, *OURS), no_fence)
    assert s3.read("out") == OURS
    assert "the output is committed, but" in caplog.text


def test_a_commit_takes_one_request_a_part_and_a_few_more(s3, proxy):
    output = through(proxy, s3)
    parts = s3.stage(output, *[b"x"] * 10)
    proxy.requests.clear()
    output.commit(parts, no_fence)
    assert len(proxy.requests) <= 10 + 7
