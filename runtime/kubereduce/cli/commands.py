"""Every command, its flags and the function that carries it out. Help and completion import none of those."""

import click

from kubereduce.cli import flags
from kubereduce.cli.parsing import Command, Flag
from kubereduce.cli.values import AGE, MOMENT, at_least, path

_JOB = click.Argument(["job"])
_MODEL = click.Argument(["model"], type=path("DIR"))

_RUN = Command(
    "run",
    "run:execute",
    *flags.PROGRAM,
    *flags.INPUT,
    *flags.OUTPUT,
    *flags.LOCAL_RUN,
    help="""Run a program on this machine.

    Without --output, pairs go to standard output. What main returns is printed last, as one line of JSON.

    \b
    kubereduce run wordcount --input books/
    kubereduce run job.py --input 'logs/*.gz' s3://archive/logs/ --output counts/ --param k=3
    kubereduce run --mapper 'cut -f 2' --reducer 'uniq -c' --input visits.tsv
    kubereduce run -f job.yaml --input sample.txt --output -
    """,
)
_EXPLAIN = Command(
    "explain",
    "run:explain",
    *flags.PROGRAM,
    *flags.INPUT,
    *flags.OUTPUT,
    flags.WORKERS,
    *flags.EXECUTION,
    *flags.STORAGE,
    help="""Print a program's plan, and run none of it.

    It shows the stages, with each function's name, file and line, the shuffles, and the number of splits. It writes
    nothing. If main needs an action's result to go on, the plan ends there.

    \b
    kubereduce explain job.py --input logs/
    """,
)
_CHECK = Command(
    "check",
    "run:check",
    *flags.PROGRAM,
    *flags.INPUT,
    *flags.LOCAL_RUN,
    help="""Test a program's algebra on a sample of its input.

    Operations must be associative, a zero neutral, merge must agree with add, and a combiner must change nothing.
    A broken law is printed with its smallest counterexample, and the exit status is 1. Nothing is written.

    \b
    kubereduce check mean.py --input sales.csv
    """,
)
_SUBMIT = Command(
    "submit",
    "submit:execute",
    *flags.PROGRAM,
    *flags.INPUT,
    *flags.OUTPUT,
    flags.PODS,
    *flags.EXECUTION,
    *flags.SUBMISSION,
    *flags.TRUST,
    flags.QUIET,
    help="""Run a program on the cluster, and follow it.

    The program and its helper files travel with the job. Without --output, its pairs go to standard output.
    Ctrl-C stops the following, not the job.

    \b
    kubereduce submit wordcount --input s3://data/books/ --output s3://data/counts/
    kubereduce submit job.py --input samples/ --upload s3://data/uploads/
    kubereduce submit job.py --input s3://data/logs/ --output s3://data/daily/ --dry-run > job.yaml
    kubereduce submit -f job.yaml --detach
    """,
)
_RERUN = Command(
    "rerun",
    "submit:rerun",
    _JOB,
    flags.PARAM,
    *flags.INPUT,
    *flags.OUTPUT,
    flags.PODS,
    *flags.EXECUTION,
    *flags.SUBMISSION,
    *flags.TRUST,
    flags.QUIET,
    help="""Make a new job from one that has finished, and follow it.

    It has the old one's program, helper files and settings, which the flags override.

    \b
    kubereduce rerun nightly-3fa9c2 --memory 4Gi
    kubereduce rerun wordcount --overwrite
    """,
)
_TRIGGER = Command(
    "trigger",
    "trigger:execute",
    click.Argument(["schedule"]),
    Flag("first", "--from", type=MOMENT, help="Backfill from this date or time, in the schedule's time zone."),
    Flag("last", "--to", type=MOMENT, help="Up to and including this one. Default: now."),
    Flag("--dry-run", is_flag=True, help="Print the runs' manifests, and start none."),
    Flag("--detach", is_flag=True, help="Start all the runs at once, print their names and return."),
    flags.QUIET,
    *flags.EXISTING_JOB,
    help="""Run a ScheduledMapReduceJob now, or for its past times.

    A backfill makes one run for each scheduled time, in order, and stops at the first that fails.

    \b
    kubereduce trigger page-views
    kubereduce trigger page-views --from 2025-01-01 --to 2025-01-31
    """,
)
_FOLLOW = Command(
    "follow",
    "follow:execute",
    _JOB,
    flags.QUIET,
    *flags.EXISTING_JOB,
    help="Follow a job that is already on the cluster. Show its progress, print its result, and exit as it does.",
)
_LOGS = Command(
    "logs",
    "logs:execute",
    _JOB,
    Flag("-f", "--follow", is_flag=True, help="Go on printing until the job ends."),
    Flag("--timestamps", is_flag=True, help="Start each line with its time."),
    *flags.EXISTING_JOB,
    help="""Print the logs of a job on the cluster.

    They are merged by time, each line after the name of its pod. Those of pods that are gone come from the job's
    scratch folder, where the end of each is kept when the job ends.
    """,
)
_REPORT = Command(
    "report",
    "report:execute",
    click.Argument(["job"], required=False),
    Flag("--local", is_flag=True, help="JOB is the name of a program that ran on this machine."),
    Flag("-o", "--output", type=path("FILE"), help="By default JOB-report.html, and - is standard output."),
    *flags.EXISTING_JOB,
    help="""Write a job's timeline and statistics as one HTML page.

    \b
    kubereduce report                     the latest run on this machine
    kubereduce report --local pagerank    the latest of that program
    kubereduce report nightly -n data     a job on the cluster, finished or not
    kubereduce report s3://data/_kubereduce/JOB_UID/history.json
    """,
)
_GC = Command(
    "gc",
    "gc:execute",
    click.Argument(["paths"], nargs=-1, type=path(), metavar="[PATH]..."),
    Flag("--dry-run", is_flag=True, help="Say what would be removed, and remove nothing."),
    Flag("--assume-dead", multiple=True, metavar="RUN", help="Also remove this run, which you know has ended."),
    Flag(
        "--unused-for", type=AGE, help="Each PATH is a reuse folder: drop what no job has used for this long, as 14d."
    ),
    *flags.STORAGE,
    *flags.CLUSTER,
    help="""Remove what crashed runs and deleted jobs left behind.

    A PATH is an output, a scratch path, or a folder or bucket that holds some, and nothing outside it is touched. With
    no PATH, it clears up after the runs in TMPDIR. Committed output, the data of live and suspended jobs, and whatever
    cannot be proven dead are spared.
    """,
)
_DROP = Command(
    "drop",
    "drop:execute",
    click.Argument(["output"], type=path("OUTPUT")),
    click.Argument(["partitions"], nargs=-1, required=True, type=path(), metavar="PARTITION..."),
    Flag("--dry-run", is_flag=True, help="Say what would be dropped, and drop nothing."),
    *flags.STORAGE,
    help="""Remove partitions from a table, in one commit.

    A PARTITION is a folder inside OUTPUT, such as day=2025-01-01, or a quoted glob of them, such as 'day=2024-*'.
    """,
)
_TRAIN = Command(
    "train",
    "tree:train",
    Flag("--label", required=True, metavar="COLUMN", help="The column to predict."),
    Flag("--schema", type=path("FILE.json"), help="Column types and declared values. By default they are inferred."),
    Flag("--ignore", several=True, metavar="COLUMN...", help="Columns to leave out."),
    Flag("--missing", several=True, metavar="CELL...", help="Missing values besides ? and empty, such as NA."),
    Flag("--unpruned", is_flag=True, help="Skip pessimistic pruning."),
    Flag("--confidence", type=float, metavar="C", help="Lower prunes more. At most 0.5. Default: 0.25."),
    Flag("--min-rows", type=at_least(1), help="In at least two branches of a test. Default: 2."),
    Flag("--max-depth", type=at_least(0), help="Tests on the way to a leaf. By default there is no limit."),
    Flag("--local-rows", type=at_least(0), help="Finish subtrees of up to N rows in one worker. 0 turns that off."),
    Flag("-o", "--output", required=True, type=path("DIR"), help="A new folder or s3:// prefix."),
    Flag("--overwrite", is_flag=True, help="Replace an earlier model."),
    *flags.INPUT,
    *flags.LOCAL_RUN,
    help="Learn the C4.5 tree that Weka's J48 would, and write it as JSON.",
)
_SHOW = Command(
    "show",
    "tree:show",
    _MODEL,
    Flag("--rules", is_flag=True, help="Print an if-then rule for each leaf."),
    Flag("--picture", type=path("FILE.svg"), help="Draw the tree into a file."),
    *flags.STORAGE,
    help="Print the tree in DIR in J48's text form, or as rules, or draw it.",
)
_PREDICT = Command(
    "predict",
    "tree:predict",
    _MODEL,
    *flags.INPUT,
    *flags.OUTPUT,
    *flags.LOCAL_RUN,
    help="Write each row with the class that the tree in DIR predicts. Rows that have a label are scored.",
)

_TREE = click.Group("tree", [_TRAIN, _SHOW, _PREDICT], help="Train, show and apply decision trees.")
ROOT = click.Group(
    "kubereduce",
    [_RUN, _EXPLAIN, _CHECK, _SUBMIT, _RERUN, _TRIGGER, _FOLLOW, _LOGS, _REPORT, _GC, _DROP, _TREE],
    help="MapReduce for Kubernetes, in Python.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
click.version_option(package_name="kubereduce", message="kubereduce %(version)s")(ROOT)
