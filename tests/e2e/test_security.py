"""Least privilege: who may run jobs, what a job's pods hold, and what they refuse."""

import base64
import json

import pytest

from kubereduce.engine.protocol.control import KEY_FILE
from tests.e2e.harness import ApiError, wait_for
from tests.e2e.harness.bucket import CREDENTIALS, SECRET_NAME
from tests.e2e.harness.kube import name_of, plural
from tests.e2e.harness.release import NAME, NAMESPACE
from tests.e2e.harness.words import GATED_WORDCOUNT, KEPT_APART, assert_counts, put_text

GROUP = "kubereduce.dev"


def grant(sandbox, user, group, resources, verbs):
    """The API as that user, once the grant has taken effect."""
    metadata = {"name": f"{user}-{resources[0]}"}
    rule = {"apiGroups": [group], "resources": resources, "verbs": verbs}
    sandbox.kube.create({"kind": "Role", "metadata": metadata, "rules": [rule]})
    view = bind(sandbox, user, "Role", metadata["name"])
    wait_for(lambda: view.may(verbs[0], resources[0], group), f"{user}'s role to take effect")
    return view


def bind(sandbox, user, kind, role):
    binding = {
        "kind": "RoleBinding",
        "metadata": {"generateName": f"{user}-"},
        "roleRef": {"kind": kind, "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }
    sandbox.kube.create(binding)
    return sandbox.kube.as_user(user)


def refusal(call, *arguments):
    try:
        call(*arguments)
    except ApiError as error:
        return str(error)
    return ""


def key_of(job):
    secrets = [secret for secret in job.kube.list("Secret") if job.uid in json.dumps(secret["metadata"])]
    return base64.b64decode(secrets[0]["data"][KEY_FILE])


@pytest.mark.parametrize("kind", ["MapReduceJob", "ScheduledMapReduceJob"])
def test_only_those_who_may_create_pods_may_create_or_edit_jobs(sandbox, kind):
    spec = sandbox.manifest({"builtin": "wordcount"})["spec"]
    if kind == "ScheduledMapReduceJob":
        spec = {"schedule": "@yearly", "jobTemplate": {"spec": spec}}
    manifest = {"kind": kind, "metadata": {"name": "held"}, "spec": spec | {"suspend": True}}
    user = grant(sandbox, "analyst", GROUP, [plural(kind), f"{plural(kind)}/status"], ["create", "patch"])
    because = f"analyst needs permission to create pods in namespace {sandbox.namespace}"

    # A policy takes a moment to load after the chart is installed.
    assert because in wait_for(lambda: refusal(user.create, manifest, True), "the admission policy to refuse")
    sandbox.kube.create(manifest)
    assert because in refusal(user.patch, kind, "held", {"spec": {"suspend": False}})
    assert because in refusal(user.patch, kind, "held", {"metadata": {"labels": {"queue": "urgent"}}})
    assert because in refusal(user.request, "PATCH", user.path(kind, "held", "status"), {"status": {"message": "mine"}})
    # What the garbage collector does, and it may not create pods either.
    for finalizers in (["example.com/hold"], None):
        assert refusal(user.patch, kind, "held", {"metadata": {"finalizers": finalizers}}) == ""

    grant(sandbox, "analyst", "", ["pods"], ["create"])
    assert refusal(user.create, manifest | {"metadata": {"name": "own"}}) == ""


def test_the_built_in_view_and_edit_roles_cover_jobs(sandbox):
    viewer, editor = bind(sandbox, "viewer", "ClusterRole", "view"), bind(sandbox, "editor", "ClusterRole", "edit")

    for resource in ("mapreducejobs", "scheduledmapreducejobs"):
        for user, verb in ((viewer, "list"), (editor, "list"), (editor, "create"), (editor, "delete")):
            wait_for(lambda: user.may(verb, resource, GROUP), f"{user.user} to {verb} {resource}")  # noqa: B023
        assert not viewer.may("create", resource, GROUP)
        assert not editor.may("patch", resource, GROUP, "status")


def test_the_operator_can_read_no_secret_and_enter_no_pod(sandbox):
    operator = sandbox.kube.as_user(f"system:serviceaccount:{NAMESPACE}:{NAME}")

    assert operator.may("create", "pods")
    for view in (operator, operator.within(NAMESPACE)):
        for verb in ("get", "list", "watch", "update", "patch"):
            assert not view.may(verb, "secrets")
        assert not view.may("get", "configmaps")
        assert not view.may("create", "pods", subresource="exec")


def test_job_pods_have_no_api_token_no_root_and_no_writable_image(sandbox):
    sandbox.kube.create(
        {"kind": "ServiceAccount", "metadata": {"name": "cloud"}, "automountServiceAccountToken": True},
    )
    program = """
        import os

        def privileges():
            return {
                "role": os.environ["KUBEREDUCE_ROLE"],
                "token": os.path.exists("/var/run/secrets/kubernetes.io"),
                "root": os.getuid() == 0,
                "writable": not os.statvfs("/").f_flag & os.ST_RDONLY,
            }

        def main(job):
            mapper = lambda key, value: [(key, privileges())]
            reducer = lambda key, values: [(key, [*values, privileges()])]
            [(_, workers)] = job.read().map_reduce(mapper, reducer).collect()
            return [privileges(), *workers]
    """
    sandbox.bucket.put("in/a.txt", b"one line\n")

    status = sandbox.submit(program, output=None, serviceAccountName="cloud", reduce=KEPT_APART).wait_succeeded()

    nothing = {"token": False, "root": False, "writable": False}
    assert status["result"] == [{"role": role} | nothing for role in ("coordinator", "map", "reduce")]


NEIGHBOUR = """
    import http.client
    from pathlib import Path

    from kubereduce.engine.protocol import control, tls
    from kubereduce.engine.protocol.certificate import derive
    from kubereduce.launch.host.channel import Channel, CoordinatorLost

    def poll(address, key):
        where = {"host": address, "port": control.CONTROL_PORT, "timeout": 60}
        if key:
            connection = http.client.HTTPSConnection(**where, context=tls.client_context(derive(key, "polls")))
        else:
            connection = http.client.HTTPConnection(**where)
        try:
            connection.request("POST", "/poll", b"{}")
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None

    def connects(address, key):
        try:
            Channel(tls.Dialler((address, control.TASK_PORT), derive(key, "tasks"))).close()
        except CoordinatorLost:
            return False
        return True

    def main(job, address: str, its_key: str):
        keys = {"plain": b"", "own": Path(control.JOB_DIR, control.KEY_FILE).read_bytes(), "its": its_key.encode()}
        return {name: [poll(address, key), connects(address, key)] for name, key in keys.items()}
"""


def test_a_coordinator_answers_only_to_its_own_jobs_key_and_no_secret_is_ever_shown(cluster, sandbox):
    expected = put_text(sandbox.bucket, files=1)
    job = sandbox.submit(GATED_WORDCOUNT, speculation=False)
    sandbox.gate("map").open()
    sandbox.gate("reduce").wait()
    key = key_of(job)
    params = {"address": job.pods("coordinator")[0]["status"]["podIP"], "its_key": key.decode()}

    answers = sandbox.submit(NEIGHBOUR, name="neighbour", output=None, params=params).wait_succeeded()["result"]

    assert answers == {"plain": [None, False], "own": [None, False], "its": [200, True]}
    shown = [sandbox.kube.logs(name_of(pod)) for pod in job.pods() if pod["status"]["phase"] == "Running"]
    sandbox.gate("reduce").open()
    job.wait_succeeded()
    assert_counts(job.output(), expected)
    shown += [cluster.operator.logs(), json.dumps([job.get(), job.events(), job.pods_seen()])]
    shown += [sandbox.bucket.get(name).decode("latin-1") for name in sandbox.bucket.keys(f"_kubereduce/{job.uid}/")]
    for secret in (CREDENTIALS["AWS_SECRET_ACCESS_KEY"], key.decode()):
        assert not [text for text in shown if secret in text]


def test_refused_credentials_fail_the_job_without_being_shown(cluster, sandbox):
    wrong = {"AWS_ACCESS_KEY_ID": "an-unknown-key-id", "AWS_SECRET_ACCESS_KEY": "a-very-private-phrase"}
    sandbox.kube.create({"kind": "Secret", "metadata": {"name": "wrong"}, "stringData": wrong})
    put_text(sandbox.bucket)

    job = sandbox.submit({"builtin": "wordcount"}, storage={"secretName": "wrong"}, maxAttempts=1)

    assert "check AWS_ACCESS_KEY_ID" in job.wait_failed()["error"]["message"]
    shown = json.dumps([job.get(), job.events(), job.pods_seen(), sandbox.recorder.crash_logs, cluster.operator.logs()])
    for secret in wrong.values():
        assert secret not in shown


def test_pods_reach_each_bucket_with_its_own_credentials_or_with_none(sandbox):
    """The job's own would be refused. It also shows a real CPU limit to the local runner's count of cores."""
    wrong = dict.fromkeys(CREDENTIALS, "not-for-these-buckets")
    sandbox.kube.create({"kind": "Secret", "metadata": {"name": "wrong"}, "stringData": wrong})
    sandbox.bucket.put("open/a.txt", b"public\n")
    sandbox.bucket.make_public("open/")
    real = {"realName": sandbox.bucket.name, "endpoint": sandbox.storage["endpoint"]}
    program = """
        from kubereduce.launch.local.cores import cores

        def main(job):
            job.read().map(lambda path, line: [(line, 1)]).write()
            return cores()
    """

    job = sandbox.submit(
        program,
        input={"paths": ["s3://open/open/a.txt"]},
        output={"path": "s3://theirs/out/"},
        storage={"secretName": "wrong"},
        buckets=[real | {"name": "open", "anonymous": True}, real | {"name": "theirs", "secretName": SECRET_NAME}],
        coordinator={"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": 1}}},
    )

    assert job.wait_succeeded()["result"] == 1
    assert sandbox.bucket.pairs("out") == [("public", 1)]


def test_a_tampered_scratch_object_is_never_loaded(sandbox):
    program = """
        import random

        def mapper(path, line):
            if line == "hold":
                hold("second-file")
            else:  # Too big to travel inside the task's report.
                yield line, random.Random(0).randbytes(2_000_000)

        def reducer(key, values):
            hold("loaded")
            yield key, len(list(values))
    """
    sandbox.bucket.put("in/a.txt", b"data\n")
    sandbox.bucket.put("in/b.txt", b"hold\n")
    loaded = sandbox.gate("loaded").open()
    job = sandbox.submit(program, input={"splitSize": 5}, map={"parallelism": 1}, speculation=False, maxAttempts=1)
    sandbox.gate("second-file").wait()
    [shuffled] = wait_for(lambda: sandbox.bucket.keys(f"_kubereduce/{job.uid}/data/"), "the first task's output")

    data = bytearray(sandbox.bucket.get(shuffled))
    data[len(data) // 2] ^= 1
    sandbox.bucket.put(shuffled, bytes(data))
    sandbox.gate("second-file").open()

    message = job.wait_failed()["error"]["message"]
    assert shuffled in message
    assert "tampered" in message
    assert loaded.arrivals() == []
    assert sandbox.bucket.keys("out/") == []
