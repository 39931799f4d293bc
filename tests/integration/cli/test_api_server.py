"""The commands' use of the Kubernetes API, against a server of the test's own on loopback.

A real one cannot be made to drop a watch, to lack the CRD or to say what it was asked.
"""

import signal

import pytest

from tests.support.api_server import ABSENT, CORE, JOBS, job


def test_a_submitted_job_is_followed_through_a_broken_watch(folder, server):
    ended = {"type": "MODIFIED", "object": job(phase="Succeeded", result=42, duration="3s", round=1)}
    server.answers = {
        f"POST {JOBS}": [(201, job())],
        f"POST {CORE}/configmaps": [(201, {})],
        f"GET {JOBS}": [(503, "busy"), (200, '{"type": "MODI'), (200, ended)],
    }
    done = folder.run("submit", "grep", "-i", "s3://b/in", "--name", "count", "--file", "words.txt")
    assert (done.returncode, done.stdout) == (0, "42\n"), done.stderr
    assert done.stderr.splitlines()[-1] == "Succeeded in 3s: 1 round"
    assert dict(server.asked)[f"POST {CORE}/configmaps"]["metadata"]["ownerReferences"][0]["uid"] == "u1"


def test_a_job_whose_files_are_refused_is_deleted(folder, server):
    server.answers = {
        f"POST {JOBS}": [(201, job())],
        f"POST {CORE}/configmaps": [(403, {"reason": "Forbidden", "message": "exceeded quota"})],
        f"DELETE {JOBS}/count": [(200, {})],
    }
    done = folder.run("submit", "grep", "-i", "s3://b/in", "--name", "count", "--file", "words.txt")
    assert (done.returncode, done.stderr) == (1, "error: exceeded quota\n")
    assert dict(server.asked)[f"DELETE {JOBS}/count"]["preconditions"]["uid"] == "u1"


def test_logs_are_merged_and_a_pod_that_has_not_started_or_has_gone_has_none(folder, server):
    long = "x" * 5_000_000
    server.answers = {
        f"GET {JOBS}/count": [(200, job(phase="Mapping"))],
        f"GET {CORE}/pods": [(200, {"metadata": {}, "items": [{"metadata": {"name": name}} for name in "abcd"]})],
        f"GET {CORE}/pods/a/log": [(200, f"2027-01-01T00:00:01Z one\n2027-01-01T00:00:03Z {long}")],
        f"GET {CORE}/pods/b/log": [(200, "2027-01-01T00:00:02Z two\n")],
        f"GET {CORE}/pods/c/log": [(400, {"reason": "BadRequest", "message": "waiting to start"})],
        f"GET {CORE}/pods/d/log": [(200, "unable to retrieve container logs for containerd://0a1b")],
    }
    done = folder.succeed("logs", "mrj/count")
    assert (done.stdout.replace(long, "long"), done.stderr) == ("a | one\nb | two\na | long\n", "")


def test_ctrl_c_leaves_the_job_running(folder, server):
    server.answers = {f"GET {JOBS}/count": [(200, job(phase="Mapping"))], f"GET {JOBS}": [(503, "busy")]}
    with folder.start("follow", "count") as process:
        server.watched.wait()
        process.send_signal(signal.SIGINT)
        assert "The job count goes on in the cluster" in process.communicate()[1]
    assert process.returncode == -signal.SIGINT


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (ABSENT, "there is no job count in the namespace team"),
        ((404, "404 page not found"), "install the kubereduce chart"),
        ((401, {"reason": "Unauthorized"}), "does not accept your credentials"),
        (None, "cannot reach the cluster at http://127.0.0.1:"),
    ],
)
def test_a_refusal_is_explained_in_one_line(folder, server, answer, message):
    server.answers = {f"GET {JOBS}/count": [answer]}
    done = folder.run("follow", "count")
    assert (done.returncode, message in done.stderr, done.stderr.count("\n")) == (1, True, 1), done.stderr
