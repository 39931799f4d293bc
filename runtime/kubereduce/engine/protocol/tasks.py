"""A task, and what comes of it: pairs flow from one source, through steps, into one sink.

Fields called `code` hold the id of a blob. Fields called `counter` name a step of the program, so that its counts are
taken once however often it is recomputed.
"""

from typing import Any, Literal

from msgspec import Struct

from kubereduce.base.context import Counts
from kubereduce.base.progress import Failure, KeyCounts, Mode, Spot, Traffic
from kubereduce.io.storage import Upload
from kubereduce.io.storage.scratch import Extent, Stored

BAD_RECORDS = "kubereduce.bad_records"
FAILED_RECORDS = "kubereduce.failed_records"
SKIPPED = "skipped a bad record: "
FENCE_BYTES = 256
MAX_BROADCAST_BYTES = 32 << 20

LawCheck = Literal["fail", "warn", "off", "full"]  # The last is `kubereduce check`.
PackedCounts = dict[str, int | float | str]  # MessagePack has no integer past 64 bits, so those are hexadecimal text.


class Fence(Struct, array_like=True, gc=False):
    """The ranks that a sorted section starts and ends with, cut short."""

    first: bytes
    last: bytes
    pairs: int  # That its first rank stands for, as a sample.


class Bound(Struct, array_like=True, frozen=True, order=True):
    """Where a range of a sort starts. Rows at exactly this rank go by their section, so one key can span ranges."""

    rank: bytes
    block: int  # The section's number, among those of all map tasks.


class Sections(Struct, array_like=True, gc=False):
    """Neighbouring sections of one object, which one request reads."""

    extent: Extent
    number: int  # Of the first: its partition, or in a sort what a Bound calls it.
    sizes: list[int]


class Portion(Struct, array_like=True):
    """Some of the work that a task has left: a range of its keys, a stretch of its records, or a stretch of a range."""

    share: float  # Of that task's work.
    low: bytes | None = None  # Pickled keys.
    high: bytes | None = None
    records: tuple[int, int] | None = None  # The place of the first, and of the one after the last.
    slots: int = 0  # As in a Task.


class _Tagged(Struct, tag=True, array_like=True):
    pass


class ReadSplit(_Tagged):
    split: bytes  # Pickled.
    options: str  # A blob.
    counter: str
    first_batch_only: bool = False
    heads_only: bool = False  # Just enough rows of each file to show its columns.
    keeps_bad: bool = False  # Whether the records that it skips are set aside.


class ReadPairs(_Tagged):
    """Pickled lists of keys and values, as `job.pairs` and the `Collect` and `Fold` sinks store them."""

    extents: list[Extent]


class ReadCache(_Tagged):
    extent: Extent


class ReadFrames(_Tagged):
    """Blocks of a shuffle or of the program's own frame, as they are."""

    extents: list[Extent]


class ReadTables(_Tagged):
    """What `StoreTables` stored."""

    extents: list[Extent]


class ReadSample(_Tagged):
    """Some of another source's pairs, chosen by their positions in the whole dataset."""

    whole: ReadSplit | ReadPairs | ReadCache | ReadFrames
    first: int  # The position of its first pair.
    fraction: float
    seed: int


class ReadSlice(_Tagged):
    """Neighbouring pairs, of those that `CountedBlocks` stored."""

    extents: list[Extent]
    skip: int
    length: int


class ReadGroups(_Tagged):
    """One partition of a shuffle, reduced."""

    extents: list[Extent]
    code: str  # A Grouping or a Folding.
    counter: str


class ReadRange(_Tagged):
    """One range of a sort."""

    sections: list[Sections]
    low: Bound | None
    high: Bound | None
    descending: bool


class ReadBand(_Tagged):
    """Neighbouring partitions of neighbouring map tasks. It yields no pairs: `Merge` takes its blocks as they are."""

    sections: list[Sections]
    first: int
    partitions: int
    is_labelled: bool = False  # Whether the sections are wide, so that each block names its partition.
    edges: list[Bound | None] = []  # In a sort: where each of its ranges starts, and where the last ends.
    descending: bool = False


