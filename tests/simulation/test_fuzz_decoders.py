"""Damaged bytes, from a connection or a bucket, give a clear error: never a hang, and never another message."""

import http.client
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from random import Random
from unittest.mock import patch

import msgspec
import pytest

from kubereduce.base.errors import StorageError
from kubereduce.base.progress import Failure
from kubereduce.engine.protocol import control, messages, tasks, tls
from kubereduce.engine.protocol.certificate import derive
from kubereduce.engine.protocol.framing import framed
from kubereduce.engine.recovery import journal
from kubereduce.io.commit import Part
from kubereduce.io.storage import Storage, StorageConfig
from kubereduce.io.storage.scratch import HEADER_BYTES, Extent, Scratch, Stored
from kubereduce.launch.host.channel import Channel, CoordinatorLost
from kubereduce.launch.pod.server import ControlServer
from tests.simulation.store import Store
from tests.support.network import Tapped

pytestmark = pytest.mark.timeout(120)

KEY = b"key"
WORKER = tls.client_context(derive(KEY, "tasks"))
ROUNDS = 1000
RESULT = tasks.TaskResult(7, Stored("1-0", bytes(16), b"inline"), counts={"0.0": {"words": 2.5}}, held=("1-0",))
TO_COORDINATOR = [
    messages.Enlist("pod", "map", 1, "node"),
    messages.Heartbeat(b"a line\n"),
    messages.Ready("pod", "pod/0"),
    messages.Fetch("blob"),
    messages.Finished("1-0", RESULT),
    messages.Finished("1-1", None, tasks.TaskError(Failure("Exception", "boom"), retry=True)),
    messages.Died("pod/0", "Crashed", "signal 11"),
    messages.Leave(),
]
TO_WORKER = [
    messages.Welcome(messages.Setup(StorageConfig(), "s3://data/scratch", messages.Bundle("program"))),
    messages.Assign("1-0", tasks.Task(tasks.ReadCache(Extent("0-0", 0, 9)), [], tasks.Count()), ["0-1"]),
    messages.Fetched(b"code"),
    messages.Kill("pod/0"),
    messages.Stop(),
]
ENTRIES = [
    journal.Remembered("list", b"files"),
    journal.Won("stage", 0, "node", RESULT),
    journal.Failed("stage", 1, Failure("Exception", "boom")),
    journal.Freed(["1-0"]),
    journal.Placed({"node": [0]}),
    journal.Concluded([Part("s3://data/staged", "", 0, "jsonl", 3)], b"{}"),
]


def damaged(data, random):
    while True:
        at, span = random.randrange(len(data)), random.choice([1, 1, 2, 8, 40])
        extreme = random.choice([b"\x00", b"\xff", b"\x91", b"\xdd", b"\xc6", b"[", b"9"]) * random.choice([span, 3000])
        changed = random.choice(
            [
                data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :],
                data[:at] + random.randbytes(span) + data[at + span :],
                data[:at] + extreme + data[at + span :],
                data[:at] + data[at + span :],
                data[: at + span] + data[at:],
                data[:at],
            ]
        )
        if changed != data:
            return changed


def is_well_typed(message, kind):
    """By its bytes, since a NaN equals nothing."""
    encoded = msgspec.msgpack.encode(message)
    return msgspec.msgpack.encode(msgspec.msgpack.decode(encoded, type=kind)) == encoded


