"""The status of a MapReduceJob. It also holds all that a restarted operator must remember about the job."""

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from kubereduce.spec.base import Reported
from kubereduce.spec.job import StorageSpec

JobPhase = Literal["Pending", "Mapping", "Reducing", "Suspended", "Succeeded", "Failed"]


class Condition(Reported, frozen=True):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds. Complete is Unknown for a job that was ended with no way to tell whether it had committed."""
    reason: str
    """Why, in one word."""
    message: str
    """Why, in a sentence."""
    last_transition_time: datetime
    """When its status last changed."""


class TaskCounts(Reported, frozen=True, omit_defaults=False):
    total: int = 0
    """Tasks in the current round."""
    done: int = 0
    """Those that have finished."""
    running: int = 0
    """Those that are running."""
    failed: int = 0
    """Failed attempts."""
    total_bytes: int = 0
    """What the round's tasks have to read."""
    done_bytes: int = 0
    """What the finished ones have read."""
    pods: int = 0
    """Running pods."""
    progress: str = "0/0"
    """`done/total`, for `kubectl get`."""
    step: str | UnsetType = UNSET
    """What these tasks run, in the program's own names."""


class FailureStatus(Reported, frozen=True):
    reason: str
    """The kind of failure, such as Exception or OutOfMemory."""
    message: str
    """What went wrong, with the file and position where there is one."""
    task: str = ""
    """The task that failed, and the steps that it runs."""
    attempt: int = 0
    """Which of its attempts this was."""
    worker: str = ""
    """The pod that it ran in."""
    traceback: str = ""
    """The program's own frames, or the end of a crashed coordinator's log."""
    split: str = ""
    """The argument of `kubereduce run --split` that repeats this task's input alone."""


class LocalityStatus(Reported, frozen=True, omit_defaults=False):
    ruled_bytes: int
    """Input read so far that a locality rule covers."""
    local_bytes: int
    """The part of it that was read on a node that its rule selects."""
    percent: int
    """That part as a percentage, rounded down."""


class UsageStatus(Reported, frozen=True, omit_defaults=False):
    cpu_seconds: float = 0
    """CPU time of the workers up to their last finished task, and at the end of the last coordinator."""
    requests: int = 0
    """Requests to S3, repeated ones included."""
    throttled: int = 0
    """Those that the store answered by asking for fewer."""
    bytes_read: int = 0
    """Read from S3."""
    bytes_written: int = 0
    """Written to S3."""


class Waiting(Reported, frozen=True):
    reason: str
    """What stops the job, such as Unschedulable, ImagePullBackOff or QuotaExceeded."""
    message: str
    """What Kubernetes said."""
    since: datetime | None = None
    """When pendingTimeoutSeconds began to run. It is unset for a wait that has no limit."""


class Resolved(Reported, frozen=True):
    image: str
    """The image of all the job's pods."""
    storage: StorageSpec
    """spec.storage with the chart's defaults and the scratch path filled in, and without caBundle."""
    protocol: int = 1
    """2 if the job's pods must speak TLS to the operator. A job that was started by 0.1.0 has 1, and need not."""


class PodLedger(Reported, frozen=True):
    coordinator: str = ""
    """The name of the current coordinator pod."""
    incarnation: int = 0
    """How many coordinators have been created."""
    workers: int = 0
    """The number in the name of the newest map or reduce pod."""
    crashes: int = 0
    """Coordinator crashes since a task last finished."""
    tasks_done: int = 0
    """Finished tasks, over all rounds."""
    memory: dict[str, int] = {}
    """The bytes that map or reduce pods get, once an out-of-memory kill has raised that."""


class JobStatus(Reported, frozen=True):
    phase: JobPhase | None = None
    """Where the job is. Succeeded and Failed are final."""
    message: str = ""
    """One line on what the job is doing, why it waits or why it failed."""
    conditions: list[Condition] = []
    """Complete, Failed, Suspended, and Finished, which is true on either outcome."""
    observed_generation: int = 0
    """The generation of the spec that this status reflects."""
    start_time: datetime | None = None
    """When the job started or was last resumed."""
    completion_time: datetime | None = None
    """When it succeeded or failed."""
    duration: str = ""
    """The time between the two, for `kubectl get`."""
    round: int = 0
    """The current round of map and reduce."""
    step: str = ""
    """What is running, or ran last, in the program's own names, such as `tokenise (job.py:12)`."""
    map: TaskCounts | None = None
    """The round's map tasks."""
    reduce: TaskCounts | None = None
    """The round's reduce tasks."""
    counters: dict[str, int | float] = {}
    """The counters of winning attempts, as many as fit in 6 KB and are finite."""
    result: Any = None
    """What `main` returned, if that fits in 6 KB of JSON. NaN and the infinities are shown as text."""
    omitted: list[str] = []
    """The fields that could not be shown whole and exact. `final.json` in the job's scratch folder has them."""
    final_digest: str = ""
    """The SHA-256 of `final.json`, by which a reader can verify it without the job's key."""
    warnings: list[str] = []
    """Broken algebraic laws and skipped records."""
    failures: list[FailureStatus] = []
    """The last few failed attempts."""
    error: FailureStatus | None = None
    """Why the job failed, or is being ended."""
    waiting: Waiting | None = None
    """Set while the job cannot progress for want of a pod."""
    locality: LocalityStatus | None = None
    """How much input was read near where it is stored."""
    usage: UsageStatus | None = None
    """What the job has used so far. No figure ever falls."""
    resolved: Resolved | None = None
    """Defaults as they stood when the job started, so that an upgrade does not change a running job."""
    pods: PodLedger = PodLedger()
    """The operator's account of the job's pods."""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")
