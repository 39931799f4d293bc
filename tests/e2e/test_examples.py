"""The manifests under examples/, applied as a user would, with the store that the chart's values name."""

import csv
import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import kubereduce as kr
from kubereduce.base.progress import History
from kubereduce.engine.protocol import records
from tests.e2e.harness import ROOT, wait_for
from tests.e2e.harness.bucket import Bucket
from tests.e2e.harness.kube import name_of
from tests.e2e.harness.words import assert_counts, put_text
from tests.support.cli import Shell

EXAMPLES = ROOT / "examples"


@pytest.fixture
def data(cluster):
    """The bucket that the examples name."""
    bucket = Bucket(cluster.s3, "data")
    bucket.empty()
    yield bucket
    bucket.empty()


def load(sandbox, example):
    """With the test's own bucket in place of `data`."""
    return yaml.safe_load((EXAMPLES / example).read_text().replace("s3://data/", sandbox.bucket.url()))


def start(sandbox, manifest):
    return sandbox.job(name_of(sandbox.kube.create(manifest)))


def test_word_count_by_kubectl_apply(sandbox, data):
    expected = put_text(data, "books", files=3, lines=2000)

    sandbox.kubectl("apply", "-f", EXAMPLES / "wordcount.yaml")
    job = sandbox.job("wordcount")
    job.wait_succeeded()  # Only so that a failed job fails the test at once.
    sandbox.kubectl("wait", "--for=condition=Complete", "mrj/wordcount")

    assert_counts(data.pairs("counts"), expected)
    assert data.keys("counts/_SUCCESS")
    assert "Succeeded" in sandbox.kubectl("get", "mrj").stdout
    job.wait_no_pods()
    for role in ("coordinator", "map"):  # So small a job leaves no task for a reduce pod.
        pods = job.pods_seen(role)
        assert pods, f"no {role} pod was seen"
        assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {sandbox.cluster.access.image}
        assert {pod["metadata"]["labels"]["kubereduce.dev/job"] for pod in pods} == {"wordcount"}
    wait_for(job.events, "the job's events")
    assert [key for key in data.keys("_kubereduce/") if "/data/" in key] == [], "shuffle data was left behind"


def test_many_rounds_keep_their_pods_and_equal_the_local_run(sandbox, tmp_path):
    page = random.Random(0).randrange
    edges = tmp_path / "edges.txt"
    edges.write_text("".join(f"p{page(150)} p{page(200)}\n" for _ in range(1500)))
    sandbox.bucket.put("graph/edges.txt", edges.read_bytes())
    manifest = load(sandbox, "pagerank.yaml")
    manifest["spec"]["input"]["splitSize"] = "4Ki"
    manifest["spec"]["reduce"]["partitions"] = 2

    job = start(sandbox, manifest)
    local = kr.run("pagerank", input=str(edges), params=manifest["spec"]["params"], workers=0)
    status = job.wait_succeeded()

    assert len(local.pairs) > 150
    assert dict(sandbox.bucket.pairs("ranks")) == pytest.approx(dict(local.pairs), rel=1e-12)
    assert status["round"] > manifest["spec"]["params"]["iterations"]
    job.wait_no_pods()
    assert len(job.pods_seen("coordinator")) == 1
    assert 1 <= len(job.pods_seen("map")) <= 2
    assert len(job.pods_seen("reduce")) <= 2


def test_inline_program_with_params_counters_and_a_result_submitted_from_python(sandbox, tmp_path, monkeypatch):
    words = put_text(sandbox.bucket, "books", lines=20_000)  # So that splits are worth translating.
    long_words = {word: count for word, count in words.items() if len(word) >= 6}

    monkeypatch.setattr("os.environ", sandbox.cluster.environment())
    example = load(sandbox, "inline.yaml")
    program = example["spec"]["program"]
    program["inline"] = program["inline"].replace("    return [[", "    print('ranking')\n    return [[")
    (manifest := tmp_path / "job.json").write_text(json.dumps(example))
    with kr.submit(manifest=manifest, namespace=sandbox.namespace) as handle:
        job = sandbox.job(handle.name)
        result = handle.result()
    status = job.wait_succeeded()
    assert (handle.status().counters, handle.cancel()) == (status["counters"], False)
    assert f"{status['pods']['coordinator']} | ranking" in handle.logs().splitlines()

    ranked = sorted(long_words.items(), key=lambda pair: (-pair[1], pair[0]))
    assert result == status["result"] == [list(pair) for pair in ranked[:5]]
    assert status["counters"]["short words"] == words.total() - sum(long_words.values())
    history = records.decode(sandbox.bucket.get(f"_kubereduce/{job.uid}/history.json"), History)
    mode = history.stages[0].modes["long_words (program.py:7)"]
    assert mode.in_columns > mode.interpreted == 0


