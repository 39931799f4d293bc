"""A Kubernetes API server on loopback that answers from a script, and remembers what it was asked."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

from kubereduce.spec import API_VERSION

JOBS, CORE = f"/apis/{API_VERSION}/namespaces/team/mapreducejobs", "/api/v1/namespaces/team"
ABSENT = (404, {"reason": "NotFound", "message": "not found"})


def job(**status):
    metadata = {"name": "count", "uid": "u1", "resourceVersion": "7"}
    return {"kind": "MapReduceJob", "metadata": metadata, "spec": {"program": {"builtin": "grep"}}, "status": status}


@contextmanager
def scripted_server(kubeconfig_file):
    """`answers` has a list of `(code, body)` for each `METHOD path`, whose last is repeated. None hangs up.

    An answer may also be a function of the request's body.
    """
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
                answer = answer(json.loads(body)) if callable(answer) else answer
                self.send_response(answer[0])
                self.end_headers()
                self.wfile.write((answer[1] if isinstance(answer[1], str) else json.dumps(answer[1])).encode())

        def log_message(self, *_):
            pass

        do_GET = do_POST = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        kubeconfig = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a", "namespace": "team"}}],
            "clusters": [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{http.server_port}"}}],
            "users": [{"name": "a", "user": {"token": "secret"}}],
        }
        kubeconfig_file.write_text(json.dumps(kubeconfig))
        try:
            yield state
        finally:
            http.shutdown()


def created(**status):
    """Answers a POST with the job that it holds."""
    return lambda body: (201, body | {"metadata": body["metadata"] | {"uid": "u1"}, "status": status})


def posted(server, path=JOBS):
    return [body for request, body in server.asked if request == f"POST {path}"]
