"""What a coordinator says about its job: a small live summary, and a full history for the report."""

from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple

Role = Literal["map", "reduce"]
Phase = Literal["Pending", "Mapping", "Reducing", "Succeeded", "Failed"]
Outcome = Literal["running", "won", "lost", "failed", "interrupted"]

AS_COMBINER = " as combiner"  # After a label. It tells that use of a function from its use as a reducer.
AFTER_THE_INTERPRETER = "it follows a step that is not in columns"


class Tally(Struct):
    """Tasks of one role in the current round. `failed` counts attempts."""

    total: int = 0
    done: int = 0
    failed: int = 0
    running: int = 0
    total_bytes: int = 0
    done_bytes: int = 0
    step: str = ""  # What they run, in the program's own names, such as `tokenise (job.py:12)`.


class Failure(Struct):
    """One failed attempt, or the job's own failure."""

    reason: str  # Exception, OutOfMemory, Crashed, Stalled, or the name of a KubereduceError
    message: str  # One line, with the file and position where there is one.
    task: str = ""
    attempt: int = 0
    worker: str = ""
    traceback: str = ""  # The user's frames only.
    split: str = ""  # For a task that read input: the `split` argument that runs only that task's input.
    command: str = ""  # Repeats it under a debugger. Only the command line can tell.


class Traffic(Struct, frozen=True):
    """Requests to S3, repeated ones included, and the bytes of their bodies."""

    requests: int = 0
    throttled: int = 0
    bytes_read: int = 0
    bytes_written: int = 0

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Reused(Struct):
    """What a job with a reuse folder took from it."""

    tasks: int = 0
    planned: int = 0  # All tasks so far.
    changes: list[str] = []  # Why the others ran, such as "mapper: `weights.py` changed". The first few.


class Progress(Struct):
    phase: Phase = "Pending"
    round: int = 0
    map: Tally = field(default_factory=Tally)
    reduce: Tally = field(default_factory=Tally)
    counters: dict[str, int | float] = {}
    warnings: list[str] = []  # Broken laws and skipped records.
    failures: list[Failure] = []  # The last few.
    error: Failure | None = None  # Why the phase is Failed.
    result: Any = None  # What `main` returned, as JSON data, once the phase is Succeeded.
    ruled_bytes: int = 0  # Input read so far that a locality rule covers.
    local_bytes: int = 0  # The part of it read on a node that the rule selects.
    reused: Reused | None = None
    traffic: Traffic = Traffic()  # As tasks have reported it, and at the end with the last coordinator's own.
    cpu_seconds: float = 0  # Likewise.


class AttemptRecord(Struct, array_like=True):
    task: int
    worker: str
    started: float  # Seconds since the job began.
    ended: float
    outcome: Outcome
    speculative: bool = False
    spills: int = 0


class KeyCounts(Struct, array_like=True):
    pairs: int = 0
    hottest: dict[str, int] = {}  # How many of them each of the most frequent keys has, by its repr.


class Spot(Struct, array_like=True):
    """Time that was sampled at one line of the program."""

    step: str
    line: str
    seconds: float


class Mode(Struct, array_like=True):
    """How a step ran: how many records, or a reducer's values, went each way."""

    in_columns: int = 0
    interpreted: int = 0
    reason: str = ""  # Why any were interpreted, such as `job.py:14: a call to print`.


class StageRecord(Struct):
    """One batch of map or reduce tasks."""

    name: str
    round: int
    role: Role
    tasks: int
    started: float
    ended: float | None = None
    attempts: list[AttemptRecord] = []
    pairs_out: int = 0
    combined: bool = False  # Whether its shuffle output was combined on the map side.
    partition_bytes: list[int] = []  # Of the shuffle that it reads, or in a history of 0.1.0 that it wrote.
    hot_keys: list[tuple[str, int]] = []  # What a history of 0.1.0 has in place of `keys`.
    pairs_in: int = 0
    steps: list[str] = []  # What it runs, in order and in the program's own names. Empty in a history of 0.1.0.
    done: int | None = None  # Tasks that have a winner, an earlier coordinator's included. None in a history of 0.1.0.
    keys: dict[str, KeyCounts] = {}  # By what was counted: `yielded`, `reduced`, `left`, `right` or `joined ID`.
    spots: list[Spot] = []
    modes: dict[str, Mode] = {}  # By step. One has none if its input was too small to translate, or vectorize was off.
    reused: int = 0  # Tasks whose results were kept by an earlier job.
    changed: str = ""  # Why any others had to run.


class History(Struct):
    name: str
    started: float  # Unix time.
    seconds: float
    progress: Progress
    stages: list[StageRecord] = []
