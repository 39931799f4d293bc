"""A package index on the loopback interface, holding wheels that the test makes up."""

import functools
import http.server
import os
import threading
import zipfile
from contextlib import contextmanager


class Index:
    def __init__(self, folder):
        self.folder = folder
        self.url = None
        self.requests = []
        self.outages = 0  # So many requests are yet to fail, in a way that pip itself does not retry.

    def add(self, name, version, source="", requires=()):
        """A wheel of one module, which has `VERSION` and whatever `source` defines."""
        (self.folder / name).mkdir(exist_ok=True)
        info = f"{name}-{version}.dist-info"
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        with zipfile.ZipFile(self.folder / name / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", f"VERSION = {version!r}\n{source}")
            wheel.writestr(f"{info}/METADATA", "\n".join([*fields, *(f"Requires-Dist: {each}" for each in requires)]))
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")


@contextmanager
def serve_index(folder, host="127.0.0.1"):
    index = Index(folder)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if index.outages:
                index.outages -= 1
                self.send_error(504)
            else:
                super().do_GET()

        def log_request(self, *_):
            index.requests.append(self.path)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer((host, 0), functools.partial(Handler, directory=folder)) as server:
        index.url = f"http://{host}:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield index
        finally:
            server.shutdown()


def isolate_pip(monkeypatch):
    """Leaves pip no index to ask but the one that a test names."""
    for name in list(os.environ):
        if name.startswith("PIP_") or name.lower().endswith("_proxy") or name == "KUBEREDUCE_PACKAGE_INDEX":
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", "file:///nonexistent")
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")


def header(*requirements):
    return f"# /// script\n# dependencies = {list(requirements)!r}\n# ///\n"
