"""The resource types, and the files that are generated from them."""

import json
import re
from pathlib import Path

import msgspec
import pytest
import yaml

from kubereduce.base.errors import UsageError
from kubereduce.spec import MapReduceJob, ScheduledMapReduceJob, load_manifest, rule_of, scratch_path, to_manifest
from kubereduce.spec.generate import generated_files
from kubereduce.spec.generate.crd import definition
from tests.support.situations import make_job

ROOT = Path(__file__).parents[2]
HEAD = "apiVersion: kubereduce.dev/v1alpha1\nkind: MapReduceJob\nmetadata: {name: job}\n"


def test_generated_files_are_current():
    stale = [name for name, text in generated_files().items() if (ROOT / name).read_text() != text]
    assert not stale, "run `python -m kubereduce.spec.generate`"


@pytest.mark.parametrize("resource", [MapReduceJob, ScheduledMapReduceJob])
def test_every_field_is_described_and_the_crd_fits_plain_kubectl_apply(resource):
    def described(schema):
        for child in schema.get("properties", {}).values():
            yield child["description"]
            yield from described(child.get("items", child))

    crd = definition(resource)
    properties = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    descriptions = [*described(properties["spec"]), *described(properties["status"])]
    assert len(descriptions) > 100
    assert all(text.endswith(".") for text in descriptions)
    assert len(json.dumps(crd)) < 128 * 1024  # Half of what the last-applied annotation may hold.


def test_the_reference_pages_examples_are_valid():
    job, templates, schedule = re.findall(r"```yaml\n(.*?)```", generated_files()["docs/resource.md"], re.DOTALL)
    assert load_manifest(job).spec.reduce.parallelism == 2
    assert make_job(**yaml.safe_load(templates)["spec"]).spec.template.metadata.labels == {"team": "search"}
    assert msgspec.convert(yaml.safe_load(schedule), ScheduledMapReduceJob).spec.concurrency_policy == "Forbid"


def test_a_manifest_comes_back_as_it_was_written():
    text = HEAD + "spec: {program: {builtin: grep}, params: {day: 2027-01-01}, map: {resources: {limits: {cpu: 1}}}}"
    job = load_manifest(f"kind: ConfigMap\n---\n{text}\n---\n")
    assert to_manifest(job) == yaml.safe_load(text.replace("2027-01-01", "'2027-01-01'"))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("{", "not valid YAML"),
        ("kind: Pod", "it holds 0"),
        ("kind: MapReduceJob\napiVersion: v1", "set the manifest's apiVersion"),
        (HEAD + "spec: {program: {}}", "set exactly one of"),
        (HEAD + "spec: {program: {builtin: grep}, map: {paralelism: 2}}", r"unknown field `paralelism`.*spec\.map"),
        (HEAD + "spec: {program: {builtin: grep}, maxAttempts: 0}", r">= 1.*maxAttempts"),
        (HEAD + "spec: {program: {streaming: {mapper: cat, partitionFields: 2}}}", "lower partitionFields"),
    ],
)
def test_a_bad_manifest_is_refused_with_advice(text, advice):
    with pytest.raises(UsageError, match=advice):
        load_manifest(text)


def test_scratch_goes_beside_the_output_or_else_the_input():
    inputs = {"paths": ["/mounted", "s3://source/in"]}
    assert scratch_path(make_job(input=inputs).spec) == "s3://data/_kubereduce"
    assert scratch_path(make_job(input=inputs, output=None).spec) == "s3://source/_kubereduce"
    assert scratch_path(make_job(storage={"scratchPath": "s3://tmp/jobs/"}).spec) == "s3://tmp/jobs"
    with pytest.raises(UsageError, match=r"set spec\.storage\.scratchPath"):
        scratch_path(make_job(input=None, output=None).spec)


def test_the_longest_prefix_wins():
    prefixes = ["s3://data/", "s3://data/east/far/", "s3://data/east/"]
    spec = make_job(locality={"rules": [{"prefix": prefix, "nodeSelector": {"a": "b"}} for prefix in prefixes]}).spec
    urls = ["s3://data/x", "s3://data/east/far/x", "s3://data/east/x", "s3://other/x"]
    assert [rule_of(spec, url) for url in urls] == [0, 1, 2, None]
