"""The commands' use of the Kubernetes API, against a server of the test's own on loopback.

A real one cannot be made to drop a watch, to lack the CRD or to say what it was asked.
"""

import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from kubereduce.spec import API_VERSION

JOBS, CORE = f"/apis/{API_VERSION}/namespaces/team/mapreducejobs", "/api/v1/namespaces/team"
ABSENT = (404, {"reason": "NotFound", "message": "not found"})


def job(**status):
    metadata = {"name": "count", "uid": "u1", "resourceVersion": "7"}
    return {"kind": "MapReduceJob", "metadata": metadata, "spec": {"program": {"builtin": "grep"}}, "status": status}


@pytest.fixture
def server(folder):
    """`answers` has a list of `(code, body)` for each `METHOD path`, whose last is repeated. None hangs up."""
    state = SimpleNamespace(answers={}, asked=[], watched=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            assert self.headers["Authorization"] == "Bearer secret"
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = f"{self.command} {urlsplit(self.path).path}"
            state.asked.append((request, body and json.loads(body)))
            if "watch=true" in self.path:
                state.watched.set()
            waiting = state.answers.get(request, [ABSENT])
            if answer := waiting.pop(0) if waiting[1:] else waiting[0]:
                self.send_response(answer[0])
                self.end_headers()
                self.wfile.write((answer[1] if isinstance(answer[1], str) else json.dumps(answer[1])).encode())

        do_GET = do_POST = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        kubeconfig = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a", "namespace": "team"}}],
            "clusters": [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{http.server_port}"}}],
            "users": [{"name": "a", "user": {"token": "secret"}}],
        }
        folder.write("kubeconfig", json.dumps(kubeconfig))
        folder.env["KUBECONFIG"] = folder.path / "kubeconfig"
        yield state
        http.shutdown()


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


def test_logs_are_merged_and_a_pod_that_has_not_started_has_none(folder, server):
    long = "x" * 5_000_000
    server.answers = {
        f"GET {JOBS}/count": [(200, job(phase="Mapping"))],
        f"GET {CORE}/pods": [(200, {"metadata": {}, "items": [{"metadata": {"name": name}} for name in "abc"]})],
        f"GET {CORE}/pods/a/log": [(200, f"2027-01-01T00:00:01Z one\n2027-01-01T00:00:03Z {long}")],
        f"GET {CORE}/pods/b/log": [(200, "2027-01-01T00:00:02Z two\n")],
        f"GET {CORE}/pods/c/log": [(400, {"reason": "BadRequest", "message": "waiting to start"})],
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
