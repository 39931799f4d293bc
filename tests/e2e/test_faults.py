"""Pods, nodes and the operator are lost in the middle of tasks, and the answer is still right."""

import uuid
from contextlib import contextmanager

from kubernetes.utils import parse_quantity

from tests.e2e.harness import ApiError, Sandbox, wait_for
from tests.e2e.harness.kube import condition_of, name_of
from tests.e2e.harness.nodes import Nodes
from tests.support.stepped_job import SteppedJob, names, reasons

ONE_OF_EACH = {"map": {"parallelism": 1}, "reduce": {"parallelism": 1}}


def test_killing_the_coordinator_the_operator_and_both_redoes_no_finished_task(sandbox, operator):
    steps = SteppedJob(sandbox, "abc").open("a")
    job = steps.submit(maxAttempts=1, **ONE_OF_EACH)

    worker = steps.gates["b"].wait().pod
    steps.wait_journalled(job, 1)
    sandbox.kube.delete("Pod", name_of(*job.pods("coordinator")), force=True)
    assert steps.gates["b"].wait(2).pod == worker

    operator.kill()
    steps.open("b")
    job.wait_status(lambda status: status["map"]["done"] == 2, "the new operator to report")
    assert steps.gates["c"].wait().pod == worker

    steps.wait_journalled(job, 2)
    operator.stop()
    sandbox.kube.delete("Pod", name_of(*job.pods("coordinator")), force=True)
    sandbox.kube.delete("Pod", worker, force=True)
    operator.start()
    steps.gates["c"].wait(2)
    steps.open()

    steps.assert_right(job)
    assert [steps.runs(gate) for gate in "abc"] == [1, 2, 2]
    assert [len(job.pods_seen(role)) for role in ("coordinator", "map")] == [3, 2]
    assert len(set(names(job.pods_seen()))) == len(job.pods_seen())
    job.wait_no_pods()


def test_a_worker_joins_the_next_coordinator_with_its_cache(sandbox):
    program = """
        import os, random

        def noise(path, line):
            yield os.getpid(), random.Random(0).randbytes(1_000_000)  # Too big to travel inside a report.

        def main(job):
            cached = job.read().map(noise).cache()
            hold("cached")
            return cached.map(lambda process, data: [(process == os.getpid(), len(data))]).collect()
    """
    steps, gate = SteppedJob(sandbox, "a"), sandbox.gate("cached")
    job = steps.submit(program=program, output=None, maxAttempts=1)
    gate.wait()
    steps.wait_journalled(job, 1)

    sandbox.kube.delete("Pod", name_of(*job.pods("coordinator")), force=True)
    gate.wait(2)
    [stored] = sandbox.bucket.keys(f"_kubereduce/{job.uid}/data/")
    sandbox.bucket.put(stored, b"")  # Only the worker's memory has the pairs now.
    gate.open()

    assert job.wait_succeeded()["result"] == [[True, 1_000_000]]
    assert [len(job.pods_seen(role)) for role in ("coordinator", "map", "reduce")] == [2, 1, 0]


def test_a_job_and_a_namespace_can_be_deleted_while_the_operator_is_down(cluster, sandbox, operator):
    other = Sandbox(cluster)
    job, _ = (each.submit("def main(job): hold('main')", output=None) for each in (sandbox, other))
    for each in (sandbox, other):
        each.gate("main").wait()
    operator.stop()

    job.delete()
    cluster.kube.delete("Namespace", other.namespace)
    assert job.get() is None
    job.wait_no_pods()
    wait_for(lambda: names(sandbox.kube.list("Secret")) == ["s3"], "the job's Secret to go")
    wait_for(lambda: not cluster.kube.get("Namespace", other.namespace), "the namespace to go")
    other.close()


