"""Appending and replacing partitions: stopped, raced and replayed at every step, on the local disk and on MinIO."""

import itertools
import os
from contextlib import suppress

import pytest

from kubereduce.base.errors import OutputError, Superseded
from kubereduce.io.commit import new_run, open_output
from kubereduce.io.commit.leftovers import remove_dead_run
from kubereduce.io.commit.table import Table
from kubereduce.io.storage import Storage, StorageConfig, concurrently, is_remote
from tests.support.outputs import Fence, Interrupted, Killed, kill, no_fence
from tests.support.s3_proxy import LOSE_ANSWER, once

APPEND, REPLACE = "append", "replace_partitions"
TABLE = Table("txt", {"n": "int64"}, {"day": "int64"})
BEFORE = [b"1 old", b"2 old"]
AFTER = {APPEND: [b"1 old", b"2 old", b"2 ours", b"3 ours"], REPLACE: [b"1 old", b"2 ours", b"3 ours"]}

both_modes = pytest.mark.parametrize("mode", [APPEND, REPLACE])
# A sweep takes seconds on MinIO, so it runs there for the mode that has the most steps, and takes every fourth.
everywhere = pytest.mark.parametrize(
    ("place", "mode"), [("disk", APPEND), ("disk", REPLACE), ("s3", REPLACE)], indirect=["place"]
)


class Night:
    """A job that has begun and has staged its parts. A part's first byte is its day."""

    def __init__(self, place, folder, mode, *contents, storage=None, table=TABLE):
        self.place, self.folder, self.mode, self.run, self.tables = place, folder, mode, new_run(), {"": table}
        self.output = self.coordinator(storage)
        self.parts = [part for data in contents for part in place.stage(self.output, data, folder=f"day={data[0]:c}")]

    def coordinator(self, storage=None):
        output = open_output(storage or self.place.storage, self.place.url(self.folder), self.run, self.mode)
        output.check(())
        return output

    def commit(self, fence=no_fence):
        return self.output.commit(self.parts, fence, self.tables)

    def replay(self):
        return self.coordinator().commit(self.parts, no_fence, self.tables)


def at_every_step(place, mode, event, before=BEFORE):
    """Our night, with `event(night)` just before each step of its commit in turn."""
    for step in itertools.count(step=4 if is_remote(place.root) else 1):
        if before:
            Night(place, f"t{step}", APPEND, *before).commit()
        storage = Interrupted(place.storage, step, lambda: event(night))  # noqa: B023
        night = Night(place, f"t{step}", mode, b"2 ours", b"3 ours", storage=storage)
        night.fence, night.error = Fence(), None
        try:
            with storage.during():
                night.commit(night.fence)
        except (Killed, KeyboardInterrupt, Superseded, OutputError) as error:
            night.error = error
        storage.armed = False
        if not storage.struck:
            assert step >= 10
            return
        yield night


@everywhere
def test_a_killed_commit_is_all_or_nothing_and_its_replay_adds_once(place, mode):
    seen = set()
    for night in at_every_step(place, mode, lambda night: kill()):
        visible = place.read(night.folder)
        assert visible in (BEFORE, AFTER[mode])
        seen.add(visible == BEFORE)
        Night(place, night.folder, APPEND, b"4 later").commit()
        assert [place.storage.read(url) for url in night.replay()] == [b"2 ours", b"3 ours"]
        place.assert_tidy(night.folder, [*AFTER[mode], b"4 later"])
    assert seen == {False, True}


@both_modes
@pytest.mark.parametrize("later", [REPLACE, "overwrite"])
def test_a_replay_adds_nothing_after_its_partitions_were_replaced(place, mode, later):
    night = Night(place, "t", mode, b"2 ours")
    night.commit()
    Night(place, "t", later, b"2 theirs").commit()
    Night(place, "t", APPEND, b"4 later").commit()
    night.parts = place.stage(night.output, b"2 ours again", folder="day=2")
    assert night.replay() == []
    place.assert_tidy("t", [b"2 theirs", b"4 later"])