class ReadJoin(_Tagged):
    left: list[Extent]
    right: list[Extent]
    keep_left: bool
    keep_right: bool
    join: str  # Names the join in `TaskResult.key_kinds`.


class Call(_Tagged):
    """Not the program's work but a reader's, such as finding row boundaries. Yields the result as one value."""

    function: bytes  # Pickled with its argument.


class Apply(_Tagged):
    how: Literal["map", "map_partitions"]
    code: str
    counter: str


class Calls(Struct, array_like=True, frozen=True):
    """How a mapper is called, where the program has said."""

    max_errors: int = 0
    keeps_failed: bool = False
    concurrency: int = 1
    retries: int = 0


class ApplyWith(Apply):
    calls: Calls


class Maps(_Tagged):
    """Neighbouring maps."""

    steps: list[Apply | ApplyWith]


class MapFrames(_Tagged):
    """`map_batches`. With neither a declared schema nor a survey, the frames have one schema as they come."""

    code: str
    counter: str
    declared: str | None = None  # A blob.
    survey: Extent | None = None
    by_file: bool = False


class MapFewRows(MapFrames):
    batch_size: int = 1


class Lookup(_Tagged):
    """The broadcast form of a join."""

    small: list[Extent]
    small_is_left: bool
    keep_large: bool
    join: str


class Partition(_Tagged):
    partitions: int
    code: str | None  # A Grouping or a Folding.
    counter: str = ""
    width: int = 1  # The partitions in a section.


class Recombine(Partition):
    """Of pairs that map tasks have combined and partitioned already."""


class SortRuns(_Tagged):
    descending: bool
    min_blocks: int
    partitions: int = 1
    sections: int = 0  # If set, it stores one run in about this many sections, and not a section a block.
    limit: int | None = None  # Of a descending sort: only so many pairs from its start are needed.


class CountedBlocks(_Tagged):
    """Stores a section for each block, and reports how many pairs each holds."""


class Merge(_Tagged):
    """Stores a section for each partition of a band."""

    partitions: int  # Of all bands.


class Cache(_Tagged):
    pass


class StoreFrames(_Tagged):
    """For a task that gathers them."""


class StoreTables(_Tagged):
    """The same for what a function of frames returned, which keeps its own types."""


class SurveyColumns(_Tagged, tag="Survey"):
    """Stores two sections: the pairs as `Cache` does if they are kept, and what their columns hold."""

    pairs: Literal["keep", "drop", "merge"]  # Those to merge are the findings of other surveys.
    by_file: bool
    of_frames: bool = False  # Whether all come straight from a function of frames, and have its types.


class Collect(_Tagged):
    limit: int | None = None


class Count(_Tagged):
    pass


class Weigh(_Tagged):
    """Adds up the bytes of the pairs' contents, which unlike their bytes in columns do not depend on the split size."""


class Fold(_Tagged):
    code: str
    counter: str
    of_partials: bool = False


class WritePart(_Tagged):
    format: bytes  # Pickled, with the table's shape.
    staging: str
    keep_pairs: bool = False  # As `Collect` would, besides.


class UploadPart(WritePart):
    """Its files go to their public names, as unfinished uploads."""

    folder: str = ""
    index: int = 0


Source = (
    ReadSplit
    | ReadPairs
    | ReadCache
    | ReadFrames
    | ReadTables
    | ReadSample
    | ReadSlice
    | ReadGroups
    | ReadRange
    | ReadBand
    | ReadJoin
    | Call
)
Step = Apply | ApplyWith | Maps | MapFrames | MapFewRows | Lookup
Sink = (
    Partition
    | Recombine
    | SortRuns
    | CountedBlocks
    | Merge
    | Cache
    | StoreFrames
    | StoreTables
    | SurveyColumns
    | Collect
    | Count
    | Weigh
    | Fold
    | WritePart
    | UploadPart
)


class Keeping(Struct, array_like=True):
    """How a task is to keep its result for later jobs."""

    name: str
    labels: list[str]  # What this job calls its steps.
    conditions: dict[str, str]  # What the result may turn out to depend on, as it is in this job.
    earlier: "TaskResult | None" = None  # Of the tasks that did the program's part of the work, if others did.
    divides_anew: bool = False  # Whether it only brings the `earlier` result to another number of partitions.