def most_of(cluster, node):
    """Resources of which the node can hold only one pod."""
    allocatable = cluster.kube.get("Node", node)["status"]["allocatable"]["memory"]
    return {"resources": {"requests": {"memory": int(parse_quantity(allocatable)) * 6 // 10}}}


def test_tasks_leave_a_node_that_is_cut_off_and_its_return_changes_nothing(cluster, sandbox, nodes):
    steps = SteppedJob(sandbox, "a")
    near_second = {"rules": [{"prefix": sandbox.bucket.url("in/"), "nodeSelector": nodes.selector(nodes.second)}]}
    on_first = {"template": {"spec": {"nodeSelector": nodes.selector(nodes.first)}}}
    large = most_of(cluster, nodes.first)
    job = steps.submit(maxAttempts=1, locality=near_second, coordinator=on_first, map=large, reduce=on_first | large)
    assert steps.gates["a"].wait().node == nodes.second
    wait_for(lambda: any("nodeName" in pod["spec"] for pod in job.pods("reduce")), "an idle pod in the only other room")

    nodes.cut_off(nodes.second)
    assert steps.gates["a"].wait(2).node == nodes.first
    assert is_ready(sandbox, nodes.second), "the task should move before Kubernetes has noticed"
    assert len(job.pods_seen("map")) <= 3, "at most one replacement may try the silent node"
    steps.open("a")
    steps.gates["reduce"].wait()
    nodes.bring_back(nodes.second)  # The old attempt is still running there, and its gate is open.
    steps.open()

    assert steps.assert_right(job)["map"]["failed"] == 0
    job.wait_no_pods()


def test_a_job_moves_whole_from_a_node_that_stops(sandbox, nodes):
    steps = SteppedJob(sandbox, "ab").open("a")
    [(label, host)] = nodes.selector(nodes.second).items()
    second = {"weight": 10, "preference": {"matchExpressions": [{"key": label, "operator": "In", "values": [host]}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [second]}}
    job = steps.submit(maxAttempts=1, template={"spec": {"affinity": affinity}}, **ONE_OF_EACH)
    steps.gates["b"].wait()
    steps.wait_journalled(job, 1)
    assert {pod["spec"]["nodeName"] for pod in job.pods("coordinator") + job.pods("map")} == {nodes.second}

    nodes.stop(nodes.second)
    assert steps.gates["b"].wait(2).node == nodes.first
    steps.open()

    steps.assert_right(job)
    assert steps.runs("a") == 1
    job.wait_no_pods()  # With no kubelet to confirm that they have stopped.


def test_eviction_preemption_and_drain_spend_no_attempt(cluster, sandbox, nodes):
    large = most_of(cluster, nodes.second)
    on_second = {"nodeSelector": nodes.selector(nodes.second)}
    steps = SteppedJob(sandbox, "a")
    job = steps.submit(maxAttempts=1, map=large, template={"spec": on_second})

    sandbox.kube.evict(steps.gates["a"].wait().pod)
    preempted = steps.gates["a"].wait(2).pod

    priority = f"e2e-{uuid.uuid4().hex[:8]}"
    cluster.kube.create({"kind": "PriorityClass", "metadata": {"name": priority}, "value": 1000})
    try:
        urgent = idle_pod("urgent", cluster.access.image, large["resources"], priorityClassName=priority, **on_second)
        sandbox.kube.create(urgent)
        job.wait_status(lambda status: status.get("waiting", {}).get("reason") == "Unschedulable", "preemption")
        wait_for(lambda: preempted not in names(job.pods()), "the preempted pod to go")
        sandbox.kube.delete("Pod", "urgent", force=True)
    finally:
        cluster.kube.delete("PriorityClass", priority)
    steps.gates["a"].wait(3)

    nodes.cordon(nodes.second)
    own_pods = f"--pod-selector=kubereduce.dev/job-uid={job.uid}"
    cluster.kubectl("drain", nodes.second, own_pods, "--delete-emptydir-data")
    cluster.kubectl("uncordon", nodes.second)
    steps.gates["a"].wait(4)
    steps.open()

    status = steps.assert_right(job)
    assert (status["map"]["failed"], status.get("failures"), status["pods"].get("crashes")) == (0, None, None)
    assert {"WorkerLost", "CoordinatorLost"} <= reasons(job)


def test_failing_api_calls_only_delay_a_job(cluster, sandbox):
    steps = SteppedJob(sandbox, "a")
    job = steps.submit(maxAttempts=1, **ONE_OF_EACH)
    worker = steps.gates["a"].wait().pod

    with failing(sandbox, "CREATE", "pods", lambda: sandbox.kube.create(idle_pod("probe", "image", {}), dry_run=True)):
        sandbox.kube.delete("Pod", worker, force=True)
        job.wait_status(lambda status: status.get("waiting", {}).get("reason") == "ApiError", "the error to show")
    steps.gates["a"].wait(2)

    def write_status():
        sandbox.kube.request("PATCH", sandbox.kube.path("MapReduceJob", job.name, "status"), {}, dryRun="All")

    with failing(sandbox, "UPDATE", "mapreducejobs/status", write_status):
        steps.open()
        wait_for(lambda: "final.json" in job.scratch(), "the job to end")
        assert job.status()["phase"] != "Succeeded" and job.pods("coordinator")

    steps.assert_right(job)
    job.wait_no_pods()
    assert [len(job.pods_seen(role)) for role in ("coordinator", "map", "reduce")] == [1, 2, 0]


def test_a_pod_that_its_node_rejects_has_no_container_status_and_is_replaced_at_no_cost(cluster, sandbox):
    nodes = Nodes(cluster)
    sandbox.bucket.put("in/a.txt", "line\n")
    by_hand = {"spec": {"schedulerName": "by-hand", "nodeSelector": nodes.selector(nodes.first)}}
    job = sandbox.submit("def mapper(path, line): yield line, 1", map={"template": by_hand}, maxAttempts=1)

    for node in (nodes.second, nodes.first):
        [pod] = wait_for(lambda: [pod for pod in job.pods("map") if "nodeName" not in pod["spec"]], "a new map pod")
        binding = {"metadata": {"name": name_of(pod)}, "target": {"name": node}}
        sandbox.kube.request("POST", sandbox.kube.path("Pod", name_of(pod), "binding"), binding)

    assert job.wait_succeeded()["map"]["failed"] == 0
    assert job.output() == [("line", 1)]
    job.wait_no_pods()
    rejected, _ = job.pods_seen("map")
    assert (rejected["status"]["phase"], rejected["status"].get("containerStatuses")) == ("Failed", None)


@contextmanager
def failing(sandbox, operation, resource, probe):
    """Meanwhile such calls in the sandbox get a 500, from a webhook whose Service does not exist."""
    webhook = {
        "name": "absent.e2e.kubereduce.dev",
        "clientConfig": {"service": {"namespace": sandbox.namespace, "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": sandbox.namespace}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }

    def in_force():
        try:
            probe()
        except ApiError as error:
            return error.status == 500
        return False

    kind = "ValidatingWebhookConfiguration"
    sandbox.cluster.kube.create({"kind": kind, "metadata": {"name": sandbox.namespace}, "webhooks": [webhook]})
    try:
        wait_for(in_force, "the webhook to be in force")
        yield
    finally:
        sandbox.cluster.kube.delete(kind, sandbox.namespace)


def is_ready(sandbox, node):
    return condition_of(sandbox.cluster.kube.get("Node", node), "Ready")


def idle_pod(name, image, resources, **spec):
    container = {
        "name": "idle",
        "image": image,
        "command": ["sleep", "inf"],
        "resources": resources,
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    restricted = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    spec |= {"containers": [container], "securityContext": restricted}
    return {"kind": "Pod", "metadata": {"name": name}, "spec": spec}
