"""Every job option, declared once.

From its declaration an option gets its flag, its `kr.run` keyword, its field in the resource, and its place in the
engine's `Settings`. `make generate` then writes it into the CRDs and the reference page.
"""

import os
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args

from msgspec import Meta, Struct, structs

from kubereduce.spec.base import Location, Name, Object, Positive, Size

OUTPUT_MODES = ("overwrite", "append", "replace_partitions")


class Declared(NamedTuple):
    field: str  # Its path under the resource's spec, as Python spells it.
    meaning: str
    accepts: Any = None  # The type of the field and the flag, where it is narrower than the keyword's.
    metavar: str | None = None
    flag: str | None = None  # By default, the keyword with dashes.
    words: tuple[str, ...] = ()  # What a shell offers for a flag that takes other text too.


class JobOptions(Struct, frozen=True, kw_only=True):
    format: Annotated[
        str | None,
        Declared(
            "input.format",
            "By default each file's extension decides, and anything unknown is text.",
            Literal["text", "csv", "json", "jsonl", "parquet", "orc", "arrow", "avro", "files", "pairs"],
        ),
    ] = None
    encoding: Annotated[str | None, Declared("input.encoding", "The text encoding. By default, UTF-8.", Name)] = None
    options: Annotated[
        Mapping[str, Any] | None,
        Declared(
            "input.options",
            "Options of the reader, spelled as for `job.read`, such as `max_bad_records`.",
            Object,
            flag="--option",
        ),
    ] = None
    split_size: Annotated[
        int | str | None, Declared("input.split_size", "Bytes of input for each map task, such as `64Mi`.", Size)
    ] = None

    output_format: Annotated[
        str | None,
        Declared(
            "output.format",
            "`jsonl` (the default), `text`, `csv`, `parquet` or `files`. The first three take a compression: "
            "`jsonl.gz`.",
            Name,
            words=("jsonl", "text", "csv", "parquet", "files"),
        ),
    ] = None
    overwrite: Annotated[
        bool,
        Declared(
            "output.overwrite",
            "Replace an earlier job's output, once this one has committed. Otherwise existing output is refused.",
        ),
    ] = False
    append: Annotated[
        bool, Declared("output.append", "Add to the output, which need not exist yet. Jobs may do so at the same time.")
    ] = False
    replace_partitions: Annotated[
        bool,
        Declared(
            "output.replace_partitions",
            "Like `append`, but first remove what the partitions that this job writes had held.",
        ),
    ] = False
    csv_guard: Annotated[
        bool,
        Declared(
            "output.csv_guard",
            "Put `'` before CSV text that a spreadsheet would run as a formula. Turn it off for other programs.",
        ),
    ] = True

    partitions: Annotated[
        int | None,
        Declared(
            "reduce.partitions",
            "The number of reduce tasks in a round, and so of output files. By default it follows from the data's "
            "size. A streaming job has 1 by default, and with 0 it only maps.",
            Annotated[int, Meta(ge=0, le=100_000)],
        ),
    ] = None
    reuse: Annotated[
        str | os.PathLike[str] | None,
        Declared(
            "reuse",
            "A folder that keeps task results across jobs, so that only the work that has changed is done.",
            Location,
            "FOLDER",
        ),
    ] = None
    package_index: Annotated[
        str | None,
        Declared(
            "package_index",
            "The URL of the package index for the dependencies that the program declares.",
            Location,
            "URL",
        ),
    ] = None
    max_attempts: Annotated[
        int,
        Declared(
            "max_attempts",
            "How often a task, or a coordinator that makes no progress, may fail. Evictions do not count.",
            Annotated[int, Meta(ge=1, le=100)],
        ),
    ] = 4
    speculation: Annotated[
        bool,
        Declared(
            "speculation",
            "Run a second copy of a straggling task and keep the first result. Turn it off if tasks have side effects.",
        ),
    ] = True
    laws: Annotated[
        Literal["fail", "warn", "off", "full", "sample"],
        Declared(
            "laws",
            'What a reduction that is proven to break its laws does to the job. In YAML, write `"off"` in quotes.',
            Literal["fail", "warn", "off"],
        ),
    ] = "fail"
    vectorize: Annotated[
        Literal["on", "off"] | bool,  # YAML reads a bare off as false.
        Declared(
            "vectorize",
            "Run the functions that can be translated in columns, or with `off` call them for every record. The answer "
            "is the same. It is read once, when the job first starts.",
        ),
    ] = "on"
    task_timeout: Annotated[
        float,
        Declared("task_timeout_seconds", "An attempt fails after this long without progress.", Positive, "SECONDS"),
    ] = 600


class Option(NamedTuple):
    """A declaration, with all that follows from it."""

    keyword: str
    keyword_type: Any
    default: Any
    flag: str
    metavar: str | None
    section: str  # Of the spec, or empty for its top.
    attribute: str
    accepts: Any
    meaning: str
    words: tuple[str, ...]

    @property
    def field(self) -> str:
        return f"{self.section}.{self.attribute}".lstrip(".")


@cache
def job_options() -> list[Option]:
    options = []
    for field in structs.fields(JobOptions):
        kind, declared = get_args(field.type)
        section, _, attribute = declared.field.rpartition(".")
        flag = declared.flag or f"--{field.name.replace('_', '-')}"
        place = (section, attribute, declared.accepts or kind)
        described = (declared.meaning, declared.words)
        options.append(Option(field.name, kind, field.default, flag, declared.metavar, *place, *described))
    return options


def keywords_of(options: JobOptions) -> dict[str, Any]:
    return {name: getattr(options, name) for name in JobOptions.__struct_fields__}