class Line:
    """A real `Network`, and connections to it whose bytes on the wire this thread can read and change."""

    def __init__(self, listener):
        self.address = listener.getsockname()
        self.network = Tapped(tls.TlsEntrance(listener, derive(KEY, "tasks")))
        self.events = []

    def pump(self):
        self.events += self.network.exchange(0.001)

    def read(self, client):
        while True:
            self.pump()
            try:
                return client.recv(1 << 16, socket.MSG_DONTWAIT)
            except BlockingIOError:
                continue
            except ConnectionError:
                return b""

    def connect(self):
        client = socket.create_connection(self.address)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return client

    def shake_hands(self, client, context=WORKER):
        """What the client sent, and a function that gives the bytes on the wire of what it would send next."""
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        session, sent = context.wrap_bio(incoming, outgoing), b""
        self.events.clear()
        while not session.version():
            if sent:
                incoming.write(self.read(client)) or incoming.write_eof()
            with suppress(ssl.SSLWantReadError):
                session.do_handshake()
            client.sendall(flight := outgoing.read())
            sent += flight
        return sent, lambda data: session.write(data) and outgoing.read()

    def heard(self):
        """All messages until the connection's end."""
        while not (self.events and self.events[-1][1] is None):
            self.pump()
        return [message for _, message in self.events[:-1]]

    def turns_away(self, client):
        while self.read(client):
            pass
        return self.events == []


@pytest.fixture
def line():
    line = Line(socket.create_server(("127.0.0.1", 0), backlog=1024))
    with closing(line.network):
        yield line


def test_nothing_of_a_message_can_be_read_on_the_wire(line):
    with line.connect() as client:
        greeting, encrypted = line.shake_hands(client)
        client.sendall(wire := encrypted(framed(messages.Heartbeat(b"a private line"))))
    assert line.heard() == [messages.Heartbeat(b"a private line")]
    assert not any(text in greeting + wire for text in (b"private", b"Heartbeat", b"kubereduce"))


