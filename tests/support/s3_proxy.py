"""An HTTP proxy in front of a real S3 server, which counts requests, delays them and injects faults.

    proxy.latency = 0.03
    proxy.fault = throttle(per_second=100)
    proxy.fault = lambda request: Reply(503, "SlowDown") if request.method == "PUT" else None
    proxy.fault = once(LOSE_ANSWER, lambda request: request.key.endswith("_SUCCESS"))

`fault` runs before the request is forwarded, so it may also block, kill a process or change an object.
`tally(proxy.requests)` says what a job cost.
"""

import http.client
import socket
import ssl
import threading
import time
from collections import Counter, defaultdict, deque
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

DROP = "drop"  # Hang up without forwarding.
LOSE_ANSWER = "lose answer"  # Forward, then hang up.
CUT_BODY = "cut body"  # Forward, and hang up halfway through the answer's body.
IGNORE_CONDITION = "ignore condition"  # Answer 200 where the server answered 412.


@dataclass
class Reply:
    """An S3 error, or any other body, in place of the server's answer."""

    status: int
    code: str = ""
    message: str = ""
    body: str | None = None

    def encode(self):
        error = f"<Error><Code>{self.code}</Code><Message>{self.message}</Message></Error>"
        return (error if self.body is None else self.body).encode()


@dataclass
class Request:
    method: str
    key: str
    query: str
    headers: Message
    bytes_up: int = 0
    bytes_down: int = 0
    status: int | None = None
    began: float = field(default_factory=time.monotonic)
    answered: float = float("inf")

    @property
    def kind(self):
        """The name of the S3 operation."""
        asks = parse_qs(self.query, keep_blank_values=True)
        if "uploadId" in asks:
            ends = {"POST": "CompleteMultipartUpload", "DELETE": "AbortMultipartUpload", "GET": "ListParts"}
            return ends.get(self.method, "UploadPartCopy" if "x-amz-copy-source" in self.headers else "UploadPart")
        if "uploads" in asks:
            return "CreateMultipartUpload" if self.method == "POST" else "ListMultipartUploads"
        if "delete" in asks:
            return "DeleteObjects"
        if "list-type" in asks:
            return "ListObjectsV2"
        return "CopyObject" if "x-amz-copy-source" in self.headers else f"{self.method.title()}Object"

    @property
    def is_write(self):
        return self.method in ("PUT", "POST") and self.query != "delete"


def once(fault, when):
    """A `Proxy.fault` that strikes only the first request for which `when` holds."""
    unspent = threading.Lock()
    return lambda request: fault if when(request) and unspent.acquire(blocking=False) else None


def throttle(per_second, prefix_of=lambda key: key.rpartition("/")[0], clock=time.monotonic):
    """A `Proxy.fault` that answers SlowDown once a prefix has had its requests for the last second."""
    admitted, lock = defaultdict(deque), threading.Lock()

    def fault(request):
        with lock:
            now, recent = clock(), admitted[prefix_of(request.key)]
            while recent and recent[0] <= now - 1:
                recent.popleft()
            if len(recent) >= per_second:
                return Reply(503, "SlowDown")
            recent.append(now)
            return None

    return fault


def like_ceph(request):
    """A `Proxy.fault`: a PUT's condition fails if its ETag is quoted, even the right one."""
    return (
        Reply(412, "PreconditionFailed")
        if request.method == "PUT" and '"' in request.headers.get("If-Match", "")
        else None
    )


def like_r2():
    """A `Proxy.fault`: an upload completes only if its parts have one size, but for a last that is no larger."""
    uploads = defaultdict(dict)

    def fault(request):
        asks = {name: values[0] for name, values in parse_qs(request.query).items()}
        if "partNumber" in asks:
            first, _, last = request.headers.get("x-amz-copy-source-range", "").removeprefix("bytes=").partition("-")
            uploads[asks["uploadId"]][int(asks["partNumber"])] = (
                int(last) - int(first) + 1 if last else request.bytes_up
            )
        if request.kind == "CompleteMultipartUpload":
            sizes = [size for _, size in sorted(uploads[asks["uploadId"]].items())]
            if len(set(sizes[:-1])) > 1 or sizes[-1] > sizes[0]:
                return Reply(400, "InvalidPart")
        return None

    return fault


def requester_pays(request):
    """A `Proxy.fault`: only those who sign, and agree to pay, are served."""
    agrees = request.headers["x-amz-request-payer"] == "requester"
    return (
        None
        if agrees and "x-amz-request-payer" in request.headers.get("Authorization", "")
        else Reply(403, "AccessDenied")
    )


@dataclass
class Tally:
    requests: int
    kinds: Counter
    throttled: int
    bytes_up: int
    bytes_down: int
    chain: list  # The most requests of which each began after the one before was answered.


def tally(requests):
    """The chain needs a latency, without which requests that were sent together may not overlap."""
    chain = []
    for request in sorted(requests, key=lambda request: request.answered):
        if not chain or request.began >= chain[-1].answered:
            chain.append(request)
    return Tally(
        requests=len(requests),
        kinds=Counter(request.kind for request in requests),
        throttled=sum(request.status == 503 for request in requests),
        bytes_up=sum(request.bytes_up for request in requests),
        bytes_down=sum(request.bytes_down for request in requests),
        chain=chain,
    )


class Proxy:
    def __init__(self, upstream, certificate=None, latency=0.0):
        """`certificate` is a PEM file with its key, for a proxy that speaks TLS."""
        self.upstream = urlsplit(upstream).netloc
        self.latency = latency  # Seconds that are added to each request.
        self.requests = []
        self.fault = lambda request: None
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.endpoint = f"{'https' if certificate else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):  # Tests kill their clients.
            super().handle()

    def relay(self):
        proxy = self.server.proxy
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            return self.hang_up()
        target = urlsplit(self.path)
        key = unquote(target.path[1:].partition("/")[2])
        request = self.asked = Request(self.command, key, target.query, self.headers, bytes_up=length)
        proxy.requests.append(request)
        time.sleep(proxy.latency)
        fault = proxy.fault(request)
        if fault == DROP:
            return self.hang_up()
        if isinstance(fault, Reply):
            return self.answer(fault.status, {"Content-Length": len(fault.encode())}, fault.encode())
        status, headers, data = self.forward(proxy.upstream, body)
        if fault == LOSE_ANSWER:
            return self.hang_up()
        if fault == IGNORE_CONDITION and status == 412:
            return self.answer(200, {"Content-Length": 0}, b"")
        if fault == CUT_BODY and data:
            self.answer(status, headers, data[: len(data) // 2])
            return self.hang_up()
        return self.answer(status, headers, data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def forward(self, upstream, body):
        """The Host header goes through unchanged, because it is signed."""
        with closing(http.client.HTTPConnection(upstream, timeout=120)) as connection:
            sent = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
            connection.request(self.command, self.path, body, sent)
            response = connection.getresponse()
            data = response.read()
        hop_by_hop = ("connection", "transfer-encoding")
        headers = {name.title(): value for name, value in response.getheaders() if name.lower() not in hop_by_hop}
        return response.status, {"Content-Length": len(data)} | headers, data

    def answer(self, status, headers, data):
        self.asked.status, self.asked.answered = status, time.monotonic()
        self.asked.bytes_down = 0 if self.command == "HEAD" else len(data)
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def hang_up(self):
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass
