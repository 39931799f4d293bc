"""The flags that commands share. Those of job options follow from their declarations."""

from functools import partial
from typing import Annotated, Any, Literal, get_args, get_origin

import click

from kubereduce import programs
from kubereduce.cli.parsing import Flag
from kubereduce.cli.values import ASSIGNMENTS, BUCKET, INPUT_PATHS, SIZE, TEXT_OF_FILE, Value, at_least, path
from kubereduce.spec.base import Object, Size
from kubereduce.spec.options import Option, job_options

_SECTIONS = {"input": "Input", "output": "Output"}


def _flag_of(option: Option) -> Flag:
    name, meaning = option.flag, option.meaning.replace("`", "")
    if option.default is True:
        name += f"/{name.replace('--', '--no-')}"
    if option.default:
        meaning += f" Default: {'on' if option.default is True else option.default}."
    settings = {"section": _SECTIONS.get(option.section, "Execution"), "metavar": option.metavar, **_taking(option)}
    return Flag(option.keyword, name, help=meaning, **settings)


def _taking(option: Option) -> dict[str, Any]:
    kind, *limits = get_args(option.accepts) if get_origin(option.accepts) is Annotated else [option.accepts]
    if kind is bool:
        return {"is_flag": True}
    if kind is int:
        return {"type": at_least(limits[0].ge if limits else 0)}
    if bool in get_args(kind):  # Words, which a manifest may also spell as booleans.
        return {"type": click.Choice(get_args(get_args(kind)[0]))}
    if kind == Object:
        return ASSIGNMENTS
    if get_origin(option.keyword_type) is Literal:
        return {"type": click.Choice(get_args(kind))}
    if option.words or get_origin(kind) is Literal:  # The keyword is any text, so the engine checks it, and has advice.
        return {"type": Value("WORD", words=option.words or get_args(kind))}
    return {"type": SIZE if kind == Size else kind}


JOB_OPTIONS = [_flag_of(option) for option in job_options()]


def _section(name: str, *flags: Flag) -> list[Flag]:
    for flag in flags:
        flag.section = name
    return [*flags, *(flag for flag in JOB_OPTIONS if flag.section == name)]


STREAMING = _section(
    "Hadoop Streaming, in place of PROGRAM",
    Flag("--mapper", metavar="COMMAND", help="A shell command from input lines to key<TAB>value lines."),
    Flag(
        "--reducer", metavar="COMMAND", help="Reads those lines sorted by key. Without it, or NONE, the job only maps."
    ),
    Flag("--combiner", metavar="COMMAND", help="Like the reducer, run any number of times on the map side."),
    Flag("--key-fields", type=at_least(1), help="Leading fields that make the key. Default: 1."),
    Flag("--partition-fields", type=at_least(1), help="How many of them choose the partition."),
)
_param = partial(Flag, "params", "-p", "--param", **ASSIGNMENTS, help="An argument of the program's main.")
PARAM = _param()
PROGRAM = [
    click.Argument(["program"], required=False, type=path("[PROGRAM]", programs.NAMES)),
    *_section(
        "PROGRAM is a .py file, or a built-in such as wordcount",
        Flag("-f", "--filename", type=path("MANIFEST"), help="A MapReduceJob (- reads it). Other flags override it."),
        _param(),
        Flag("--file", multiple=True, type=path("HELPER"), help="A file for the tasks' working folder."),
    ),
    *STREAMING,
]
INPUT = _section("Input", Flag("-i", "--input", several=True, type=INPUT_PATHS, help="Files, folders, globs or URIs."))
OUTPUT = _section(
    "Output", Flag("-o", "--output", type=path(), help="A new folder or s3:// prefix. Default: -, standard output.")
)

_workers = partial(Flag, "--workers", type=at_least(0), section="Execution")
WORKERS = _workers(help="Processes. By default one a core, and 0 runs tasks in the command's own.")
PODS = _workers(help="The most map pods, and the most reduce pods. Default: 4.")
EXECUTION = _section("Execution", Flag("--memory", type=SIZE, help="For each worker, such as 1Gi."))
QUIET = Flag("-q", "--quiet", is_flag=True, help="No progress or summary. Warnings and errors still show.")

_S3 = "S3 (credentials come from the usual AWS variables and files)"
_REGION = Flag("--region", metavar="NAME")
_BUCKET = Flag(
    "buckets",
    "--bucket",
    multiple=True,
    type=BUCKET,
    help="One that is reached in its own way: NAME,endpoint=URL,credentials=NAME (an AWS profile, or for pods a "
    "Secret), NAME,anonymous or NAME,requester-pays.",
)
_ca_bundle = partial(Flag, "--ca-bundle", help="PEM certificates to trust.")
TRUST = _section(_S3, _REGION, _ca_bundle(type=path("FILE")), _BUCKET)
_endpoint = partial(Flag, "--endpoint", metavar="URL", help="Of an S3-compatible store.")
STORAGE = _section(_S3, _endpoint(), _REGION, _ca_bundle(type=TEXT_OF_FILE), _BUCKET)
LOCAL_RUN = [
    WORKERS,
    *EXECUTION,
    *_section(
        "Debugging",
        Flag("--split", metavar="SPLIT", help="Read only this split, as a failure names it, and commit no output."),
        Flag("--debug", is_flag=True, help="Run in-process, and open pdb where the program raises."),
    ),
    *STORAGE,
    QUIET,
]

CLUSTER = _section(
    "Cluster",
    Flag("--kubeconfig", type=Value("FILE", files=True), help="By default, as for kubectl."),
    Flag("--context", metavar="NAME", help="By default, the current context."),
    Flag("-n", "--namespace", metavar="NAME", help="By default, the context's."),
)
_local_endpoint = partial(
    Flag,
    "--local-endpoint",
    metavar="URL",
    section=_S3,
    help="The job's store as this machine reaches it. By default $AWS_ENDPOINT_URL, else as pods do.",
)
EXISTING_JOB = [*CLUSTER, _local_endpoint("--endpoint")]
SUBMISSION = [
    *CLUSTER,
    *_section(
        "Submission",
        Flag("--name", metavar="NAME", help="By default the manifest's, else the program's with a random ending."),
        Flag("--image", metavar="IMAGE", help="One built on kubereduce's own."),
        Flag("--service-account", metavar="NAME", help="The pods' cloud identity."),
        Flag("--upload", metavar="S3_FOLDER", help="Copy local input to a folder under this one, where it stays."),
        Flag("--dry-run", is_flag=True, help="Print the manifest, and touch neither the cluster nor the store."),
        Flag("--detach", is_flag=True, help="Print the job's name and return at once."),
    ),
    *_section(
        "The pods' store (by default, the chart's)",
        _endpoint(),
        Flag("--secret", metavar="NAME", help="A Secret with the pods' AWS keys."),
        Flag("--scratch", metavar="S3_FOLDER", help="For journals and shuffles."),
    ),
    _local_endpoint(),
]
