"""What a coordinator and its workers say to each other.

A host is a pod, or the local runner's stand-in for one. It connects once for itself, to send heartbeats and take
orders, and each of its worker processes connects to pull tasks.
"""

from typing import Literal

from msgspec import Struct

from kubereduce.base.progress import Role
from kubereduce.engine.protocol.tasks import Task, TaskError, TaskResult
from kubereduce.io.storage import StorageConfig
from kubereduce.io.storage.shelf import Shelf

HEARTBEAT_SECONDS = 1.0

Death = Literal["OutOfMemory", "Crashed"]


class Bundle(Struct):
    """The program, as workers need it."""

    module: str = ""  # The name under which `source` is imported.
    filename: str = ""
    source: str = ""
    files: dict[str, bytes] = {}
    enter_files: bool = False  # Whether their folder is the working folder.
    path: list[str] = []  # For `sys.path`, on the coordinator's own machine.
    package_index: str | None = None
    pins: list[str] = []  # The versions that the job's first coordinator installed, as `name==version`.


class Setup(Struct):
    """What holds for every task of a job."""

    storage: StorageConfig
    scratch: str
    bundle: Bundle
    buffer_bytes: int | None = None
    batch_pairs: int | None = None
    vectorize_bytes: int | None = None  # The smallest batch to translate into columns. With None, no batch is.
    shelf: Shelf | None = None


class _Message(Struct, tag=True, array_like=True):
    pass


class Enlist(_Message, tag="Join"):
    host: str
    role: Role | None  # None takes tasks of both roles.
    rule: int | None = None
    node: str = ""


class Heartbeat(_Message):
    log: bytes = b""  # What the pod has printed since the last one.


class Advanced(_Message):
    """The worker's task has made progress."""


class Died(_Message):
    worker: str
    cause: Death
    detail: str


class Leave(_Message):
    """The host was asked to end, which is no fault of its tasks."""

    fatal: str = ""  # Or it could not set the job up, and no other host would.


class Ready(_Message):
    host: str
    worker: str
    holds: list[str] = []  # The cached objects that it has kept from an earlier coordinator.


class Finished(_Message):
    attempt: str
    result: TaskResult | None
    error: TaskError | None = None
    gap: float = 0.0  # The seconds that the worker now leaves between requests, since the store has throttled it.

    def __post_init__(self) -> None:
        if (self.result is None) == (self.error is None):
            raise ValueError("a report holds either a result or an error")


class Fetch(_Message):
    blob: str


class Welcome(_Message):
    setup: Setup


class Kill(_Message):
    worker: str


class Stop(_Message):
    pass


class Assign(_Message):
    attempt: str  # Unique within the job, across coordinators too. It names whatever the attempt stores.
    task: Task
    forget: list[str]  # Blobs and cached objects that nothing refers to any more.
    shrink: int = 0  # Halve the buffers this many times.
    gap: float = 0.0  # The least that the worker is to begin with: what the job's workers have lately reported.


class Fetched(_Message):
    data: bytes | None


ToCoordinator = Enlist | Heartbeat | Died | Leave | Ready | Advanced | Finished | Fetch
ToWorker = Welcome | Kill | Stop | Assign | Fetched
