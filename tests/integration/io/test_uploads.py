"""Parts that wait for the commit as unfinished uploads, on MinIO."""

import io
import json
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

import kubereduce as kr
from kubereduce.base.errors import JobFailed, OutputError, Superseded, UploadLost
from kubereduce.base.sizes import GIB, MIB
from kubereduce.engine.settings import Tuning
from kubereduce.io.cleanup.garbage import collect_garbage
from kubereduce.io.commit import Part, new_run
from kubereduce.io.commit.uploads import Uploader
from kubereduce.io.storage import Storage, StorageConfig, join, s3_streams
from tests.integration.io.test_stale_coordinator import coordinator
from tests.support.outputs import Fence, Interrupted, Killed, kill, no_fence
from tests.support.s3_proxy import LOSE_ANSWER, once, tally

OLD, OURS, THEIRS = [b"old"], [b"ours 0", b"ours 1"], [b"theirs"]
NOTHING_IS_TINY = Tuning(inline_bytes=0)


class Uploads:
    """MinIO lists unfinished uploads only by their exact keys, so these are taken from the proxy."""

    def __init__(self, bucket, proxy):
        self._bucket, self._proxy = bucket, proxy
        self.config = StorageConfig(proxy.endpoint)
        self.storage = Storage(self.config)

    def begin(self, output, *contents):
        parts = []
        for index, data in enumerate(contents):
            uploader, staged = Uploader(self.storage, output.staging, "", index, 0), join(output.staging, new_run())
            with uploader.create(staged, "", "txt") as target:
                target.write(data)
            parts.append(Part(staged, "", index, "txt", len(data), upload=uploader.uploads[staged]))
        return parts

    def unfinished(self):
        keys = {request.key for request in self._proxy.requests if request.kind == "CreateMultipartUpload"}
        pages = (self._bucket.client.list_multipart_uploads(Bucket=self._bucket.name, Prefix=key) for key in keys)
        return [upload for page in pages for upload in page.get("Uploads", ())]

    def expire(self):
        for upload in self.unfinished():
            self._bucket.client.abort_multipart_upload(
                Bucket=self._bucket.name, Key=upload["Key"], UploadId=upload["UploadId"]
            )


@pytest.fixture
def uploads(bucket, proxy):
    return Uploads(bucket, proxy)


@pytest.fixture
def run(s3, uploads):
    options = {"storage": uploads.config, "workers": 0, "tuning": NOTHING_IS_TINY, "split_size": 1}
    return lambda main, **more: kr.run(main, output=s3.url("out"), **options | more)


def test_a_job_publishes_without_a_copy_and_aborts_what_failed_attempts_began(s3, proxy, uploads, run):
    def main(job):
        job.pairs([("a", 1), ("b", 2)]).write("plain")
        job.pairs([(None, {"day": "a/b", "n": 1}), (None, {"day": "c", "n": 2})]).write("table", partition_by="day")
        assert not [path for path in s3.files("out") if not path.startswith("_")]
        loser = s3.output("out", next(iter(s3.files("out"))).split("/")[0].removeprefix("_staging-"))
        uploads.begin(loser, b"a losing attempt")

    proxy.fault = once(LOSE_ANSWER, lambda request: request.kind == "CompleteMultipartUpload")
    files = run(main).files
    places = ["plain/part-00000", "plain/part-00001", "table/day=a%2Fb/part-00000", "table/day=c/part-00001"]
    assert [url.rpartition("-")[0] for url in files] == [s3.url(f"out/{place}") for place in places]
    s3.assert_tidy("out", [b'{"key":"a","value":1}\n', b'{"key":"b","value":2}\n', b'{"n":1}\n', b'{"n":2}\n'])
    kinds = tally(proxy.requests).kinds
    assert (kinds["CopyObject"], kinds["AbortMultipartUpload"], uploads.unfinished()) == (0, 1, [])


def test_a_part_of_several_pieces_is_sent_once(s3, proxy, uploads, run):
    run(lambda job: job.pairs([(0, 0)]).map(lambda *_: [("x" * 9 * MIB, None)]).write(format="text"), tuning=Tuning())
    s3.assert_tidy("out", [b"x" * 9 * MIB + b"\n"])
    kinds = tally(proxy.requests).kinds
    assert (kinds["UploadPart"], kinds["CompleteMultipartUpload"], kinds["CopyObject"]) == (2, 1, 0)


def test_a_failed_job_leaves_no_upload_and_no_part(s3, uploads, run):
    def main(job):
        job.pairs([("a", 1), ("b", None)]).write(format="parquet")
        raise ValueError

    with pytest.raises(JobFailed):
        run(main)
    assert (s3.files(), uploads.unfinished()) == ({}, [])


def test_a_part_that_is_rewritten_is_not_seen_before_the_commit(s3, proxy, uploads, run):
    def main(job):
        job.pairs([("a", None), ("b", 1)]).write(format="parquet")
        return [entry.url for entry in uploads.storage.list(s3.url("out")) if "/out/part-" in entry.url]

    assert run(main).result == []
    tables = [pq.read_table(io.BytesIO(data)) for data in s3.read("out")]
    assert [table["value"].to_pylist() for table in tables] == [[None], [1]] and tables[0].schema == tables[1].schema
    s3.assert_tidy("out", s3.read("out"))


@pytest.mark.parametrize(("format", "is_copied"), [("csv", True), ("parquet", False)])
def test_a_table_with_a_schema_may_have_an_empty_part(s3, proxy, uploads, run, format, is_copied):
    def main(job):
        rows = job.pairs([(None, {"n": None}), (None, {"n": 1}), (None, {"n": 2})])
        rows.map(lambda key, row: [(key, row)] * (row["n"] != 2)).write(format=format, schema={"n": "int64"})

    run(main)
    assert ("CopyObject" in {request.kind for request in proxy.requests}) == is_copied
    assert kr.run(lambda job: job.read().count(), s3.url("out"), workers=0, storage=uploads.config).result == 2
    assert uploads.unfinished() == []


