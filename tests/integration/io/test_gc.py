"""gc removes what dead runs leave, and nothing else. tests/e2e/test_gc.py does the same with a real cluster."""

import multiprocessing
import os
import shutil
import signal
from contextlib import contextmanager

import pytest

from kubereduce.base.errors import KubereduceError
from kubereduce.cli.gc import JobJudge
from kubereduce.io.cleanup.garbage import GarbageVerdict, collect_garbage, collect_job
from kubereduce.io.commit import Output, claim_job_folder, job_folder, local_workspace, new_run, owner
from kubereduce.io.commit.owner import ClusterJob, cluster_identity
from tests.support.cli import kubereduce
from tests.support.outputs import no_fence

UID = "0123abcd-4567-4890-8123-456789abcdef"
RUN = "0123abcd4567"


def collect(place, *paths, state="live", **options):
    findings = collect_garbage(place.storage, map(place.url, paths), lambda job: GarbageVerdict(state, ""), **options)
    return sorted(finding.outcome for finding in findings)


@contextmanager
def running(place, overwrite=False):
    """A local run in a process of its own, which has published its parts but not `_SUCCESS`. It is killed on exit."""
    run = new_run()
    fork = multiprocessing.get_context("fork")
    published = fork.Event()

    def job():
        output = Output(place.storage, place.url("out"), run, overwrite)
        with local_workspace(place.storage, run, output, scratch=place.url("scratch")) as workspace:
            place.storage.put(f"{workspace}/spill/0", b"x")
            place.put(f"scratch/{run}/data/0", b"x")
            fences = iter([no_fence, lambda: published.set() or signal.pause()])
            output.commit(place.stage(output, b"new", folder="sub"), lambda: next(fences)())

    process = fork.Process(target=job)
    process.start()
    try:
        assert published.wait(120)
        yield run
    finally:
        process.kill()
        process.join()


def test_a_local_run_is_spared_until_it_dies(place, workspaces):
    place.commit("out", b"old")
    with running(place, overwrite=True):
        before = place.files()
        assert collect(place, "") == ["live"] * 2
    assert collect(place, "", dry_run=True) == ["removed"] * 2
    assert place.files() == before
    assert collect(place) == ["removed"] * 3  # The workspace leads to the other two.
    place.assert_tidy("out", [b"old"])
    assert place.files("scratch") == {} and os.listdir(workspaces) == []
    assert collect(place, "") == []


@pytest.mark.parametrize("path", ["scratch", "out", "out/_staging-{}", "ou", "elsewhere"])
def test_nothing_outside_a_path_is_touched(place, workspaces, path):
    with running(place) as run:
        path = path.format(run)
    place.put(f"{path}/_other/file", b"x")

    def outside():
        kept = {name: data for name, data in place.files().items() if not name.startswith(f"{path}/")}
        return kept, sorted(workspaces.rglob("*"))

    before = outside()
    outcomes = collect(place, path)
    assert outside() == before
    expected = {"scratch": ["outside", "removed"], "out": ["removed"], f"out/_staging-{run}": ["outside"]}
    assert outcomes == expected.get(path, [])
    collect(place)
    assert [name for name in place.files() if "_other" not in name] == [] and os.listdir(workspaces) == []


def test_a_link_does_not_lead_out_of_a_path(disk, tmp_path):
    (tmp_path / "beyond").mkdir()
    os.symlink(tmp_path / "beyond", disk.url("out"))
    with running(disk):
        pass
    before = sorted((tmp_path / "beyond").rglob("*"))
    assert collect(disk, "") == ["outside", "removed"]
    assert sorted((tmp_path / "beyond").rglob("*")) == before != []


def test_the_temporary_folder_as_a_path_keeps_the_proof_that_its_runs_have_died(s3, workspaces):
    with running(s3):
        pass
    before = s3.files()
    assert "add it as a PATH" in kubereduce("gc", workspaces).stdout and s3.files() == before
    assert collect(s3, "") == ["removed"] * 2 and s3.files() == {}


def test_a_rerun_clears_a_dead_run_but_not_a_live_one(place):
    with running(place) as dead:
        pass
    with running(place) as live:
        output = place.output("out")
        with local_workspace(place.storage, output.run, output):
            files = " ".join(place.files("out"))
    assert dead not in files and f"part-00000-{live}" in files


def test_a_run_on_another_machine_goes_only_by_name(disk, monkeypatch):
    with running(disk) as run:
        assert collect(disk, "", assume_dead=[run]) == ["live"] * 2
    monkeypatch.setattr(owner, "this_host", lambda: "another machine")
    assert collect(disk, "", assume_dead=["another"]) == ["unknown"] * 2
    assert collect(disk, "", assume_dead=[run]) == ["removed"] * 2
    assert disk.files() == {}


def test_a_vanished_workspace_proves_nothing_about_s3(s3, workspaces):
    with running(s3):
        shutil.rmtree(next(workspaces.iterdir()))  # As when the run has a TMPDIR that gc cannot see.
        assert collect(s3, "") == ["unknown"] * 2


def test_the_proof_of_death_outlasts_a_failed_collection(disk):
    with running(disk):
        pass
    disk.put("out/_SUCCESS", b'{"kubereduce": 99}')
    assert "failed" in collect(disk)
    disk.storage.delete([disk.url("out/_SUCCESS")])
    assert collect(disk) == ["removed"] * 2
    assert disk.files() == {}


