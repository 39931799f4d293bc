"""A coordinator pod."""

import contextlib
import os
import signal
import socket
import threading
import time
import traceback
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from kubereduce.base.cpu import cpu_seconds
from kubereduce.base.errors import JobFailed, KubereduceError, StorageError, Superseded, TransientStorageError
from kubereduce.base.progress import Failure, History, Progress
from kubereduce.base.sizes import GIB
from kubereduce.capture import randomness
from kubereduce.engine.protocol import control, records, tls
from kubereduce.engine.recovery.journal import PACKAGES
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.scheduling.network import Network
from kubereduce.engine.settings import Settings
from kubereduce.io.commit import claim_job_folder, job_folder, run_of_job
from kubereduce.io.storage import Storage, join
from kubereduce.launch import driver, manifest
from kubereduce.launch.pod.identity import identities
from kubereduce.launch.pod.invitations import Inviter
from kubereduce.launch.pod.logs import Tails, Tee
from kubereduce.launch.pod.server import ControlServer
from kubereduce.launch.pod.tenure import Tenure
from kubereduce.launch.usercode import bundle, dependencies, shipping
from kubereduce.launch.usercode.program import Program
from kubereduce.spec import MapReduceJob, rule_of, scratch_path

_FLUSH_SECONDS = 0.5
_SIGNAL_SECONDS = 0.1  # A signal that another thread takes would never wake the main one from a pause.
_TERMINATION_LOG = Path("/dev/termination-log")


def serve(task_listener: socket.socket, control_listener: socket.socket) -> int:
    """Runs the job, then repeats its outcome until the pod is deleted. Returns only to be replaced."""
    randomness.note_unseeded()
    key = Path(control.JOB_DIR, control.KEY_FILE).read_bytes()
    job = msgspec.json.decode(Path(control.JOB_DIR, control.JOB_FILE).read_bytes(), type=MapReduceJob)
    for_tasks, for_polls = identities(key, "tasks", "polls")
    server = ControlServer(control_listener, for_polls, Inviter(key).invite)
    tee = Tee()
    pod = _Coordinator(job, key, Network(tls.TlsEntrance(task_listener, for_tasks)), server, tee)
    try:
        report = pod.run()
    except Superseded:
        return control.EXIT_TERMINATED
    except Exception as error:
        reason = str(error) if isinstance(error, KubereduceError) else traceback.format_exc()
        print(f"kubereduce: {reason}", flush=True)
        with contextlib.suppress(OSError):
            _TERMINATION_LOG.write_text(reason[-2000:])
        tee.take()
        return 1
    server.publish(report)
    while True:
        time.sleep(_SIGNAL_SECONDS)


