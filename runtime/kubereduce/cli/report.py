"""The command `report`: finds a job's history, here or in a cluster's store, and writes its page."""

import re
from pathlib import Path

from msgspec.structs import replace

from kubereduce.base.errors import KubereduceError
from kubereduce.base.progress import History
from kubereduce.cli import recent
from kubereduce.cli.console import say, write_line
from kubereduce.cli.debugging import with_commands
from kubereduce.cli.follow import named_job, run_here
from kubereduce.cli.parsing import Arguments
from kubereduce.engine.protocol import records
from kubereduce.io.storage import Storage, absolute, join
from kubereduce.remote import job_store
from kubereduce.remote.job_store import JobStore
from kubereduce.remote.watching import progress_of
from kubereduce.report import render
from kubereduce.spec import StorageSpec


def execute(args: Arguments) -> None:
    if args.local or not args.job:
        history = _latest_local_run(args.job)
    elif args.job.endswith(".json"):
        history = with_commands(_read(JobStore(args.local_endpoint).connect(StorageSpec()), absolute(args.job)), ())
    else:
        history = _from_cluster(args)
    page = render(history).encode()
    if args.output == "-":
        write_line(page.rstrip())
        return
    target = Path(args.output or re.sub(r"[^\w]+", "-", f"{history.name}-report").strip("-") + ".html")
    target.write_bytes(page)
    say(f"Wrote the report on {history.name} ({history.progress.phase}) to {target}")


def _latest_local_run(program: str | None) -> History:
    names = []
    for file in recent.newest_first():
        history = _read(Storage(), str(file))
        if program is None or Path(program).stem == Path(history.name).stem:
            return history
        names.append(history.name)
    if names:
        raise KubereduceError(f"{program} has not run here lately; these have: {', '.join(sorted(set(names)))}")
    raise KubereduceError("nothing has run on this machine lately; for a job on the cluster, give its name")


def _from_cluster(args: Arguments) -> History:
    handle = named_job(args)
    job = handle.resource
    storage, folder = handle.store.open_folder(job)
    with job_store.advice_on_reaching_it():
        if storage.stat(join(folder, "history.json")) is None:
            raise KubereduceError(f"{job.metadata.name} has no history in {folder}. {job.status.message}".strip())
        history = _read(storage, join(folder, "history.json"))
    # A job that the operator ended, at its deadline say, had no chance to write that down.
    if job.status.phase == "Failed" and history.progress.phase != "Failed":
        history.progress = replace(history.progress, phase="Failed", error=progress_of(job.status).error)
    return with_commands(history, *run_here(handle))


def _read(storage: Storage, url: str) -> History:
    try:
        return records.decode(storage.read(url), History)
    except FileNotFoundError as error:
        raise KubereduceError(f"there is no {url}") from error
    except ValueError as error:
        raise KubereduceError(f"{url} is not a job's history: {error}") from error
