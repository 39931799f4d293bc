"""The spec of a MapReduceJob: the one definition behind the CRD, its reference page and `kubereduce run -f`."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from kubereduce.base.errors import UsageError
from kubereduce.spec.base import Check, Count, Location, Name, Object, Positive, Section
from kubereduce.spec.options import JobOptions, job_options
from kubereduce.spec.pods import CoordinatorSpec, PodTemplate, ReduceSpec, WorkerSpec
from kubereduce.spec.sections import with_options

Command = Annotated[str, Meta(min_length=1, max_length=65_536)]
BucketName = Annotated[str, Meta(pattern="^[A-Za-z0-9._-]+$", max_length=255)]
MUTABLE_FIELDS = (
    "suspend",
    "map.parallelism",
    "reduce.parallelism",
    "activeDeadlineSeconds",
    "pendingTimeoutSeconds",
    "ttlSecondsAfterFinished",
)


class ConfigMapKey(Section, frozen=True):
    name: Name
    """A ConfigMap in the job's namespace."""
    key: Name = "program.py"
    """The entry that holds the program."""


class StreamingSpec(Section, frozen=True):
    mapper: Command
    """A command that reads input lines and writes `key<TAB>value` lines."""
    reducer: Command | None = None
    """A command that reads those lines sorted by key. Without it, or with `NONE`, the job only maps."""
    combiner: Command | None = None
    """A command like the reducer, run any number of times on the map side."""
    key_fields: Positive = 1
    """How many leading tab-separated fields make the key."""
    partition_fields: Positive | None = None
    """How many of the key's fields choose the partition. By default, all of them."""

    checks: ClassVar = (
        Check(
            "!has(self.partitionFields) || self.partitionFields <= self.keyFields",
            "lower partitionFields or raise keyFields: the partition is chosen by a part of the key",
            lambda self: (self.partition_fields or 0) <= self.key_fields,
        ),
    )


class ProgramSpec(Section, frozen=True):
    inline: Annotated[str, Meta(min_length=1, max_length=262_144)] | None = None
    """Python source that defines `mapper` (with `reducer` and `combiner` if wanted) or `main(job)`."""
    config_map: ConfigMapKey | None = None
    """The same source, from a ConfigMap."""
    module: Name | None = None
    """A module in the image or in spec.files, such as `reports.daily`."""
    builtin: Name | None = None
    """A program that ships with kubereduce, such as `wordcount`."""
    streaming: StreamingSpec | None = None
    """Commands that speak Hadoop Streaming's protocol."""
    filename: Annotated[str, Meta(pattern="^[^/]+$", max_length=255)] | None = None
    """What the names of steps and tracebacks call the source, which is otherwise `program.py`."""

    checks: ClassVar = (
        Check(
            "[has(self.inline), has(self.configMap), has(self.module), has(self.builtin), has(self.streaming)]"
            ".exists_one(given, given)",
            "set exactly one of inline, configMap, module, builtin and streaming",
            lambda self: sum(map(bool, (self.inline, self.config_map, self.module, self.builtin, self.streaming))) == 1,
        ),
    )


@with_options("input")
class InputSpec(Section, frozen=True):
    paths: Annotated[list[Location], Meta(min_length=1, max_length=1000)]
    """Objects, folders or globs, as `s3://bucket/key`. An absolute path must be mounted in every pod."""

    checks: ClassVar = (
        Check(
            "self.paths.all(path, path.startsWith('s3://') || path.startsWith('/'))",
            "write each of paths as s3://bucket/key, or as an absolute path on a volume that every pod mounts",
        ),
    )