@pytest.mark.parametrize("mode", ["create", "overwrite"])
def test_the_replay_of_a_whole_write_keeps_what_was_added_since(place, mode):
    first = Night(place, "t", mode, b"1 first")
    urls = first.commit()
    Night(place, "t", APPEND, b"2 later").commit()
    assert first.replay() == urls
    place.assert_tidy("t", [b"1 first", b"2 later"])


@both_modes
@pytest.mark.parametrize("gc_first", [False, True])
def test_gc_of_a_killed_job_spares_other_nights_and_a_job_that_is_committing(disk, mode, gc_first):
    for night in at_every_step(disk, mode, lambda night: kill()):
        visible = disk.read(night.folder)

        def collect(night=night):
            remove_dead_run(disk.storage, disk.url(night.folder), night.run)

        Night(disk, night.folder, APPEND, b"4 later").commit(collect if gc_first else no_fence)
        Night(disk, night.folder, APPEND, b"5 later").commit(collect)
        disk.assert_tidy(night.folder, [*visible, b"4 later", b"5 later"])


@pytest.mark.parametrize(
    ("place", "mode", "before"),
    [("disk", APPEND, []), ("disk", APPEND, BEFORE), ("disk", REPLACE, BEFORE), ("s3", APPEND, [])],
    indirect=["place"],
)
def test_two_jobs_that_add_different_days_both_land(place, mode, before):
    expected = AFTER[mode] if before else [b"2 ours", b"3 ours"]
    for night in at_every_step(place, mode, lambda night: Night(place, night.folder, mode, b"4 b").commit(), before):
        assert night.error is None
        place.assert_tidy(night.folder, [*expected, b"4 b"])


def test_many_jobs_adding_in_threads(place):
    nights = [Night(place, "t", (APPEND, REPLACE)[day % 2], b"%d" % day) for day in range(8)]
    concurrently(Night.commit, nights)
    place.assert_tidy("t", [b"%d" % day for day in range(8)])


def test_an_append_lands_before_an_overwrite_or_whole_after_it(disk):
    outcomes = set()
    for night in at_every_step(disk, APPEND, lambda night: Night(disk, night.folder, "overwrite", b"1 new").commit()):
        assert night.error is None
        visible = disk.read(night.folder)
        assert visible in ([b"1 new"], [b"1 new", b"2 ours", b"3 ours"])
        disk.assert_tidy(night.folder, visible)
        outcomes.add(len(visible))
    assert outcomes == {1, 3}


@pytest.mark.parametrize("mode", [REPLACE, "overwrite"])
def test_a_job_does_not_replace_what_another_added_while_it_ran(place, mode):
    Night(place, "t", APPEND, *BEFORE).commit()
    slow = Night(place, "t", mode, b"2 slow")
    Night(place, "t", APPEND, b"2 quick").commit()
    with pytest.raises(OutputError, match="another job"):
        slow.commit()
    assert slow.output.withdraw()
    place.assert_tidy("t", [*BEFORE, b"2 quick"])


@both_modes
def test_a_stale_coordinator_wakes_after_its_replacement_and_another_job(disk, mode):
    def replace(night):  # The fence is left open, as if the stale one had just passed it.
        night.replay()
        Night(disk, night.folder, REPLACE, b"3 theirs").commit()

    for night in at_every_step(disk, mode, replace):
        night.output.withdraw()
        disk.assert_tidy(night.folder, [*AFTER[mode][:-1], b"3 theirs"])


@both_modes
def test_ctrl_c_at_every_step_leaves_no_trace(disk, mode):
    def interrupt(night):
        raise KeyboardInterrupt

    for night in at_every_step(disk, mode, interrupt):
        assert night.output.withdraw()
        visible = disk.read(night.folder)
        assert visible in (BEFORE, AFTER[mode])
        disk.assert_tidy(night.folder, visible)