def test_a_failed_run_leaves_nothing_to_collect(place, workspaces):
    output = place.output("out")
    with (
        pytest.raises(ZeroDivisionError),
        local_workspace(place.storage, output.run, output, place.url("tmp")) as folder,
    ):
        assert os.stat(folder).st_mode & 0o077 == 0
        place.stage(output, b"x")
        place.put(f"tmp/{output.run}/data/0", b"x")
        raise ZeroDivisionError
    assert place.files() == {} and os.listdir(workspaces) == []


def test_lookalikes_are_left_alone(disk):
    with running(disk) as run:
        pass
    for name in (owner.OWNER, owner.LOCK):
        disk.put(f"backup/{name}", disk.files()[f"out/_staging-{run}/{name}"])
    disk.put("mine/owner.json", b'{"name": "me"}')
    disk.put("mine/_staging-area/notes.txt", b"x")
    assert collect(disk, "backup", "mine") == ["unknown"]
    assert collect(disk, "") == ["removed"] * 2 + ["unknown"]
    assert len(disk.files()) == 4


def test_a_straggler_that_wrote_after_the_commit(place):
    output = place.output("out")
    output.commit(place.stage(output, b"x"), no_fence)
    place.stage(output, b"late")
    assert collect(place, "out") == ["removed"]
    place.assert_tidy("out", [b"x"])


def cluster_job(s3, output_folder="out"):
    folder = job_folder(s3.url("_kubereduce"), UID)
    claim_job_folder(s3.storage, folder, "team", "count", UID, s3.url(output_folder))
    for name in ("data/0", "journal/0", "history.json", "logs/pod.log"):
        s3.storage.put(f"{folder}/{name}", b"x")
    output = s3.output(output_folder, RUN)
    return output, s3.stage(output, b"x")


def test_a_cluster_job_through_its_life(s3):
    cluster_job(s3)
    before = s3.files()
    for state in ("live", "unknown"):
        assert collect(s3, "", state=state) == [state] * 2
    assert s3.files() == before
    assert collect(s3, "_kubereduce", "out", state="finished") == ["removed"] * 2
    assert list(s3.files()) == [f"_kubereduce/{UID}/{name}" for name in ("history.json", "logs/pod.log", "owner.json")]
    assert collect(s3, "", state="finished") == []
    assert collect(s3, "", state="dead") == ["removed"]
    assert s3.files() == {}


@pytest.mark.parametrize(("folder", "kept"), [("out", [b"x"]), ("_kubereduce/_printed/1/_stdout", [])])
def test_a_deleted_jobs_output_stays_unless_it_was_only_for_printing(s3, folder, kept):
    output, parts = cluster_job(s3, folder)
    output.commit(parts, no_fence)
    collect(s3, "", state="dead")
    assert s3.read(folder) == kept
    assert len(s3.files()) == 2 * len(kept)


def test_a_deleted_jobs_own_clean_up_spares_its_successor_and_another_clusters_job(s3):
    def clean_up(cluster):
        folder = job_folder(s3.url("_kubereduce"), UID)
        findings = collect_job(s3.storage, ClusterJob(cluster, "team", "count", UID), folder, s3.url("out"))
        return [finding.outcome for finding in findings]

    s3.stage(s3.output("out"), b"a successor's")
    successor = s3.files()
    cluster_job(s3)
    assert clean_up("another") == ["live"] * 2
    assert clean_up(None) == ["removed"] * 2
    assert (s3.files(), clean_up(None)) == (successor, [])


def test_a_jobs_scratch_path_does_not_reach_its_output(s3):
    output, parts = cluster_job(s3, "printed/_stdout")
    output.commit(parts, no_fence)
    s3.stage(output, b"late")
    before = s3.files("printed")
    assert collect(s3, "_kubereduce", state="dead") == ["outside", "removed"]
    assert s3.files("printed") == before


class FakeCluster:
    namespace = "default"

    def __init__(self, phase=None, uid=UID, ca="ours", pods=()):
        self._job = phase and {"metadata": {"uid": uid}, "status": {"phase": phase}}
        self._ca, self._pods = ca, pods

    def get(self, kind, name, namespace):
        if self._ca is None:
            raise KubereduceError("no answer")
        if kind.name == "MapReduceJob":
            return self._job
        return {"data": {"ca.crt": f"{self._ca}\n"}} if namespace == "default" else None

    def pods(self, job_uid, namespace):
        return [{"status": {"phase": phase}} for phase in self._pods]


@pytest.mark.parametrize(
    ("cluster", "state"),
    [
        (FakeCluster("Mapping"), "live"),
        (FakeCluster("Suspended"), "live"),
        (FakeCluster("Failed", pods=["Running"]), "live"),
        (FakeCluster(pods=["Running"]), "live"),
        (FakeCluster("Succeeded", pods=["Succeeded"]), "finished"),
        (FakeCluster(), "dead"),
        (FakeCluster("Mapping", uid="a later job of that name"), "dead"),
        (FakeCluster(ca="another cluster's"), "unknown"),
        (FakeCluster(ca=None), "unknown"),
    ],
)
def test_what_the_cluster_proves(cluster, state):
    judge = JobJudge(args=None)
    judge._cluster = cluster
    assert judge(ClusterJob(cluster_identity(b"ours"), "team", "count", UID)).state == state


def test_the_command(s3, workspaces):
    cluster_job(s3, "theirs")
    with running(s3):
        pass
    done = kubereduce("gc", s3.root)
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["kept", "removed", "removed", "kept"]
    assert "cannot ask about the job team/count" in done.stdout and f"--assume-dead {RUN}" in done.stdout
    assert kubereduce("gc", s3.root, "--assume-dead", RUN).returncode == 0
    assert s3.files() == {} and len(os.listdir(workspaces)) == 1
    assert kubereduce("gc").stdout.startswith("removed") and os.listdir(workspaces) == []