@with_options("output")
class OutputSpec(Section, frozen=True):
    path: Location
    """The folder that receives the part files and `_SUCCESS`, as `s3://bucket/folder/`."""

    checks: ClassVar = (
        Check(
            "self.path.matches('^s3://[^/]+')",
            "write path as s3://bucket/folder/: what a pod writes to its own disk is lost with the pod",
        ),
        Check(
            "!has(self.format) || self.format.matches('^(parquet|files|(jsonl|text|csv)([.](gz|bz2|xz|zst))?)$')",
            "set format to jsonl, text, csv, parquet or files; the first three may end in .gz, .bz2, .xz or .zst",
        ),
        Check(
            "(has(self.overwrite) && self.overwrite ? 1 : 0) + (has(self.append) && self.append ? 1 : 0)"
            " + (has(self.replacePartitions) && self.replacePartitions ? 1 : 0) <= 1",
            "choose one of overwrite, append and replacePartitions",
            lambda output: output.overwrite + output.append + output.replace_partitions <= 1,
        ),
    )


_ENDPOINT_CHECK = Check(
    "!has(self.endpoint) || self.endpoint.matches('^https?://[^/@]+(/[^@]*)?$')",
    "write endpoint as http://host:port or https://host, and put credentials in the Secret of secretName",
)


class StorageSpec(Section, frozen=True):
    endpoint: Location | None = None
    """The URL of an S3-compatible store, such as `http://minio.minio:9000`. By default, AWS."""
    secret_name: Name | None = None
    """A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. By default, the AWS credential chain applies."""
    region: Name | None = None
    """The store's region."""
    ca_bundle: Annotated[str, Meta(max_length=262_144)] | None = None
    """PEM certificates that the endpoint's own is checked against."""
    scratch_path: Location | None = None
    """The folder for journals and shuffle data. By default, `_kubereduce` in the output's bucket, else the input's."""

    checks: ClassVar = (
        _ENDPOINT_CHECK,
        Check(
            "!has(self.scratchPath) || self.scratchPath.matches('^s3://[^/]+')",
            "write scratchPath as s3://bucket/folder: every pod must reach it",
        ),
    )


class BucketSpec(Section, frozen=True):
    name: BucketName
    """The bucket, as the job's `s3://` paths call it."""
    endpoint: Location | None = None
    """The URL of its store. By default AWS, whatever spec.storage says."""
    secret_name: Name | None = None
    """A Secret with its AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Only in the job's own store may it have none."""
    anonymous: bool = False
    """Read it without credentials, as a public bucket."""
    requester_pays: bool = False
    """Agree to pay for the requests and the transfer."""
    region: Name | None = None
    """Its region."""
    ca_bundle: Annotated[str, Meta(max_length=65_536)] | None = None
    """PEM certificates that its endpoint's own is checked against."""
    real_name: BucketName | None = None
    """Its name in its store, if that is not `name`, as when two stores have a bucket of one name."""

    checks: ClassVar = (
        _ENDPOINT_CHECK,
        Check(
            "!has(self.anonymous) || !self.anonymous"
            " || !(has(self.secretName) || (has(self.requesterPays) && self.requesterPays))",
            "an anonymous bucket takes neither secretName nor requesterPays",
            lambda self: not (self.anonymous and (self.secret_name or self.requester_pays)),
        ),
    )


class LocalityRule(Section, frozen=True):
    prefix: Location
    """The input whose URL starts with this. The longest matching prefix wins."""
    node_selector: Annotated[dict[str, str], Meta(min_length=1, max_length=16)]
    """The labels of the nodes that are near that input."""


class LocalitySpec(Section, frozen=True):
    rules: Annotated[list[LocalityRule], Meta(min_length=1, max_length=64)]
    """Which nodes are near which input."""
    policy: Literal["Preferred", "Required"] = "Preferred"
    """Under Required a split is read only on its rule's nodes. Under Preferred an idle pod elsewhere may too."""

    checks: ClassVar = (
        Check(
            "self.rules.all(rule, rule.prefix.startsWith('s3://') || rule.prefix.startsWith('/'))",
            "start each rule's prefix as the input's paths start, with s3://bucket/ or /",
        ),
    )


