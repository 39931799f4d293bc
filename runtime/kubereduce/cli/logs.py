"""The command `logs`."""

from kubereduce.cli.console import printable, say
from kubereduce.cli.follow import named_job
from kubereduce.cli.parsing import Arguments
from kubereduce.remote.logs import LogLine


def execute(args: Arguments) -> None:
    job, silent = named_job(args), True

    def show(line: LogLine) -> None:
        nonlocal silent
        silent = False
        stamp = f"{line.time}Z " if args.timestamps and line.time else ""
        print(printable(f"{stamp}{line}"), flush=bool(args.follow))

    job.stream_logs(show, follow=bool(args.follow))
    if silent:
        say(f"{job.name} has no logs. {job.resource.status.message}".strip())
