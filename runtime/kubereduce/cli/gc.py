"""The command `gc`, and how it asks the cluster whether a job is dead."""

import time
from functools import cache, cached_property

from kubereduce.base.errors import KubereduceError, UsageError
from kubereduce.base.sizes import format_size
from kubereduce.base.wording import counted
from kubereduce.cli.console import printable, say
from kubereduce.cli.parsing import Arguments
from kubereduce.cli.store import storage_config
from kubereduce.io.cleanup.garbage import GarbageVerdict, collect_garbage
from kubereduce.io.cleanup.unused import drop_unused
from kubereduce.io.commit.owner import ClusterJob, cluster_identity
from kubereduce.io.storage import Storage, absolute
from kubereduce.kube import CONFIG_MAP, JOB
from kubereduce.remote.cluster import Cluster


def execute(args: Arguments) -> int:
    storage = Storage(storage_config(args))
    if args.unused_for is not None:
        return _drop_unused(storage, args)
    outcomes = set()
    judge = cache(JobJudge(args))
    for finding in collect_garbage(storage, args.paths or [], judge, args.assume_dead or [], bool(args.dry_run)):
        outcomes.add(finding.outcome)
        if finding.outcome == "failed":
            say(f"error: cannot clean {finding.folder}: {finding.reason}")
            continue
        verb = "kept" if finding.outcome != "removed" else "would remove" if args.dry_run else "removed"
        advice = {
            "unknown": f"; if it has ended, add --assume-dead {finding.run}",
            "outside": "; to clear it, add it as a PATH",
        }.get(finding.outcome, "")
        print(printable(f"{verb} {finding.folder}: {finding.reason}{advice}"), flush=True)
    if not outcomes:
        say("nothing to remove")
    return int("failed" in outcomes)


def _drop_unused(storage: Storage, args: Arguments) -> int:
    if not args.paths or args.assume_dead:
        raise UsageError("--unused-for takes the reuse folder as its PATH, and no --assume-dead")
    for folder in map(absolute, args.paths):
        dropped = drop_unused(storage, folder, time.time() - args.unused_for, bool(args.dry_run))
        what = f"{counted(dropped.entries, 'entry', 'entries')} ({format_size(dropped.size)})"
        verb = "would drop" if args.dry_run else "dropped"
        print(printable(f"{verb} {what} from {folder}, and kept {dropped.entries_left:,}"), flush=True)
    return 0


class JobJudge:
    """Asks Kubernetes about a job. It connects only once a cluster job's folder has been found."""

    def __init__(self, args: Arguments) -> None:
        self._args = args

    def __call__(self, job: ClusterJob) -> GarbageVerdict:
        name = f"the job {job.namespace}/{job.name}"
        try:
            resource = self._cluster.get(JOB, job.name, job.namespace)
            if resource is not None and resource["metadata"]["uid"] == job.uid:
                phase = resource.get("status", {}).get("phase", "Pending")
                if phase not in ("Succeeded", "Failed"):
                    return GarbageVerdict("live", f"{name} is {phase}")
                verdict = GarbageVerdict("finished", f"{name} has {phase.lower()}")
            elif job.cluster is not None and job.cluster == self._identity(job.namespace):
                verdict = GarbageVerdict("dead", f"{name} was deleted")
            else:
                return GarbageVerdict("unknown", f"{name} is not in this cluster, but may be in another")
            return GarbageVerdict("live", f"{name} still has pods") if self._has_pods(job) else verdict
        except KubereduceError as error:
            return GarbageVerdict("unknown", f"cannot ask about {name}: {error}")

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._args.kubeconfig, self._args.context, self._args.namespace)

    def _identity(self, namespace: str) -> str | None:
        """Every namespace holds the cluster's CA, and the job's own may have been deleted with it."""
        for where in (namespace, self._cluster.namespace, "default"):
            if published := self._cluster.get(CONFIG_MAP, "kube-root-ca.crt", where):
                return cluster_identity(published["data"]["ca.crt"].encode())
        return None

    def _has_pods(self, job: ClusterJob) -> bool:
        pods = self._cluster.pods(job.uid, job.namespace)
        return any(pod.get("status", {}).get("phase") not in ("Succeeded", "Failed") for pod in pods)