def test_a_local_run_whose_uploads_expire_fails_and_keeps_the_earlier_output(s3, uploads, run):
    def main(job):
        job.pairs([("new", None)]).write(format="text")
        uploads.expire()

    run(lambda job: job.pairs([("old", None)]).write(format="text"))
    with pytest.raises(UploadLost, match="run it again"):
        run(main, overwrite=True)
    s3.assert_tidy("out", [b"old\n"])


def test_a_cluster_job_whose_uploads_expire_writes_again_under_a_new_coordinator(s3, proxy, uploads, monkeypatch):
    monkeypatch.setattr("kubereduce.launch.pod.tenure._DISMISSAL_SECONDS", 0)
    s3.commit("out", *OLD)
    first, second = (coordinator(s3, uploads.storage, "word", tuning=NOTHING_IS_TINY) for _ in range(2))
    proxy.fault = lambda request: uploads.expire() if request.kind == "CompleteMultipartUpload" else None
    with pytest.raises(Superseded):
        first.serve()
    assert s3.read("out") == OLD
    assert second.serve().phase == "Succeeded"
    s3.assert_tidy("out", [b"word\n"])


def test_gc_aborts_a_dead_runs_uploads_and_none_that_a_note_names_elsewhere(s3, uploads):
    dead, other = s3.output("out"), s3.output("other")
    uploads.begin(dead, *OURS)
    [part] = uploads.begin(other, *THEIRS)
    s3.storage.put(join(dead.staging, "planted.upload"), s3.storage.read(f"{part.staged}.upload"))
    [finding] = collect_garbage(s3.storage, [s3.url("out")], None, assume_dead=[dead.run])
    assert (finding.outcome, s3.files("out")) == ("removed", {})
    assert [upload["UploadId"] for upload in uploads.unfinished()] == [part.upload.id]


def at_every_step(s3, uploads, event):
    """Overwrites, with `event(folder)` before each step up to the first of tidying up. Yields how it ended."""
    for step in range(6):
        s3.commit(folder := f"out{step}", *OLD)
        storage = Interrupted(s3.storage, step, lambda: event(folder))
        output, error = s3.output(folder, overwrite=True, storage=storage), None
        parts = uploads.begin(output, *OURS)
        try:
            with storage.during():
                output.commit(parts, no_fence)
        except (Killed, OutputError) as raised:
            error = raised
        storage.armed = False
        assert storage.struck
        yield folder, output, parts, error
    assert uploads.unfinished() == []


def test_a_replacement_finishes_a_commit_that_was_killed(s3, uploads):
    seen = []
    for folder, output, parts, _ in at_every_step(s3, uploads, lambda *_: kill()):
        seen.append(s3.read(folder))
        s3.output(folder, output.run, overwrite=True).commit(parts, no_fence)
        s3.assert_tidy(folder, OURS)
    assert seen == [OLD] * 5 + [OURS]


def test_a_stale_coordinator_does_not_take_back_what_its_replacement_is_about_to_commit(s3, uploads):
    stale, fence = s3.output("out"), Fence()
    parts = uploads.begin(stale, *OURS)

    def wake():
        fences = iter([no_fence, fence])
        fence.superseded = True
        with pytest.raises(Superseded):
            stale.commit(parts, lambda: next(fences)())
        assert not stale.withdraw()

    fences = iter([no_fence, wake])
    s3.output("out", stale.run).commit(parts, lambda: next(fences)())
    s3.assert_tidy("out", OURS)


def test_of_two_racing_jobs_one_wins_and_the_other_leaves_nothing(s3, uploads):
    def overtake(folder):
        rival = s3.output(folder, overwrite=True)
        with suppress(OutputError):
            rival.commit(uploads.begin(rival, *THEIRS), no_fence)

    errors = set()
    for folder, output, _, error in at_every_step(s3, uploads, overtake):
        assert output.withdraw(alone=True)
        s3.assert_tidy(folder, THEIRS)
        errors.add(error and "another job committed" in str(error))
    assert errors == {True, None}


def test_a_replacement_does_not_commit_parts_that_another_job_is_about_to_delete(s3, uploads, monkeypatch):
    killed = s3.output("out", overwrite=True)
    parts, fences = uploads.begin(killed, *OURS), iter([no_fence, kill])
    with pytest.raises(Killed):
        killed.commit(parts, lambda: next(fences)())
    rival = s3.output("out", overwrite=True)
    monkeypatch.setattr(rival, "_finish", lambda *_: None)
    rival.commit(s3.stage(rival, *THEIRS), no_fence)
    assert len(json.loads(s3.files("out")["_SUCCESS"])["discards"]) == 2
    with pytest.raises(UploadLost):
        s3.output("out", killed.run, overwrite=True).commit(parts, no_fence)
    assert s3.read("out") == THEIRS


def test_an_upload_with_the_wrong_number_is_copied_to_its_place(s3, uploads):
    output = s3.output("out")
    first, second = uploads.begin(output, *OURS)
    first.index = 2
    output.commit([first, second], no_fence)
    s3.assert_tidy("out", OURS[::-1])


def test_the_pieces_of_an_upload_have_one_size_up_to_39_gib_and_never_outgrow_s3():
    upload, sizes = s3_streams.ObjectUpload(None, "", None), []
    for _ in range(10_000):
        sizes.append(upload._part_bytes())
        upload._etags.append("")
    assert set(sizes[:5000]) == {8 * MIB} and max(sizes) <= 5 * GIB and sum(sizes) > 4096 * GIB
