"""The handle of a job on the cluster. The job does not depend on it, and outlives this process."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, Self

from kubereduce.base.errors import JobFailed, UsageError
from kubereduce.base.printing import is_for_printing
from kubereduce.base.progress import Failure, Progress
from kubereduce.remote import printed, watching
from kubereduce.remote.cluster import Cluster, Unreachable
from kubereduce.remote.job_store import JobStore, advice_on_reaching_it
from kubereduce.remote.logs import LogLine, Show, show_so_far, show_until_the_end
from kubereduce.spec import JobStatus, MapReduceJob


class _OutOfTime(Exception):
    pass


class SubmittedJob:
    """What `kr.submit` returns. As a context manager, it cancels the job if an exception ends the block first."""

    def __init__(self, cluster: Cluster, store: JobStore, resource: MapReduceJob) -> None:
        self.cluster, self.store = cluster, store
        self.resource = resource  # As it was last seen.
        self.name, self.namespace = resource.metadata.name, cluster.namespace

    @classmethod
    def find(
        cls,
        name: str,
        *,
        namespace: str | None = None,
        context: str | None = None,
        kubeconfig: str | None = None,
        local_endpoint: str | None = None,
    ) -> Self:
        """The handle of a job that is on the cluster already, however it was made."""
        cluster = Cluster(kubeconfig, context, namespace)
        return cls(cluster, JobStore(local_endpoint), cluster.existing_job(name))

    def __repr__(self) -> str:
        return f"<SubmittedJob {self.namespace}/{self.name}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self.cancel()

    def status(self) -> JobStatus:
        """The resource's status now: `phase`, `finished`, `message`, `counters` and the rest. It costs one request."""
        if not self.resource.status.finished:
            self.resource = watching.current(self.cluster, self.resource)
        return self.resource.status

    def wait(self, timeout: float | None = None, watch: Callable[[Progress], None] | None = None) -> JobStatus:
        """The last status of a job that has succeeded. `watch` is called with the progress at least once a second.

        Raises JobFailed if it has failed, and TimeoutError after `timeout` seconds, which leaves the job running.
        """
        started = time.monotonic()

        def observe(progress: Progress, _: str) -> None:
            if watch:
                watch(progress)
            if timeout is not None and time.monotonic() - started >= timeout and not self.resource.status.finished:
                raise _OutOfTime

        with suppress(_OutOfTime):
            return self.follow(observe)
        with suppress(Unreachable):
            self.status()  # The watch begins where the job was last seen, and may not have caught up.
        if not self.resource.status.finished:
            raise TimeoutError(f"the job {self.name} has not finished after {timeout:g} seconds, and goes on")
        return self.follow(observe)

    def follow(self, observe: Callable[[Progress, str], None]) -> JobStatus:
        """Like `wait`, and `observe` is also told what the job is waiting for."""
        for self.resource, remark in watching.watch(self.cluster, self.resource):  # noqa: B020
            observe(watching.progress_of(self.resource.status), remark)
        status = self.resource.status
        if status.phase == "Failed":
            raise JobFailed(watching.progress_of(status).error or Failure("Failed", status.message))
        return status

    def result(self, timeout: float | None = None) -> Any:
        """Waits, and gives what `main` returned, as JSON data. One too large for the status is read from the store."""
        self.wait(timeout)
        with advice_on_reaching_it():
            return self.store.final_progress(self.resource).result

    def save_pairs(self, target: BinaryIO) -> None:
        """Waits, and moves what a job without an `output` wrote from its scratch folder to `target`, once."""
        output = self.resource.spec.output
        if output is None or not is_for_printing(output.path):
            raise UsageError(f"the job {self.name} wrote to {output.path if output else 'no output'}")
        self.wait()
        with advice_on_reaching_it():
            printed.print_and_remove(self.store.open_folder(self.resource)[0], output, target)

    def logs(self) -> str:
        """What its pods have printed so far, merged by time, each line after the name of its pod."""
        lines: list[LogLine] = []
        self.stream_logs(lines.append, follow=False)
        return "".join(f"{line}\n" for line in lines)

    def stream_logs(self, show: Show = print, follow: bool = True) -> None:
        """Calls `show` with each line, until the job ends."""
        read = show_until_the_end if not self.status().finished and follow else show_so_far
        read(self.cluster, self.store, self.resource, show)

    def cancel(self) -> bool:
        """Deletes the job and its pods. One that has finished is kept, with its logs, and then this returns False."""
        try:
            if self.status().finished:
                return False
        except watching.JobDeleted:
            return True
        self.cluster.delete_job(self.resource)
        return True