def test_program_from_a_config_map_equals_the_local_run(sandbox):
    program, log = EXAMPLES / "log_rollup.py", EXAMPLES / "data/access.log"
    sandbox.bucket.put("logs/access.log", log.read_bytes())
    sandbox.config_map("log-rollup", {program.name: program.read_text()})

    job = start(sandbox, load(sandbox, "configmap.yaml"))
    local = kr.run(str(program), input=str(log), workers=0)
    status = job.wait_succeeded()

    parts = [sandbox.bucket.get(key).decode().splitlines() for key in sandbox.bucket.keys("rollup/part-")]
    rows = [row for part in parts for row in csv.DictReader(part)]
    assert rows == [json.loads(json.dumps(row), parse_int=str) for _, row in local.pairs] != []
    assert status["counters"]["unparsed lines"] == local.counters["unparsed lines"]


def test_streaming_in_awk(sandbox):
    text = "so much depends\nupon\n\na red wheel\nbarrow\n\nglazed with rain\nwater\n"
    sandbox.bucket.put("books/poem.txt", text.encode())

    status = start(sandbox, load(sandbox, "streaming.yaml")).wait_succeeded()

    lengths = Counter(map(len, text.split()))
    assert sorted(sandbox.bucket.lines("lengths")) == sorted(
        f"{length:03}\t{count}" for length, count in lengths.items()
    )
    assert [count for name, count in status["counters"].items() if "blank" in name] == [2]


def test_the_api_server_accepts_every_example(sandbox):
    for example in sorted(EXAMPLES.glob("*.yaml")):
        assert sandbox.kube.create(load(sandbox, example.name), dry_run=True)["metadata"]["uid"]


def test_a_nightly_table_gains_a_day_at_each_run_and_a_day_can_be_redone(sandbox, tmp_path):
    due = (datetime.now(UTC) - timedelta(hours=1)).replace(second=0, microsecond=0)
    manifest = load(sandbox, "nightly-table.yaml")
    manifest["spec"] |= {"schedule": f"{due.minute} {due.hour} * * *", "timeZone": "UTC"}
    days = [(due - timedelta(days=ago)).date() for ago in (3, 2, 1)]

    def put_clicks(day, *pages):
        sandbox.bucket.put(f"clicks/{day}/a.jsonl", "".join(json.dumps({"page": page}) + "\n" for page in pages))

    shell = Shell.of(sandbox, tmp_path)

    def detach(*command):
        return sandbox.job(shell.succeed(*command, "--detach").stdout.strip())

    def backfill(day):
        night = day + timedelta(days=1)
        return detach("trigger", name, "--from", night, "--to", night)

    def table():
        """Every part, so that a stray one would show."""
        return sorted(
            (key.split("/")[1], row["page"], row["views"])
            for key in sandbox.bucket.keys("views/day=")
            for row in pq.read_table(pa.BufferReader(sandbox.bucket.get(key))).to_pylist()
        )

    for count, day in enumerate(days, 1):
        put_clicks(day, "/", *["/pay"] * count)
    name = name_of(sandbox.kube.create(manifest))
    wait_for(lambda: sandbox.kube.get("ScheduledMapReduceJob", name).get("status"), "a status")
    last_week = {"status": {"lastScheduleTime": (due - timedelta(days=7)).isoformat()}}  # So that a run is overdue.
    sandbox.kube.request("PATCH", sandbox.kube.path("ScheduledMapReduceJob", name, "status"), last_week)
    jobs = [backfill(days[0]), sandbox.job(f"{name}-{int(due.timestamp()) // 60}")]
    for job in jobs:
        job.wait_succeeded()
    first, second, third = (f"day={day}" for day in days)
    assert table() == [(first, "/", 1), (first, "/pay", 1), (third, "/", 1), (third, "/pay", 3)]

    put_clicks(days[0], "/late")
    for job in [detach("rerun", jobs[0].name), backfill(days[1])]:
        job.wait_succeeded()
    assert table() == [(first, "/late", 1), (second, "/", 1), (second, "/pay", 2), (third, "/", 1), (third, "/pay", 3)]
    wait_for(lambda: not sandbox.bucket.keys("views/_staging-"), "the staging folders to go")
