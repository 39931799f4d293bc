"""What a platform team does to a release while a job is in the middle of a task.

It is one test, since each Helm operation takes the time of several jobs.
"""

import shutil
from contextlib import closing

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.e2e.harness import ROOT, Sandbox, wait_for
from tests.e2e.harness.kube import name_of
from tests.e2e.harness.release import CHART, NAME
from tests.e2e.harness.words import GATED_WORDCOUNT, assert_counts, put_text

CRD = "mapreducejobs.kubereduce.dev"
OPENSHIFT_UID = 1000680000


def test_a_job_outlives_an_upgrade_a_lost_leader_and_a_new_install(sandbox, operator, tmp_path):
    expected = put_text(sandbox.bucket, files=1)
    job = sandbox.submit(GATED_WORDCOUNT, "unusual-name", speculation=False, storage=None)
    worker = sandbox.gate("map").wait().pod

    upgrade_to_two_replicas_and_a_newer_crd(operator, tmp_path)
    lose_the_leader(operator, job)
    uninstall(operator, job, worker)
    with closing(Sandbox(sandbox.cluster)) as unlisted:
        ignored = unlisted.submit("def main(job): return 1", output=None)
        install_for_listed_namespaces_with_the_demo_store(operator, sandbox, unlisted)
        sandbox.gate("reduce").open()
        sandbox.gate("map").open()
        run_an_example_on_the_demo_store(operator, sandbox)
        status = job.wait_succeeded()
        assert (ignored.status(), ignored.pods_seen()) == ({}, [])

    assert_counts(job.output(), expected)
    assert status["resolved"]["storage"].items() >= sandbox.storage.items(), "the defaults that it started with"
    assert [arrival.pod for arrival in sandbox.gate("map").arrivals()] == [worker]
    assert len(job.pods_seen("coordinator")) == len(job.pods_seen("map")) == 1
    check_metrics(operator, job)
    delete_and_leave_only_the_output(job)


def upgrade_to_two_replicas_and_a_newer_crd(operator, folder):
    newer = shutil.copytree(CHART, folder / "chart")
    crd = yaml.safe_load((newer / f"files/crds/{CRD}.yaml").read_text())
    crd["spec"]["names"]["shortNames"].append("mrjob")
    (newer / f"files/crds/{CRD}.yaml").write_text(yaml.safe_dump(crd))
    [before] = operator.pods()

    operator.install(newer, replicas=2)

    assert "mrjob" in operator.cluster.kube.get("CustomResourceDefinition", CRD)["spec"]["names"]["shortNames"]
    assert name_of(before) not in map(name_of, operator.pods())


def lose_the_leader(operator, job):
    def leading():
        return [pod for pod in map(name_of, operator.pods()) if metric(operator, pod, "kubereduce_leader")]

    [first] = wait_for(leading, "a leader")
    assert leader(operator) == first

    operator.kube.delete("Pod", first, force=True)

    job.edit(pendingTimeoutSeconds=800)
    job.wait_status(lambda status: status["observedGeneration"] == 2, "an operator to see the edit")
    assert wait_for(lambda: leader(operator), "another leader") != first


def uninstall(operator, job, worker):
    operator.uninstall()

    assert operator.cluster.kube.get("ValidatingAdmissionPolicy", NAME)
    assert operator.cluster.kube.get("ValidatingAdmissionPolicyBinding", NAME)
    assert "deletionTimestamp" not in job.get()["metadata"]
    assert worker in map(name_of, job.pods("map"))


def install_for_listed_namespaces_with_the_demo_store(operator, sandbox, unlisted):
    demo = {"enabled": True, "image": sandbox.cluster.provider.minio_image(), "runAsUser": OPENSHIFT_UID}

    operator.install(
        namespaces=[sandbox.namespace, "default"],
        networkPolicy={"enabled": True},
        demoMinio=demo,
        storage={},
        cleanup={"afterSeconds": 0},
    )

    account = f"system:serviceaccount:{operator.kube.namespace}:{NAME}"
    assert not unlisted.kube.as_user(account).may("create", "pods")
    assert len(sandbox.kube.list("NetworkPolicy")) == 1


def run_an_example_on_the_demo_store(operator, sandbox):
    wait_for(lambda: operator.kube.get("Deployment", f"{NAME}-minio")["status"].get("readyReplicas"), "the demo MinIO")

    example = sandbox.kube.create(yaml.safe_load((ROOT / "examples/inline.yaml").read_text()))

    status = sandbox.job(name_of(example)).wait_succeeded()
    assert status["resolved"]["storage"]["secretName"] == f"{NAME}-minio"
    assert "license" in dict(status["result"])


def check_metrics(operator, job):
    pod = leader(operator)
    wait_for(lambda: metric(operator, pod, "kubereduce_jobs_finished_total") == 2, "both jobs to be counted")
    labels = str([sample.labels for sample in samples(operator, pod)])
    for unbounded in (job.name, job.uid):
        assert unbounded not in labels
    charged = {it.name: it.value for it in samples(operator, pod) if it.labels == {"namespace": job.sandbox.namespace}}
    for name in ("cpu_seconds", "store_requests", "store_read_bytes", "store_written_bytes"):
        assert charged[f"kubereduce_{name}_total"] > 0


def delete_and_leave_only_the_output(job):
    """With the store that the job started with, which is no longer the default."""
    sandbox, output = job.sandbox, job.sandbox.bucket.keys("out/")
    assert job.scratch()

    job.delete()

    wait_for(lambda: not sandbox.bucket.keys("_kubereduce/"), "the clean-up")
    assert sandbox.bucket.keys("out/") == output


def leader(operator):
    """The pod that holds the Lease, if it exists."""
    holder = operator.kube.get("Lease", NAME)["spec"].get("holderIdentity")
    return holder if holder in map(name_of, operator.pods()) else None


def samples(operator, pod):
    families = text_string_to_metric_families(operator.kube.call_pod(pod, 8080, "/metrics"))
    return [sample for family in families for sample in family.samples]


def metric(operator, pod, name):
    return sum(sample.value for sample in samples(operator, pod) if sample.name == name)
