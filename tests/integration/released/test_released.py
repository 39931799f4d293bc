"""What a release has stored still opens whole. The samples were written by that release's own code: see record.py."""

import datetime as dt
import json
import zlib
from decimal import Decimal
from pathlib import Path

import msgspec
import pytest
import yaml

import kubereduce as kr
from kubereduce.engine.recovery import pickles
from kubereduce.engine.recovery.journal import DurableJournal, Won
from kubereduce.io.commit import job_folder
from kubereduce.io.storage.scratch import Scratch
from kubereduce.remote.job_store import JobStore
from kubereduce.spec import MapReduceJob, ScheduledMapReduceJob, load_manifest, scratch_path, to_manifest
from kubereduce.spec.generate.crd import definition
from tests.integration.released.job import KEY, coordinator, empty_bucket
from tests.support.cli import kubereduce
from tests.support.minio import bucket  # noqa: F401

SAMPLES = Path(__file__).parent / "samples" / "0.1.0"
JOB = load_manifest((SAMPLES / "job.yaml").read_text())
FOLDER = job_folder(scratch_path(JOB.spec), JOB.metadata.uid)
UNITS = {"east": 1200, "north": 4, "south": 80}
TYPED_KEYS = [b"\xff", Decimal("1.50"), dt.date(2024, 1, 31), dt.datetime(2024, 1, 31, 12)]
TYPED_KEYS += [("DE", dt.date(2024, 1, 31)), "plain"]


@pytest.fixture
def restored(bucket):  # noqa: F811
    def restore(state):
        empty_bucket(bucket)
        for folder in (SAMPLES / "input", SAMPLES / state):
            for path in filter(Path.is_file, folder.rglob("*")):
                bucket.put(path.relative_to(folder).as_posix(), path.read_bytes())
        return bucket

    return restore


def assert_whole_output(output, **settings):
    def read(name, format=None):
        return kr.run(lambda job: job.read(f"{output}/{name}", format).write(), workers=0, **settings).pairs

    assert repr(read("typed", "pairs")) == repr([(key, number) for number, key in enumerate(TYPED_KEYS)])
    sales = [("north", "1"), ("south", "20"), ("east", "300")] * 4
    assert [(row["shop"], row["units"]) for _, row in read("sales")] == sales
    assert [(row["key"], row["value"]) for _, row in read("units")] == list(UNITS.items())
    assert sorted(line for _, line in read("words")) == ["and\t4", "mill\t2", "river\t4", "sea\t2", "the\t8"]
    assert sorted(read("sums", "pairs")) == [(0, 300), (1, 100), (2, 200)]


def kept_by(schema, value):
    """What the API server keeps of a value."""
    if isinstance(value, list):
        return [kept_by(schema.get("items", {}), item) for item in value]
    if isinstance(value, dict) and (known := schema.get("properties")):
        return {name: kept_by(known[name], item) for name, item in value.items() if name in known}
    return value


@pytest.mark.parametrize(("name", "kind"), [("job", MapReduceJob), ("schedule", ScheduledMapReduceJob)])
def test_a_resource_loses_no_field(name, kind):
    stored = yaml.safe_load((SAMPLES / f"{name}.yaml").read_text())
    assert to_manifest(msgspec.convert(stored, kind)) == stored
    (version,) = (each for each in definition(kind)["spec"]["versions"] if each["name"] == "v1alpha1")
    properties = version["schema"]["openAPIV3Schema"]["properties"]
    for part in ("spec", "status"):
        assert kept_by(properties[part], stored[part]) == stored[part]


def test_an_output_is_read_whole_with_the_types_of_its_keys():
    assert_whole_output(SAMPLES / "finished" / "out")


@pytest.mark.parametrize("state", ["suspended", "concluded"])
def test_a_journal_opens_with_all_that_is_pickled_in_it(restored, state):
    scratch = Scratch(restored(state).storage, f"{FOLDER}/data", KEY)
    past = DurableJournal(scratch, f"{FOLDER}/journal", lambda: False).past
    answers = [(question.split()[0], zlib.decompress(answer)) for question, answer in past.answers.items()]

    listed = [file for kind, answer in answers if kind == "list" for file in pickles.loads(answer)]
    assert [(file.url, file.size, file.format) for file in listed] == [
        ("s3://released/in/sales.csv", 115, "csv"),
        ("s3://released/in/text.txt", 90, "text"),
    ]
    splits = [split for kind, answer in answers if kind == "splits" for split in msgspec.msgpack.decode(answer)[1]]
    assert len(splits) == 4
    for pickled, size, rule, label in splits:
        split = pickles.loads(pickled)
        assert (split.size, split.rule, split.describe()) == (size, rule, label)

    results = [entry.result for stage in past.stages.values() for entry in stage if isinstance(entry, Won)]
    parts = [result.part for result in results if result.part]
    assert parts and all(pickles.loads(part.written).size == part.size for part in parts)
    stored = [result.stored for result in results if result.stored and result.stored.name not in past.freed]
    assert list(scratch.read(each.extent() for each in stored))
    assert bool(past.concluded) == (state == "concluded")


@pytest.mark.parametrize("state", ["suspended", "concluded"])
def test_a_job_resumes_to_the_right_answer(restored, state, tmp_path):
    store = restored(state)
    tenure = coordinator(JOB, store.config, tmp_path / "files")
    outcome = tenure.serve()
    assert (outcome.error, outcome.result, outcome.counters) == (None, {"units": UNITS}, {"lines": 4})
    assert (tenure.coordinator is None) == (state == "concluded"), "after its conclusion, a job only commits"
    assert_whole_output("s3://released/out", storage=store.config)
    assert not [key for key in store.keys("") if any(name in key for name in ("_staging-", "/data/", "/journal/"))]


def test_an_outcome_without_a_seal_stands_only_for_a_job_of_its_time(restored, tmp_path):
    store = restored("finished")
    tenure = coordinator(JOB, store.config, tmp_path)
    with pytest.raises(kr.StorageError, match="failed verification"):
        tenure.serve()
    tenure.may_be_unsealed = JOB.status.resolved.protocol == 1
    assert tenure.serve().result == {"units": UNITS}
    assert JobStore(store.endpoint).final_record(JOB).result == {"units": UNITS}


def test_a_history_makes_a_report():
    (history,) = (SAMPLES / "finished").rglob("history.json")
    done = kubereduce("report", history, "-o", "-")
    assert done.returncode == 0, done.stderr
    assert all(text in done.stdout for text in ("sample", "Succeeded", "lines", "1200"))
    assert json.loads(history.read_text())["progress"]["result"] == {"units": UNITS}


def test_a_tree_predicts_the_same(tmp_path):
    (tmp_path / "days.csv").write_text("outlook,wind\nsunny,8\nsunny,9\nrainy,5\n")
    rows = kr.run("tree-predict", tmp_path / "days.csv", params={"model": str(SAMPLES / "tree")}, workers=0).pairs
    assert [row["prediction"] for _, row in rows] == ["yes", "no", "no"]