class Task(Struct, array_like=True):
    source: Source
    steps: list[Step]
    sink: Sink
    inline_limit: int = 0
    check_laws: LawCheck = "off"
    stream: str = ""  # Names its random numbers. Every attempt at it has the same.
    shared_states: dict[str, str] = {}  # Of the generators behind `random` and the like, in `main`.
    slots: int = 0  # If its records prove slow, it may end early and leave the rest to this many.
    portion: Portion | None = None
    is_unseeded: bool = False  # Whether `random` is known to give other numbers in every run.
    keeping: Keeping | None = None


class StagedPart(Struct, array_like=True):
    url: str
    size: int
    written: bytes  # What the format needs to finish the part, pickled.
    uploads: dict[str, Upload] = {}
    copy: Stored | None = None  # In a kept result: a section for each file.


class SetAside(Struct, array_like=True):
    """The records that one step of a task could not use."""

    count: int
    first: Failure | None
    stored: Stored | None  # Their rows, as `ReadPairs` reads them, if the program keeps them.


class TaskResult(Struct, omit_defaults=True, gc=False):
    pairs: int = 0  # That reached the sink.
    stored: Stored | None = None
    part: StagedPart | None = None
    fences: list[Fence] | None = None
    lengths: list[int] | None = None  # The pairs in each section that `CountedBlocks` stored.
    counts: dict[str, PackedCounts] | None = None
    key_kinds: list[tuple[str, bool, Any]] | None = None  # A join, whether it is the left side, and a kind of key.
    warnings: list[str] | None = None
    keys: dict[str, KeyCounts] | None = None
    spots: list[Spot] | None = None
    modes: dict[str, Mode] | None = None  # By the `counter` of the step.
    set_aside: dict[str, SetAside] | None = None  # Likewise.
    pairs_in: int = 0
    spills: int = 0
    weight: int = 0  # It stops once past MAX_BROADCAST_BYTES.
    combined: bool = False
    laws_tried: bool = False
    held: tuple[str, ...] = ()  # The cached objects, read or written, that the worker keeps in memory.
    survey: bytes | None = None  # A digest of the findings, unless there were no pairs.
    traffic: Traffic | None = None  # Of its worker, since that last reported a result.
    rest: list[Portion] | None = None  # If it ended early.
    has_state: bool = False  # Whether it, or a portion, has drawn a random number or changed a variable.
    has_drawn: bool = False  # Of the same: random numbers, even unseeded ones.
    cpu_seconds: float = 0  # Likewise, with the commands that it ran.


class TaskError(Struct):
    failure: Failure
    retry: bool
    exception: bytes = b""  # The user's own, pickled if it could be.
    step: str = ""  # The `counter` of the step that raised it, if one did.


def gathers(sink: Sink, is_kept: bool) -> bool:
    """Whether it must have all of a task's pairs at once, even if the task is cut."""
    return is_kept or not isinstance(sink, Partition | Collect | Count | Fold | StoreFrames | StoreTables)


def takes_tables(reader: Step | Sink) -> bool:
    """Whether it has a use for the types in which a function of frames returned its pairs."""
    if isinstance(reader, SurveyColumns):
        return reader.of_frames
    return isinstance(reader, MapFrames | WritePart | StoreTables)


def stand_in_sink(task: Task) -> StoreFrames | StoreTables:
    """For the pairs of a task that is cut, until they are gathered."""
    gives_tables = task.steps and isinstance(task.steps[-1], MapFrames) and takes_tables(task.sink)
    return StoreTables() if gives_tables else StoreFrames()


def packed(counts: Counts) -> PackedCounts:
    return {name: hex(n) if isinstance(n, int) and n.bit_length() > 63 else n for name, n in counts.items()}


def unpacked(counts: PackedCounts) -> Counts:
    return {name: int(n, 16) if isinstance(n, str) else n for name, n in counts.items()}


def bad_record_advice(allowed: int) -> str:
    return f"that is more than max_bad_records={allowed}" if allowed else "set max_bad_records to skip such records"
