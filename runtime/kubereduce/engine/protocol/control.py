"""The contract between the operator and a job's pods.

A coordinator runs `python -m kubereduce.pod coordinator`, and a map or reduce pod `python -m kubereduce.pod worker`.
The operator long-polls the coordinator with `POST /poll`, over the job's TLS: a JSON `Poll` in, a JSON `Report` out.
The coordinator runs user code, so the operator must treat a report as untrusted.
"""

from collections.abc import Mapping
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from kubereduce.base.progress import Progress, Role

PROTOCOL = 2  # In 1, polls were plain HTTP with a bearer token, and final.json had no seal.
CONTROL_PORT = 8470  # The operator's polls.
TASK_PORT = 8471  # Workers' connections.
INVITATION_PORT = 8472  # Of a worker pod, where a coordinator tells it its address.
MAX_REPORT_BYTES = 1 << 20

JOB_DIR = "/var/run/kubereduce/job"  # The job's own Secret, in every pod.
KEY_FILE = "key"  # Keys TLS with workers and the operator, and seals scratch objects.
REUSE_KEY_FILE = "reuse-key"  # Seals kept results. The jobs of a namespace share it.
JOB_FILE = "job.json"  # The resource's `metadata` (name, namespace, uid) and its `spec`, with defaults resolved.
PROGRAM_DIR = "/var/run/kubereduce/program"  # `program.configMap`, in the coordinator, as program.py.
FILES_DIR = "/var/run/kubereduce/files"  # `spec.files`, in the coordinator, which passes them on to workers.
BUCKETS_DIR = "/var/run/kubereduce/buckets"  # A folder for each Secret of `spec.buckets`, in every pod.
CLUSTER_DIR = "/var/run/kubereduce/cluster"  # The public CA certificate, in the coordinator: it names the cluster.
WORK_DIR = "/tmp"  # An emptyDir in every pod, for spills.

ENV_POD = "KUBEREDUCE_POD"  # The pod's name, which is never reused within a job.
ENV_NODE = "KUBEREDUCE_NODE"
ENV_ROLE = "KUBEREDUCE_ROLE"
ENV_RULE = "KUBEREDUCE_RULE"  # The index of the locality rule that placed a map pod; unset if none did.
ENV_COORDINATOR = "KUBEREDUCE_COORDINATOR"  # Its IP address. Empty in a pod that starts beside it.
ENV_INCARNATION = "KUBEREDUCE_INCARNATION"  # The number of the coordinator at that address.
ENV_PROCESSES = "KUBEREDUCE_PROCESSES"  # One for each CPU the pod was allotted, or for each GPU.
ENV_HAS_GPUS = "KUBEREDUCE_HAS_GPUS"  # Set in the latter case.
ENV_MAP_SLOTS = "KUBEREDUCE_MAP_SLOTS"  # In a coordinator: the map pods' parallelism times their processes.
ENV_WORKER_MEMORY = "KUBEREDUCE_WORKER_MEMORY"  # In a coordinator: bytes for the smallest worker process.
ENV_HELPERS = "KUBEREDUCE_HELPERS"  # In a coordinator: the roles whose pods can run the other's tasks, with spaces.
ENV_RESUMED = "KUBEREDUCE_RESUMED"  # In a coordinator: set if an earlier one has reported progress.
ENV_VERDICT = "KUBEREDUCE_VERDICT"  # In a coordinator: `Reason: message` if it is to fail the job and not run it.
ENV_PROTOCOL = "KUBEREDUCE_PROTOCOL"  # In a coordinator: that of the operator which began the job.
ENV_REDUCE_SLOTS = "KUBEREDUCE_REDUCE_SLOTS"  # As ENV_MAP_SLOTS. An older operator does not set it.
ENV_DELETED_JOB = "KUBEREDUCE_DELETED_JOB"  # In `python -m kubereduce.pod cleanup`: as JOB_FILE, which has gone.
ENV_MEMORY = "KUBEREDUCE_MEMORY"  # Bytes for the whole pod.

EXIT_LOST_COORDINATOR = 75  # Of a worker.
EXIT_OUT_OF_MEMORY = 137  # As after SIGKILL. A worker also exits so when the kernel has killed one of its processes.
EXIT_TERMINATED = 143  # As after SIGTERM. A coordinator also exits so when it has been replaced.

Rule = Annotated[int, Meta(ge=0, lt=2**31)]  # The index of a locality rule.


class PodLoss(Struct):
    """Why a worker pod ended. `Disrupted` (eviction, deletion, giving way) costs its tasks no attempt."""

    pod: str
    cause: Literal["OutOfMemory", "Crashed", "Disrupted"]
    detail: str = ""


class Invitation(Struct):
    """Asks the coordinator to call workers that do not know where it is."""

    address: str  # Its own.
    incarnation: int  # Its own. A worker never goes back to a lower one.
    workers: list[str]  # Their IP addresses.


class Poll(Struct):
    after: int = -1  # Answer as soon as the report's version differs from this,
    wait: float = 0  # or after this many seconds.
    losses: list[PodLoss] = []  # Repeating one is harmless.
    node_rules: dict[str, list[Rule]] = {}  # For each node that holds a map pod, the locality rules that select it.
    invitation: Invitation | None = None  # Repeated until they have joined.


class Demand(Struct):
    """Work for one kind of pod."""

    role: Role
    rule: int | None  # The locality rule that covers these tasks' input.
    tasks: int  # Waiting or running, speculative copies included.
    upcoming: bool = False  # Not runnable yet: start pods only where that takes no room from the phase at hand.


class Report(Struct):
    version: int
    progress: Progress  # Succeeded or Failed is final: the coordinator has tidied up, and the pods may go.
    demand: list[Demand] = []
    busy_pods: list[str] = []  # Running a task now. The others may give way at no cost.
    silent_pods: list[str] = []  # Missed their heartbeats and will get no more work: replace them.
    out_of_memory: dict[Role, int] = {}  # The most kills that any one task has suffered.
    tasks_done: int = 0  # Over the whole job and all its coordinators, so that a crash loop can be told from progress.
    unrecorded: bool = False  # It failed for want of the store, where an earlier coordinator may have left a success.
    inexact: list[Literal["counters", "result"]] = []  # They hold what strict JSON cannot, such as NaN.
    final_digest: Annotated[str, Meta(pattern="^[0-9a-f]{0,64}$")] = ""  # Of final.json.
    idle_pods: list[str] = []  # Those that have joined, and run no task now.
    helpers: list[Role] = []  # The roles whose idle pods take the other's tasks, if no locality rule covers those.


def helpers_in(environment: Mapping[str, str]) -> tuple[Role, ...]:
    return tuple(role for role in get_args(Role) if role in environment.get(ENV_HELPERS, "").split())
