"""The command `trigger`: starts a schedule's runs one after another, and follows each."""

import time
from contextlib import suppress
from datetime import datetime

from kubereduce.base.errors import JobFailed, KubereduceError, UsageError
from kubereduce.cli.console import say
from kubereduce.cli.follow import follow
from kubereduce.cli.parsing import Arguments
from kubereduce.kube import JOB
from kubereduce.remote import triggering
from kubereduce.remote.cluster import Cluster, decode_job
from kubereduce.remote.handle import SubmittedJob
from kubereduce.remote.job_store import JobStore
from kubereduce.remote.manifest_file import to_yaml
from kubereduce.remote.watching import JobDeleted
from kubereduce.spec import ScheduledMapReduceJob


def execute(args: Arguments) -> None:
    if args.last and not args.first:
        raise UsageError("--to needs --from")
    cluster = Cluster(args.kubeconfig, args.context, args.namespace)
    schedule = triggering.find_schedule(cluster, args.schedule)
    times = triggering.times_of(schedule, args.first, args.last, time.time())
    if args.dry_run:
        print(to_yaml([triggering.run_for(schedule, scheduled) for scheduled in times]), end="")
        return
    if args.detach and times[1:] and (policy := schedule.spec.concurrency_policy) != "Allow":
        raise UsageError(f"--detach would start {len(times)} runs at once, and the concurrencyPolicy is {policy}")
    done = 0
    try:
        for done, scheduled in enumerate(times):
            job = _start(cluster, schedule, scheduled, args)
            if args.detach:
                print(job.name, flush=True)
                continue
            if not args.quiet:
                say(f"Started {job.name} for {scheduled.isoformat()} ({done + 1} of {len(times)})")
            follow(job, args)
    except (KubereduceError, KeyboardInterrupt) as error:
        if times[1:]:
            stop = f"\nThe backfill stopped at {times[done].isoformat()}, run {done + 1} of {len(times)}."
            onward = f" To go on after it: --from {times[done + 1].isoformat()}" if times[done + 1 :] else ""
            error.add_note(stop + onward)
        raise


def _start(cluster: Cluster, schedule: ScheduledMapReduceJob, scheduled: datetime, args: Arguments) -> SubmittedJob:
    store = JobStore(**args.given(*JobStore._fields))
    while others := triggering.runs_in_the_way(cluster, schedule):
        other = SubmittedJob(cluster, store, others[0])
        say(f"Waiting for {other.name}, since the concurrencyPolicy is {schedule.spec.concurrency_policy}")
        with suppress(JobFailed, JobDeleted):
            other.wait()
    return SubmittedJob(cluster, store, decode_job(cluster.create(JOB, triggering.run_for(schedule, scheduled))))
