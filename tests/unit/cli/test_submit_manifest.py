import shlex
import sys
from pathlib import Path

import pytest
import yaml

import kubereduce as kr
from kubereduce.base.errors import UsageError
from kubereduce.io.formats import ReadOptions, list_input
from kubereduce.io.storage import Storage
from kubereduce.launch.usercode.shipping import from_key
from kubereduce.remote import manifest_file, printed, upload
from kubereduce.spec import OutputSpec

PROGRAM = "from tools import stem\n\n\ndef mapper(path, line):\n    yield stem(line), 'é'\n"
MANIFEST = """
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata: {name: nightly, namespace: data, uid: "1234", resourceVersion: "5", labels: {team: a}}
spec:
  program: {builtin: moments}
  params: {k: 2, other: true}
  input: {paths: ["s3://b/in/"], format: text}
  output: {path: "s3://b/out/", format: csv, overwrite: true}
  map: {resources: {requests: {cpu: 2}}}
status: {phase: Succeeded}
"""


@pytest.fixture
def dry_run(cli):
    def documents(command):
        status, out, err = cli("submit", *shlex.split(command), "--dry-run")
        assert status == 0, err
        Path("printed.yaml").write_text(out)
        return list(yaml.safe_load_all(out))

    return documents


def write(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())


def test_a_dry_run_prints_only_what_was_asked_for(cli):
    assert cli("submit", "wordcount", "-i", "s3://b/in/", "-o", "s3://b/out/", "--dry-run") == (
        0,
        "apiVersion: kubereduce.dev/v1alpha1\nkind: MapReduceJob\nmetadata:\n  name: wordcount\n"
        "spec:\n  program:\n    builtin: wordcount\n  input:\n    paths:\n    - s3://b/in/\n"
        "  output:\n    path: s3://b/out/\n",
        "",
    )


def test_every_flag_reaches_its_field(dry_run):
    write({"ca.pem": "PEM"})
    (job,) = dry_run(
        "--mapper cat --reducer uniq --combiner sort --key-fields 2 --partition-fields 1 -p k=3 --name x -n data"
        " -i s3://b/1 s3://b/2 --format csv --encoding cp1252 --option trim=true --split-size 64Mi"
        " -o s3://b/out --output-format text.gz --overwrite --workers 7 --partitions 9 --memory 1.5Gi"
        " --max-attempts 2 --task-timeout 30 --no-speculation --package-index https://index.example/simple"
        " --image mine:1 --service-account etl --secret s3 --scratch s3://tmp/x --endpoint http://minio:9000"
        " --local-endpoint http://localhost:9000 --region eu --ca-bundle ca.pem"
    )
    pods = {"parallelism": 7, "resources": {"requests": {"memory": "1536Mi"}, "limits": {"memory": "1536Mi"}}}
    commands = {"mapper": "cat", "reducer": "uniq", "combiner": "sort", "keyFields": 2, "partitionFields": 1}
    reading = {"format": "csv", "encoding": "cp1252", "options": {"trim": "true"}, "splitSize": "64Mi"}
    store = {"endpoint": "http://minio:9000", "secretName": "s3", "region": "eu", "caBundle": "PEM"}
    assert job["metadata"] == {"name": "x", "namespace": "data"}
    assert job["spec"] == {
        "program": {"streaming": commands},
        "params": {"k": "3"},
        "input": {"paths": ["s3://b/1", "s3://b/2"], **reading},
        "output": {"path": "s3://b/out", "format": "text.gz", "overwrite": True},
        "storage": {**store, "scratchPath": "s3://tmp/x"},
        "map": pods,
        "reduce": {**pods, "partitions": 9},
        "image": "mine:1",
        "packageIndex": "https://index.example/simple",
        "serviceAccountName": "etl",
        "maxAttempts": 2,
        "speculation": False,
        "taskTimeoutSeconds": 30,
    }


def test_a_program_travels_readably_with_its_helpers_byte_for_byte(dry_run):
    helpers = {"tools/__init__.py": b"stem = str.lower  \r\n", "model.bin": b"\xff\x00", "null": b"1e3"}
    write({"My Job.py": PROGRAM, "unrelated.py": "", **helpers})
    config_map, job = dry_run("'My Job.py' --file model.bin --file null -i s3://b/in -o s3://b/out")
    assert job["metadata"] == {"name": "my-job"}
    assert job["spec"]["program"] == {"inline": PROGRAM, "filename": "My Job.py"}
    assert job["spec"]["files"] == config_map["metadata"]["name"] == "my-job-files"
    assert "\n          yield stem(line), 'é'\n" in Path("printed.yaml").read_text()
    assert manifest_file.read("printed.yaml").helpers == helpers
    assert dry_run("-f printed.yaml") == [config_map, job]


@pytest.mark.parametrize(("flag", "field"), [("--append", "append"), ("--replace-partitions", "replacePartitions")])
def test_a_way_to_add_takes_the_place_of_the_manifests_and_needs_an_output(cli, dry_run, flag, field):
    dry_run("wordcount -i s3://b/in -o s3://b/out --overwrite")
    [job] = dry_run(f"-f printed.yaml {flag}")
    assert job["spec"]["output"] == {"path": "s3://b/out", field: True}
    [job] = dry_run("-f printed.yaml -o s3://b/other")
    assert job["spec"]["output"] == {"path": "s3://b/other"}
    status, _, err = cli("submit", "wordcount", "-i", "s3://b/in", flag, "--dry-run")
    assert status == 2
    assert "no table to add to" in err