def test_a_damaged_stream_gives_the_messages_before_the_damage_and_no_other(line):
    random = Random(0)
    for _ in range(ROUNDS // 2):
        with line.connect() as client, suppress(ConnectionError):
            records = list(map(line.shake_hands(client)[1], map(framed, TO_COORDINATOR)))
            data = damaged(b"".join(records), random)
            cut = random.randrange(len(data) + 1)
            client.sendall(data[:cut])
            line.pump()
            client.sendall(data[cut:])
        assert line.heard() == TO_COORDINATOR[: max(n for n in range(9) if data.startswith(b"".join(records[:n])))]


@pytest.mark.parametrize(("order", "whole"), [([0, 0], 1), ([1, 0], 0), ([0, 2], 1)])
def test_a_repeated_moved_or_dropped_message_ends_the_connection(line, order, whole):
    with line.connect() as client:
        records = list(map(line.shake_hands(client)[1], map(framed, TO_COORDINATOR)))
        client.sendall(b"".join(records[index] for index in order))
        assert line.heard() == TO_COORDINATOR[:whole]


def test_a_malformed_message_in_a_sound_frame_is_refused_by_name(line, capsys):
    random, refused = Random(0), 0
    for _ in range(ROUNDS // 2):
        body = damaged(msgspec.msgpack.encode(random.choice(TO_COORDINATOR)), random) or b"\xc0"
        with line.connect() as client:
            client.sendall(line.shake_hands(client)[1](framed(msgspec.Raw(body))))
        heard = line.heard()
        assert all(is_well_typed(message, messages.ToCoordinator) for message in heard)
        assert ("malformed" in capsys.readouterr().err) == (not heard)
        refused += not heard
    assert refused > ROUNDS / 4


def trusting(context):
    """The client is not to be the one that hangs up."""
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


STRANGERS = {
    "another job's key": trusting(tls.client_context(derive(b"other", "tasks"))),
    "the certificate for polls": trusting(tls.client_context(derive(KEY, "polls"))),
    "no certificate": trusting(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
}


@pytest.mark.parametrize("context", STRANGERS.values(), ids=STRANGERS)
def test_only_a_worker_with_the_key_is_heard(line, context):
    with line.connect() as client:
        with suppress(ConnectionError):  # It may have hung up already.
            client.sendall(line.shake_hands(client, context)[1](framed(TO_COORDINATOR[0])))
        assert line.turns_away(client)


def test_an_older_tls_is_refused(line):
    context = tls.client_context(derive(KEY, "tasks"))
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_2
    with line.connect() as client, pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        line.shake_hands(client, context)


def test_neither_plain_text_nor_a_recorded_connection_is_admitted(line):
    with line.connect() as client:
        greeting, encrypted = line.shake_hands(client)
        client.sendall(wire := encrypted(framed(TO_COORDINATOR[0])))
    assert line.heard() == TO_COORDINATOR[:1]
    for data in (framed(TO_COORDINATOR[0]), greeting + wire):
        line.events.clear()
        with line.connect() as client:
            client.sendall(data)
            assert line.turns_away(client)


def test_callers_that_say_nothing_keep_no_worker_out(line):
    with patch("kubereduce.engine.scheduling.network._MAX_STRANGERS", 20), ExitStack() as stack:
        silent = [stack.enter_context(line.connect()) for _ in range(50)]
        with line.connect() as client:
            client.sendall(line.shake_hands(client)[1](framed(TO_COORDINATOR[0])))
        assert line.heard() == TO_COORDINATOR[:1]
        assert line.read(silent[0]) == b""


def test_a_worker_takes_a_damaged_stream_or_another_jobs_port_for_a_lost_coordinator():
    random, genuine = Random(0), tls.server_context(derive(KEY, "tasks"))
    impostor = tls.server_context(derive(b"other", "tasks"))
    impostor.verify_mode = ssl.CERT_NONE

    def answer(context, change):
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        session = context.wrap_bio(incoming, outgoing, server_side=True)
        with listener.accept()[0] as connection, suppress(OSError):
            while not session.version():
                incoming.write(connection.recv(1 << 16)) or incoming.write_eof()
                with suppress(ssl.SSLWantReadError):
                    session.do_handshake()
                connection.sendall(outgoing.read())
            for message in TO_WORKER:
                session.write(framed(message))
            connection.sendall(change(outgoing.read()))

    def heard_from(context, change=bytes):
        pool.submit(answer, context, change)
        heard = []
        with pytest.raises(CoordinatorLost), closing(Channel(dial)) as channel:
            while True:
                heard.append(channel.receive())
        return heard

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        dial = tls.Dialler(listener.getsockname(), derive(KEY, "tasks"))
        assert (heard_from(genuine), heard_from(impostor)) == (TO_WORKER, [])
        for _ in range(ROUNDS // 4):
            heard = heard_from(genuine, lambda data: damaged(data, random))
            assert heard == TO_WORKER[: len(heard)]


@pytest.fixture
def store():
    with patch.object(Storage, "_s3_store", lambda _: store):
        store = Store()
        yield store


@pytest.fixture
def scratch(store):
    return Scratch(Storage(), "s3://data/job/data", KEY)


def take_over(scratch):
    return journal.DurableJournal(scratch, "s3://data/job/journal", lambda: False)


def test_a_damaged_swapped_or_missing_journal_object_is_never_loaded(store, scratch):
    writer = take_over(scratch)
    for entry in ENTRIES:
        writer.record(entry)
        writer.flush()
    random, whole = Random(0), dict(store.objects)
    assert take_over(scratch).past.concluded == ENTRIES[-1]
    for _ in range(ROUNDS // 4):
        first, second = sorted(random.sample(sorted(whole), 2))
        changes = [{first: damaged(whole[first], random)}, {first: whole[second], second: whole[first]}, {first: None}]
        store.objects = {url: data for url, data in (whole | random.choice(changes)).items() if data is not None}
        with pytest.raises(StorageError, match=f"{first} failed verification"):
            take_over(scratch)


def test_a_sealed_journal_object_of_another_form_is_refused_by_name(store, scratch):
    def load(body):
        store.objects = {"s3://data/job/journal/00000000": scratch.seal("journal", 0, body) + body}
        return take_over(scratch).past

    with pytest.raises(StorageError, match="in format 2, not 1"):
        load(msgspec.msgpack.encode({"version": 2, "entries": ENTRIES}))
    random, body, refused = Random(0), msgspec.msgpack.encode({"version": 1, "entries": ENTRIES}), 0
    for _ in range(ROUNDS):
        try:
            past = load(damaged(body, random))
        except StorageError as error:
            refused += 1
            assert "another version of kubereduce" in str(error)
        else:
            assert all(is_well_typed(entry, journal.Entry) for entries in past.stages.values() for entry in entries)
    assert refused > ROUNDS / 2


@pytest.mark.parametrize("inline_limit", [0, 10_000])
def test_damaged_scratch_gives_only_whole_blocks_in_their_places(store, scratch, inline_limit):
    blocks = [b"one", b"", b"three" * 20, b"one"]
    stored = scratch.write("1-0", [[block] for block in blocks], inline_limit)
    random, whole = Random(0), stored.inline or store.objects[scratch.url("1-0")]
    for _ in range(ROUNDS // 4):
        data, read = damaged(whole, random), []
        store.objects[scratch.url("1-0")] = data
        try:
            read.extend(scratch.read([Extent("1-0", 0, stored.size, data if inline_limit else None)]))
        except StorageError as error:
            assert "failed verification" in str(error) and read == blocks[: len(read)]
        else:
            assert data.startswith(whole) and read == blocks


def test_a_range_that_cuts_a_block_is_refused(scratch):
    stored = scratch.write("1-0", [[b"one"], [b"two"]], 0)
    assert stored.size == 2 * (HEADER_BYTES + 3)
    for cut in set(range(stored.size + 9)) - set(stored.bounds):
        for extent in [Extent("1-0", 0, cut), Extent("1-0", cut, max(stored.size, cut + 1))]:
            with pytest.raises(StorageError, match="failed verification"):
                list(scratch.read([extent]))


def test_the_control_endpoint_refuses_bad_requests_and_goes_on(scratch):
    listener = socket.create_server(("127.0.0.1", 0))
    server, recorder = ControlServer(listener, derive(KEY, "polls")), take_over(scratch)
    poll = control.Poll(-1, 0, [control.PodLoss("pod", "Crashed", "code 1")], {"node": [0, 1]})
    body, operator = msgspec.json.encode(poll), tls.client_context(derive(KEY, "polls"))

    def request(body):
        return b"POST /poll HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    def ask(data, secure=operator.wrap_socket):
        server.polls.clear()
        answer = b""
        with suppress(OSError), secure(socket.create_connection(listener.getsockname())) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.sendall(data)
            socket.socket.shutdown(client, socket.SHUT_WR)
            with suppress(ssl.SSLError):
                while chunk := client.recv(1 << 16):
                    answer += chunk
            while socket.socket.recv(client, 1 << 16):  # An alert can come before the server is done with the request.
                pass
        return answer

    def ask_and_record(data):
        answer = ask(data)
        for heard in list(server.polls):
            recorder.record(journal.Placed(heard.node_rules))
        recorder.flush()
        return answer

    for secure in (lambda plain: plain, WORKER.wrap_socket, STRANGERS["no certificate"].wrap_socket):
        assert (b"HTTP" in ask(request(body), secure), list(server.polls)) == (False, [])
    random = Random(0)
    with patch("kubereduce.launch.pod.server._MAX_WAIT_SECONDS", 0), socket.create_connection(listener.getsockname()):
        for _ in range(ROUNDS // 4):
            ask_and_record(damaged(request(body), random))
            status = int(ask_and_record(request(damaged(body, random))).split()[1])
            assert status == http.client.OK or (status == http.client.BAD_REQUEST and not server.polls)
        assert b" 400 " in ask(request(b'{"node_rules": {"node": [%d]}}' % 2**70))
        assert b" 200 " in ask(request(body))
    assert list(server.polls) == [poll]
