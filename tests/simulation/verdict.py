"""What must hold when a schedule has ended, whatever went wrong on the way."""

import functools
import json
import re
from collections import Counter
from types import SimpleNamespace

import msgspec

from kubereduce.base import context
from kubereduce.engine.shuffle.partition import partitions_of
from kubereduce.io.cleanup.garbage import GarbageVerdict, collect_garbage
from kubereduce.io.commit.manifest import read_manifest
from kubereduce.io.storage import Storage
from kubereduce.io.storage.scratch import HEADER_BYTES
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Rows
from tests.simulation import programs, rival
from tests.simulation.world import OUTPUT, PARTITIONS, World
from tests.support import reference

# After these, something may write to the store once the job is over, or a step of tidying up may be given up.
_UNTIDY = ("freezes", "cut off", "request", "answer is lost", "late", "evicted", "suspended", "reset")


def run_and_judge(seed, program=None, planned=None, kept=None):
    """Returns the world as it ended. A failure's notes tell its whole story."""
    world = World(seed, program, planned, kept)
    try:
        with world.installed():
            world.play()
            _judge(world)
    except Exception as error:
        error.add_note(f"{world.story()}\nseed {seed}: {world.program.__name__}, with {world.faults.struck}")
        raise
    return world


def _judge(world):
    status, writes = world.cluster.status, Counter(url for url, _ in world.store.writes)
    error = status.get("error", {})
    if world.limit:
        assert error or world.program not in programs.DOOMED, "the job should have failed"
    elif world.program in programs.DOOMED:
        assert error.get("task", "").startswith(programs.POISONED_TASK), f"the wrong task is blamed: {error}"
        assert error["attempt"] == world.settings.max_attempts, f"a task has had the wrong number of attempts: {error}"
    else:
        assert not error or "not today" in error["message"], f"the job failed: {error}"
    assert writes[f"{OUTPUT}/_SUCCESS"] == (status["phase"] == "Succeeded"), "only a success commits, and only once"
    final = json.loads(world.store.objects.get(f"{world.folder}/final.json", "null"))
    if final or not (world.limit and error):  # The operator does not wait for ever to have its own verdict recorded.
        assert writes[f"{world.folder}/final.json"] == 1, "the job must have one outcome"
        assert final["phase"] == status["phase"], "the resource and the store disagree on the outcome"
    _require_no_work_repeated(world)
    for pod in world.cluster.pods.values():
        served = getattr(pod, "served", [])
        assert served == sorted(served), f"{pod.name} went back to a deposed coordinator: {served}"
    if not any("expire" in kind for kind in world.faults.struck) and not world.limit:
        assert not any(b"Uploading\xa7allowed\xc2" in data for _, data in world.store.writes), "no upload was lost"
    _require_no_leftovers(world)
    if world.rival:
        _require_the_other_nights(world)
    if status["phase"] == "Succeeded":
        _require_the_answer(world, final)


def _require_the_answer(world, final):
    output = {}
    for path in read_manifest(Storage(), OUTPUT).paths_of(world.run):
        rows = map(json.loads, world.store.objects[f"{OUTPUT}/{path}"].splitlines())
        output.setdefault(path.rpartition("/")[0], []).extend([row["key"], row["value"]] for row in rows)
    result, status = final["result"], world.cluster.status
    if world.program is programs.stamps:
        assert output == {"": result}, "the output and the result come from different attempts"
        assert [[path, line] for path, (line, _) in result] == _as_json(_Job().read().collect()), "wrong output"
        return
    if world.program is programs.tolerant:
        lines = _as_json(_Job().read().collect())
        assert output["failed"] == [pair for pair in lines if "turns" in pair[1]], f"wrong records set aside: {output}"
        assert result == 3, f"wrong result: {result}"
        assert final["counters"] == {"lines": 3, "kubereduce.failed_records": 3}, f"wrong counters: {final}"
        return
    expected = _sequential(world.program, **(result if world.program in programs.BY_CHANCE else {}))
    assert output == expected["output"], f"wrong output: {output}, not {expected['output']}"
    assert result == expected["result"], f"wrong result: {result}, not {expected['result']}"
    assert final["counters"] == status.get("counters", {}) == expected["counters"], f"wrong counters: {final}"
    assert status.get("result") == result or "result" in status["omitted"], "the resource has the wrong result"