@with_options("")
class JobSpec(Section, frozen=True):
    program: ProgramSpec
    """What to run."""
    params: Object = {}
    """Keyword arguments for the program's `main`."""
    input: InputSpec | None = None
    """What `job.read()` reads."""
    output: OutputSpec | None = None
    """Where `write()` writes. A job that only returns a result needs none."""
    storage: StorageSpec = StorageSpec()
    """How to reach the store. Unset fields take the chart's defaults, unless endpoint names another store."""
    buckets: Annotated[list[BucketSpec], Meta(max_length=8)] = []
    """The buckets that are in other stores, are public or charge their readers. spec.storage is for all the others."""
    map: WorkerSpec = WorkerSpec()
    """The map pods."""
    reduce: ReduceSpec = ReduceSpec()
    """The reduce pods."""
    coordinator: CoordinatorSpec = CoordinatorSpec()
    """The pod that runs `main` and hands out tasks."""
    template: PodTemplate = PodTemplate()
    """Additions to every pod of the job."""
    image: Location | None = None
    """An image built on kubereduce's own, which is the default."""
    files: Name | None = None
    """A ConfigMap of helper files, placed in the working folder and on `sys.path`."""
    service_account_name: Name | None = None
    """The pods' ServiceAccount, for cloud identity. Its API token is not mounted."""
    locality: LocalitySpec | None = None
    """Places map pods near their input."""
    suspend: bool = False
    """Free every pod. When it is cleared, the job resumes and keeps its finished tasks."""
    active_deadline_seconds: Positive | None = None
    """The job fails this long after status.startTime. As for a Job, resuming restarts the clock."""
    pending_timeout_seconds: Positive = 900
    """The job fails after this long without a pod that it needs. A full quota or a scheduling gate does not count."""
    ttl_seconds_after_finished: Count | None = None
    """The resource is deleted this long after it finishes. Its output stays."""

    checks: ClassVar = (
        Check(
            "!has(self.reduce) || !has(self.reduce.partitions) || self.reduce.partitions > 0"
            " || has(self.program.streaming)",
            "set reduce.partitions to 1 or more: 0, for no reducer, is for program.streaming",
        ),
        Check(
            "!has(self.buckets) || self.buckets.all(one, self.buckets.exists_one(other, other.name == one.name))",
            "name each of buckets once",
            lambda self: len({bucket.name for bucket in self.buckets}) == len(self.buckets),
        ),
        Check(
            "!has(self.reuse) || self.reuse.matches('^s3://[^/]+')",
            "write reuse as s3://bucket/folder/: what a pod writes to its own disk is lost with the pod",
        ),
    )

    @property
    def options(self) -> JobOptions:
        parts = ((option, getattr(self, option.section) if option.section else self) for option in job_options())
        return JobOptions(**{option.keyword: getattr(part, option.attribute) for option, part in parts if part})


def scratch_path(spec: JobSpec) -> str:
    """The folder under which each cluster job keeps a folder of its own."""
    if spec.storage.scratch_path:
        return spec.storage.scratch_path.rstrip("/")
    elsewhere = tuple(f"s3://{bucket.name}/" for bucket in spec.buckets)  # Such an input is often not ours to write to.
    inputs = [url for url in (spec.input.paths if spec.input else []) if not f"{url}/".startswith(elsewhere)]
    for url in (*([spec.output.path] if spec.output else []), *inputs):
        if url.startswith("s3://"):
            return f"s3://{url.split('/')[2]}/_kubereduce"
    raise UsageError("set spec.storage.scratchPath: the job has no s3:// input or output to keep its journal beside")


def rule_of(spec: JobSpec, url: str) -> int | None:
    """The index of the locality rule with the longest prefix of `url`. The first of equal ones wins."""
    rules = spec.locality.rules if spec.locality else []
    matching = (index for index, rule in enumerate(rules) if url.startswith(rule.prefix))
    return max(matching, key=lambda index: len(rules[index].prefix), default=None)
