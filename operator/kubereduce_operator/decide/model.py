"""What a decision is made from, and what it consists of. Times are Unix seconds."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from math import inf
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from kubereduce.engine.protocol.control import PodLoss, Report
from kubereduce.spec import JobSpec, JobStatus, MapReduceJob
from kubereduce_operator.builders.pod import NewPod
from kubereduce_operator.config import JobDefaults
from kubereduce_operator.pods import Obstacle, Pod, PodRole, Scarcity


class Contact(Struct, frozen=True):
    """How the polling of one coordinator is going."""

    pod: str
    heard_at: float  # Its last answer, or the first poll.
    report: Report | None = None
    failure: str = ""  # Of the last poll.
    unreachable: int = 0  # Polls in a row that nothing answered, not even to refuse the connection.
    lacks_tls: bool = False  # The last poll's handshake was answered in plain text.


class Refusal(Struct, frozen=True):
    """The API server would not create a pod."""

    obstacle: Obstacle
    since: float
    retry_at: float


class RoomClaim(Struct, frozen=True):
    """A job's place in the line for room. Other jobs' decisions see it."""

    rank: tuple[float, str, str]  # Creation time, namespace and name: the oldest job comes first.
    scarce: Scarcity
    state: Literal["starved", "yielded", "returning"]
    since: float
    could_yield: bool = False  # It holds a coordinator and nothing else.


class Setback(Struct, frozen=True):
    """Pods of one role that ended by themselves since a task last finished."""

    count: int
    obstacle: Obstacle
    retry_at: float


class Memory(Struct):
    """Carried from one decision to the next. Losing it in a restart costs at most a little time."""

    workers: set[str] = set()  # Those that were alive at the last decision.
    lost: set[str] = set()  # Those whose loss has been reported.
    needed_at: dict[str, float] = {}  # When each worker was last of use.
    absent_since: dict[str, float] = {}  # Workers that were called by their coordinator, and have not come.
    blocked_since: float | None = None  # Workers have waited since then for a coordinator that cannot start.
    suspect_nodes: dict[str, float] = {}  # When each fell silent.
    setbacks: dict[PodRole, Setback] = {}
    short_since: float | None = None  # The phase at hand has lacked room for a pod since then.
    idle_since: float | None = None  # Tasks have been waiting since then, with none running.
    ending_since: float | None = None  # The operator gave the job up then.
    claim: RoomClaim | None = None
    failure_is_news: bool = False  # No task has finished since the last failed attempt.


class Observation(Struct, frozen=True):
    now: float
    job: MapReduceJob  # Its status is the one that the API server has.
    status: JobStatus  # The last decision's, which may not have been written yet.
    defaults: JobDefaults
    pods: Sequence[Pod] = ()
    contact: Contact | None = None
    refusals: Mapping[PodRole, Refusal] = {}
    claims: Sequence[RoomClaim] = ()  # Those of the other jobs.
    turns: float = inf  # How many of the jobs that wait in line the API server has time for now.

    @property
    def spec(self) -> JobSpec:
        return self.job.spec

    @property
    def timestamp(self) -> datetime:
        return datetime.fromtimestamp(int(self.now), UTC)


class Event(Struct, frozen=True):
    reason: str
    message: str
    warning: bool = False


class Decision(Struct):
    status: JobStatus
    memory: Memory
    create: list[NewPod] = []  # Most needed first.
    delete: dict[str, bool] = {}  # Pod names, each with whether to skip the grace period.
    delete_job: bool = False
    poll: Pod | None = None  # The coordinator to keep in contact with.
    losses: list[PodLoss] = []  # To tell it.
    invite: list[str] = []  # The addresses of the workers that it should call.
    events: list[Event] = []
    wake_at: float = inf  # Decide again by then, even if nothing happens.

    def update(self, **fields: Any) -> None:
        self.status = replace(self.status, **fields)

    def account(self, **fields: Any) -> None:
        self.update(pods=replace(self.status.pods, **fields))

    def reached(self, moment: float, now: float) -> bool:
        """Whether the moment has come. If it has not, the job is woken for it."""
        if now < moment:
            self.wake_at = min(self.wake_at, moment)
        return now >= moment

    def remove(self, pod: Pod, *, force: bool = False) -> None:
        if not pod.forced and (force or pod.delete_by is None):
            self.delete[pod.name] = force or self.delete.get(pod.name, False)