def test_a_bucket_takes_the_place_of_its_namesake(dry_run):
    dry_run("grep -i s3://a/in --bucket a,anonymous --bucket s3://b/,requester-pays")
    (job,) = dry_run("-f printed.yaml --bucket a,endpoint=https://r2.example,credentials=r2,real-name=b")
    first = {"name": "a", "endpoint": "https://r2.example", "secretName": "r2", "realName": "b"}
    assert job["spec"]["buckets"] == [first, {"name": "b", "requesterPays": True}]


def test_text_that_kubectl_would_read_as_a_number_or_a_boolean_is_quoted(dry_run):
    dry_run("grep -i s3://b/in -p a=1e3 -p b=0o7 -p c=y -p d=no -p e=")
    assert """    a: "1e3"\n    b: "0o7"\n    c: "y"\n    d: 'no'\n    e: ""\n""" in Path("printed.yaml").read_text()


def test_flags_override_a_manifest_and_what_the_cluster_wrote_is_dropped(dry_run):
    write({"job.yaml": MANIFEST})
    (job,) = dry_run("-f job.yaml -p k=3 -i s3://b/other -o s3://b/elsewhere --workers 2")
    assert job["metadata"] == {"name": "nightly", "namespace": "data", "labels": {"team": "a"}}
    assert "status" not in job
    assert job["spec"]["params"] == {"k": "3", "other": True}
    assert job["spec"]["input"] == {"paths": ["s3://b/other"], "format": "text"}
    assert job["spec"]["output"] == {"path": "s3://b/elsewhere", "format": "csv"}
    assert job["spec"]["map"] == {"parallelism": 2, "resources": {"requests": {"cpu": 2}}}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("wordcount -i books/", "pods cannot read books/: add --upload"),
        ("wordcount -i s3://b/in -o out/", "pods cannot write to out/"),
        ("wordcount -i books/ --upload there", "--upload takes the s3:// folder"),
        ("wordcount -i s3://b/in --workers 0", "only `run` can do"),
        ("wordcount -i s3://b/in --format xml", "unknown input format 'xml'"),
        ("wordcount -i s3://b/in --output-format xml", "unknown output format 'xml'"),
        ("wordcount -i s3://b/in --option trmi=true", "unknown read option 'trmi'"),
        ("wordcount -i s3://b/in --name My_Job", "a job's name takes only lower-case letters"),
        ("wordcount -i s3://b/in --bucket b,anonymous=false", "cannot use the setting 'anonymous'"),
        ("wordcount -i s3://b/in --bucket endpoint=http://x", "write the bucket's name first"),
        ("wordcount -i s3://b/in --bucket b,anonymous,credentials=x", "an anonymous bucket takes neither"),
        ("wordcount", "give --scratch"),
        ("wordcuont -i s3://b/in", "nor a built-in"),
        ("broken.py -i s3://b/in", "broken.py, line 1"),
        ("wordcount -i s3://b/in --file big.bin", "a ConfigMap holds 1 MiB"),
        ("wordcount -i s3://b/in --file 'a b.txt'", "rename the helper file 'a b.txt'"),
    ],
)
def test_what_could_not_work_is_refused_before_the_cluster_is_asked(cli, command, message):
    write({"broken.py": "def mapper(:\n", "big.bin": bytes(2 << 20), "a b.txt": ""})
    status, out, err = cli("submit", *shlex.split(command))
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("key", ["..--.--x", "--.--etc", "a/b", "a--.--..--.--..--.--b"])
def test_a_config_map_key_cannot_name_a_file_outside_the_folder(key):
    with pytest.raises(UsageError):
        from_key(key)


def test_an_upload_keeps_the_order_of_the_input_and_is_sent_once(cli, tmp_path, capsys):
    singles = [f"{letter}.txt" for letter in "zyxwvutsrq"]
    write({name: name for name in [*singles, "_named.txt", "logs/b/1.txt", "logs/a.txt", "logs/_skipped"]})
    paths = [*singles, "_named.txt", "./logs"]
    planned = upload.plan([*paths, "s3://b/in"], str(tmp_path / "copy"))
    for _ in range(2):
        upload.send(planned, Storage())

    folder, remote = planned.paths
    copied = [Path(file.url).read_text() for file in list_input(Storage(), [folder], ReadOptions())]
    assert (copied, remote) == ([*singles, "_named.txt", "logs/a.txt", "logs/b/1.txt"], "s3://b/in")
    assert capsys.readouterr().err.count("Uploading 13 files") == 1
    write({"logs/a.txt": "changed"})
    assert upload.plan(paths, str(tmp_path / "copy")).paths != [folder]


def test_each_write_is_printed_in_its_own_format_with_one_header_and_only_once(tmp_path, capsys):
    def main(job):
        job.pairs([("a", 1), ("b", 2)]).write("first", format="csv")
        job.pairs([("c", 3)]).write("second", format="text")

    output = OutputSpec(str(tmp_path / "_stdout"))
    assert len(kr.run(main, output=output.path, workers=0, split_size=1).files) == 3
    for _ in range(2):
        printed.print_and_remove(Storage(), output, sys.stdout.buffer)
    assert capsys.readouterr().out.splitlines() == ["key,value", "a,1", "b,2", "c\t3"]
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