@both_modes
def test_a_job_that_gc_took_for_dead_cannot_damage_the_table(disk, mode):
    for night in at_every_step(disk, mode, lambda night: remove_dead_run(disk.storage, night.output.url, night.run)):
        night.output.withdraw()
        disk.assert_tidy(night.folder, BEFORE if night.error else AFTER[mode])


def test_a_killed_drop_is_all_or_nothing_and_gc_finishes_it(disk):
    seen = set()
    for step in itertools.count():
        Night(disk, folder := f"t{step}", APPEND, *BEFORE).commit()
        storage = Interrupted(disk.storage, step, kill)
        night = Night(disk, folder, APPEND, b"3 marks the run", storage=storage)
        with suppress(Killed), storage.during():
            night.output.drop(["day=1"])
        if not storage.struck:
            break
        seen.add(tuple(visible := disk.read(folder)))
        remove_dead_run(disk.storage, disk.url(folder), night.run)
        disk.assert_tidy(folder, visible)
    assert seen == {(b"1 old", b"2 old"), (b"2 old",)}


def test_a_drop_keeps_what_jobs_commit_meanwhile(place):
    Night(place, "t", APPEND, *BEFORE).commit()
    first, second, late = Night(place, "t", APPEND), Night(place, "t", APPEND), Night(place, "t", APPEND, b"3 late")
    Night(place, "t", APPEND, b"2 new").commit()
    first.output.drop(["day=1"])
    with pytest.raises(OutputError, match=r"another job wrote to .*day=2"):
        second.output.drop(["day=2"])
    second.output.withdraw()
    late.commit()
    place.assert_tidy("t", [b"2 old", b"2 new", b"3 late"])


def test_a_conflict_with_a_table_made_meanwhile_names_the_column(place):
    slow = Night(place, "t", APPEND, b"2 slow", table=Table("txt", {"n": "string"}, TABLE.partition_by))
    Night(place, "t", APPEND, b"1 quick").commit()
    with pytest.raises(OutputError, match="its column 'n' is int64, not string"):
        slow.commit()
    assert slow.output.withdraw()
    place.assert_tidy("t", [b"1 quick"])


def test_a_lost_answer_with_another_commit_behind_it_adds_once(s3, proxy):
    night = Night(s3, "t", APPEND, b"1 ours", storage=Storage(StorageConfig(proxy.endpoint)))
    lose, writes = once(LOSE_ANSWER, lambda request: True), itertools.count()

    def fault(request):
        if request.is_write and request.key == "t/_SUCCESS":
            if next(writes) == 1:
                Night(s3, "t", APPEND, b"2 theirs").commit()
            return lose(request)
        return None

    proxy.fault = fault
    night.commit()
    s3.assert_tidy("t", [b"1 ours", b"2 theirs"])


@both_modes
def test_adding_to_a_disk_looks_into_no_other_partition(disk, mode, monkeypatch):
    Night(disk, "t", APPEND, *BEFORE).commit()
    touched = []
    for name in ("scandir", "stat", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, real=real, **more: touched.append(str(path)) or real(path, **more))
    Night(disk, "t", mode, b"2 ours").commit()
    assert [path for path in touched if "day=2" in path]
    assert not [path for path in touched if "day=1" in path]


@pytest.mark.parametrize("mode", ["create", "overwrite", APPEND])
def test_a_commit_to_a_disk_is_flushed_before_it_stands(disk, mode, monkeypatch):
    if mode != "create":
        Night(disk, "new/t", APPEND, b"1 old").commit()
    night, success, fsync = Night(disk, "new/t", mode, b"2 ours"), disk.url("new/t/_SUCCESS"), os.fsync
    flushed = {False: set(), True: set()}

    def note(descriptor):
        stands = night.run.encode() in (disk.storage.read_if_present(success) or b"")
        flushed[stands].add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    [part] = night.commit()
    made = [disk.url("new"), disk.root] if mode == "create" else []
    needed = [part, os.path.dirname(part), disk.url("new/t"), success, *made]
    assert {os.stat(path).st_ino for path in needed} <= flushed[False]
    assert os.stat(disk.url("new/t")).st_ino in flushed[True]