def _require_the_other_nights(world):
    days, manifest = {}, read_manifest(Storage(), OUTPUT)
    for path in manifest.paths() if manifest else ():
        if day := re.match(rf"{rival.FOLDER}/day=(\d)/", path):
            days.setdefault(int(day[1]), []).append(world.store.objects.get(f"{OUTPUT}/{path}"))
    assert days == world.rival.days, f"another job's rows are wrong: {days}, not {world.rival.days}"


def _require_no_work_repeated(world):
    """A task has one winner in the journal, and a program that replays faithfully never starts over."""
    entries = []
    for url, data in world.store.writes:
        if url.endswith("/final.json"):
            break
        if "/journal/" in url:
            entries += msgspec.msgpack.decode(data[HEADER_BYTES:])["entries"]
    if any(entry["type"] == "Restarted" for entry in entries):
        lost_an_upload = {"type": "Uploading", "allowed": False} in entries  # What it was made from may be freed.
        assert world.program is programs.lottery or lost_an_upload or world.may_lose_results, "the job started over"
        return
    winners = Counter((entry["stage"], entry["task"]) for entry in entries if entry["type"] == "Won")
    assert set(winners.values()) <= {1}, f"a task has two winners: {winners}"


def _require_no_leftovers(world):
    storage = Storage()
    if world.limit or any(word in kind for kind in world.faults.struck for word in _UNTIDY):
        list(collect_garbage(storage, ["s3://data"], lambda job: GarbageVerdict("finished", "")))
    assert not world.store.uploads, f"unfinished uploads are left: {list(world.store.uploads)}"
    kept = {url for url in world.store.objects if not (url.startswith(world.folder) and url.endswith(".json"))}
    kept -= world.kept.keys()
    kept -= {url for url in kept if url.startswith(f"{world.folder}/_probe-")}  # It goes with the job's folder.
    if world.cluster.status["phase"] == "Failed":
        if world.rival and world.rival.days:
            theirs = [path for path in read_manifest(storage, OUTPUT).paths() if path.startswith(rival.FOLDER)]
            kept -= {f"{OUTPUT}/{path}" for path in ["_SUCCESS", *theirs]}
        assert {url: world.store.objects[url] for url in kept} == world.before, f"a failed job left {sorted(kept)}"
    else:
        committed = {f"{OUTPUT}/{path}" for path in ["_SUCCESS", *read_manifest(storage, OUTPUT).paths()]}
        assert kept == {*programs.INPUT, *committed}, f"left over or missing: {kept ^ {*programs.INPUT, *committed}}"


@functools.lru_cache(maxsize=32)
def _sequential(program, **parameters):
    job = _Job()
    with context.entered(context.Context(counts := Counter())):
        result = program(job, **parameters)
    return _as_json({"output": job.written, "result": result, "counters": counts})


def _as_json(value):
    return json.loads(json.dumps(value))


@functools.cache
def _partition_of(key, partitions):
    return int(partitions_of(Frame.of(Rows([key], [None])), partitions)[0])


class _Job(reference.Job):
    def __init__(self):
        super().__init__(PARTITIONS, _partition_of)
        self.written = {}

    def pairs(self, pairs):
        dataset = super().pairs(pairs)
        dataset.write = lambda name="": self.written.update({name: dataset.collect()})
        return dataset

    def read(self):
        return self.pairs((url, line) for url, text in programs.INPUT.items() for line in text.splitlines())

    def broadcast(self, value):
        return SimpleNamespace(value=value)