class _Coordinator:
    def __init__(self, job: MapReduceJob, key: bytes, network: Network, server: ControlServer, tee: Tee) -> None:
        spec, metadata = job.spec, job.metadata
        arguments = manifest.run_arguments(spec, control.BUCKETS_DIR)
        self._spec = spec
        self._package_index = arguments.pop("package_index")
        self._resumed = bool(os.environ.get(control.ENV_RESUMED))
        self._server = server
        self._tee = tee
        self._tails = Tails()
        self._history: bytes | None = None
        self._ended = threading.Event()
        storage = Storage(arguments.pop("storage"), known_reachable=self._resumed)
        folder = job_folder(scratch_path(spec), metadata.uid)
        settings = Settings(
            **arguments,
            slots=int(os.environ.get(control.ENV_MAP_SLOTS, spec.map.parallelism)),
            reduce_slots=int(os.environ.get(control.ENV_REDUCE_SLOTS, spec.reduce.parallelism)),
            worker_memory=int(os.environ.get(control.ENV_WORKER_MEMORY, GIB)),
            reuse_key=Path(control.JOB_DIR, control.REUSE_KEY_FILE).read_bytes() if arguments["reuse"] else b"",
            rule_of=partial(rule_of, spec),
            locality_required=bool(spec.locality and spec.locality.policy == "Required"),
            helpers=control.helpers_in(os.environ),
        )
        self._tenure = Tenure(
            name=metadata.name,
            run=run_of_job(metadata.uid),
            folder=folder,
            key=key,
            settings=settings,
            storage=storage,
            transport=network,
            watchers=Watchers(server.publish, self._note_history, self._tails.add, polls=server.polls),
            clock=time.monotonic,
            claim=partial(
                claim_job_folder, storage, folder, metadata.namespace, metadata.name, metadata.uid, settings.output
            ),
            program=self._program,
            last_words=self._last_words,
            cpu_seconds=cpu_seconds,
            may_be_unsealed=os.environ.get(control.ENV_PROTOCOL) == "1",
        )
        self._saver = threading.Thread(target=self._save_regularly, daemon=True)

    def run(self) -> control.Report:
        # In a thread, since the signal may arrive in the middle of a write to the journal.
        signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=self._flush_and_exit).start())
        self._saver.start()
        while True:
            try:
                return control.Report(0, self._tenure.serve(), final_digest=self._tenure.final_digest)
            except StorageError as error:
                if isinstance(error, TransientStorageError) or self._tenure.journal:
                    raise
                outcome = driver.failed(Progress(), error)
                if not error.may_pass or os.environ.get(control.ENV_VERDICT):
                    return control.Report(0, outcome, unrecorded=True)  # As with a wrong key or bucket.
                # The store may be restarting. The operator shows why the job waits, and limits the wait.
                self._server.publish(control.Report(0, Progress(error=outcome.error)))

    @contextlib.contextmanager
    def _program(self) -> Iterator[Program]:
        if verdict := os.environ.get(control.ENV_VERDICT):  # Not reached if the journal has an outcome already.
            reason, _, message = verdict.partition(": ")
            raise JobFailed(Failure(reason, message))
        self._server.publish(control.Report(0, Progress()))  # If the job waited for its store, it no longer does.
        source = Path(control.PROGRAM_DIR, manifest.SOURCE_NAME)
        program = manifest.program_of(self._spec, source.read_text("utf-8-sig") if source.exists() else None)
        if self._spec.options.reuse:
            program.keep_its_name()
        helpers = [path for path in Path(control.FILES_DIR).glob("*") if not path.name.startswith("..")]
        program.bundle.files = {shipping.from_key(path.name): path.read_bytes() for path in helpers}
        program.bundle.enter_files = True
        program.bundle.package_index = self._package_index
        assert self._tenure.journal
        remember = partial(self._tenure.journal.remember, PACKAGES)
        program.bundle.pins = dependencies.resolve(program.bundle.source, self._package_index, remember)
        folder = Path(control.WORK_DIR, "kubereduce-files")
        bundle.unpack(program.bundle, folder)
        with bundle.activated(program.bundle, folder):
            yield program

    def _note_history(self, history: History) -> None:
        self._history = records.encode(history)

    def _last_words(self) -> dict[str, bytes]:
        self._ended.set()
        self._saver.join()  # Or it might write after the clean-up.
        self._tails.add(os.environ[control.ENV_POD], self._tee.take())
        return {f"logs/{pod}.log": bytes(tail) for pod, tail in self._tails.by_pod.items() if tail}

    def _save_regularly(self) -> None:
        while not self._ended.wait(self._tenure.journal.flush_seconds if self._tenure.journal else _FLUSH_SECONDS):
            history, self._history = self._history, None
            try:
                if self._tenure.journal:
                    self._tenure.journal.flush()
                if history:
                    self._tenure.storage.put(join(self._tenure.folder, "history.json"), history)
            except Superseded:
                os._exit(control.EXIT_TERMINATED)
            except StorageError as error:
                print(f"kubereduce: cannot save progress, and will try again: {error}", flush=True)

    def _flush_and_exit(self) -> None:
        """Scratch stays: the job may be suspended, or this pod evicted."""
        try:
            if self._tenure.journal and not self._ended.is_set():
                self._tenure.journal.flush(is_last=True)
                for name, log in self._last_words().items():  # A job that ran out of time has no other chance.
                    self._tenure.storage.put(join(self._tenure.folder, name), log)
        finally:
            os._exit(control.EXIT_TERMINATED)
