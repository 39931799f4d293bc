"""What a platform team does to a release, with jobs in flight."""

import shutil
from contextlib import closing

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.e2e.harness import ROOT, Sandbox, wait_for
from tests.e2e.harness.kube import name_of
from tests.e2e.harness.release import CHART, NAME
from tests.e2e.harness.words import GATED_WORDCOUNT, assert_counts, put_text

CRD = "mapreducejobs.kubereduce.dev"


@pytest.fixture
def sandbox(cluster):
    """These tests install the release they need, so the default one is not put back between them."""
    with closing(Sandbox(cluster)) as opened:
        yield opened


class HeldJob:
    """A word count that is in the middle of its map task."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.expected = put_text(sandbox.bucket, files=1)
        self.job = sandbox.submit(GATED_WORDCOUNT, speculation=False)
        self.worker = sandbox.gate("map").wait().pod

    def finish_undisturbed(self):
        self.sandbox.gate("reduce").open()
        self.sandbox.gate("map").open()
        status = self.job.wait_succeeded()
        assert_counts(self.job.output(), self.expected)
        assert [arrival.pod for arrival in self.sandbox.gate("map").arrivals()] == [self.worker]
        assert len(self.job.pods_seen("coordinator")) == 1
        return status


def leader(operator):
    """The pod that holds the Lease, if it exists."""
    holder = (operator.kube.get("Lease", NAME) or {"spec": {}})["spec"].get("holderIdentity")
    return next((name for name in map(name_of, operator.pods()) if name == holder), None)


def metrics(operator, pod):
    families = text_string_to_metric_families(operator.kube.call_pod(pod, 8080, "/metrics"))
    return [sample for family in families for sample in family.samples]


def test_metrics_count_jobs_and_name_none_of_them(sandbox, operator):
    operator.install()
    pod = wait_for(lambda: leader(operator), "a leader")

    def succeeded():
        samples = [each for each in metrics(operator, pod) if each.name == "kubereduce_jobs_finished_total"]
        return sum(each.value for each in samples if "Succeeded" in each.labels.values())

    before = succeeded()
    job = sandbox.submit("def main(job): return 1", name="unusual-name", output=None)
    job.wait_succeeded()

    assert wait_for(lambda: succeeded() - before, "the job to be counted") == 1
    labels = str([sample.labels for sample in metrics(operator, pod)])
    for unbounded in (job.name, job.uid, sandbox.namespace):
        assert unbounded not in labels


def test_uninstalling_keeps_jobs_and_a_new_install_takes_them_up(sandbox, operator):
    operator.install()
    held = HeldJob(sandbox)

    operator.uninstall()

    assert sandbox.cluster.kube.get("ValidatingAdmissionPolicy", NAME) is None
    assert "deletionTimestamp" not in held.job.get()["metadata"]
    assert held.worker in map(name_of, held.job.pods("map"))
    operator.install()
    held.finish_undisturbed()


def test_an_upgrade_updates_the_crd_and_leaves_a_running_job_alone(sandbox, operator, tmp_path):
    newer = shutil.copytree(CHART, tmp_path / "chart")
    crd = yaml.safe_load((newer / f"files/crds/{CRD}.yaml").read_text())
    crd["spec"]["names"]["shortNames"].append("mrjob")
    (newer / f"files/crds/{CRD}.yaml").write_text(yaml.safe_dump(crd))
    operator.install()
    held = HeldJob(sandbox)
    [before] = operator.pods()

    operator.install(newer, storage={"endpoint": "http://localhost:1", "secretName": "a-later-default"})

    assert "mrjob" in sandbox.cluster.kube.get("CustomResourceDefinition", CRD)["spec"]["names"]["shortNames"]
    assert name_of(before) not in map(name_of, operator.pods())
    assert held.finish_undisturbed()["resolved"]["storage"]["secretName"] == sandbox.storage["secretName"]


def test_the_second_replica_takes_over_from_a_lost_leader(sandbox, operator):
    operator.install(replicas=2)
    held = HeldJob(sandbox)
    first = leader(operator)
    leading = {name_of(pod): leads(operator, name_of(pod)) for pod in operator.pods()}
    assert sorted(leading.values()) == [False, True]
    assert leading[first]

    operator.kube.delete("Pod", first, force=True)

    assert wait_for(lambda: leader(operator), "another leader") != first
    held.finish_undisturbed()
    assert len(held.job.pods_seen("map")) == 1


def leads(operator, pod):
    return [sample.value for sample in metrics(operator, pod) if sample.name == "kubereduce_leader"] == [1]


def test_listed_namespaces_are_served_and_no_others(sandbox, operator):
    with closing(Sandbox(sandbox.cluster)) as unlisted:
        operator.install(namespaces=[sandbox.namespace, "default"], networkPolicy={"enabled": True})
        ignored = unlisted.submit("def main(job): return 1", output=None)
        expected = put_text(sandbox.bucket)

        job = sandbox.submit({"builtin": "wordcount"})

        job.wait_succeeded()
        assert_counts(job.output(), expected)
        assert (ignored.status(), ignored.pods_seen()) == ({}, [])
        account = f"system:serviceaccount:{operator.kube.namespace}:{NAME}"
        assert not unlisted.kube.as_user(account).may("create", "pods")
        assert len(sandbox.kube.list("NetworkPolicy")) == 1


def test_the_demo_minio_runs_the_example_with_nothing_else_set_up(sandbox, operator):
    demo = {"enabled": True, "image": sandbox.cluster.provider.minio_image(), "jobNamespaces": [sandbox.namespace]}
    operator.install(demoMinio=demo, storage={})
    wait_for(lambda: operator.kube.get("Deployment", f"{NAME}-minio")["status"].get("readyReplicas"), "the demo MinIO")

    example = sandbox.kube.create(yaml.safe_load((ROOT / "examples/inline.yaml").read_text()))

    status = sandbox.job(name_of(example)).wait_succeeded()
    assert status["resolved"]["storage"]["secretName"] == f"{NAME}-minio"
    assert "license" in dict(status["result"])
