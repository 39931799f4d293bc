"""The command `gc`, and how it asks the cluster whether a job is dead."""

from functools import cache, cached_property

from kubereduce.base.errors import KubereduceError
from kubereduce.cli.console import printable, say
from kubereduce.cli.parsing import Arguments
from kubereduce.cli.store import storage_config
from kubereduce.io.cleanup.garbage import GarbageVerdict, collect_garbage
from kubereduce.io.commit.owner import ClusterJob, cluster_identity
from kubereduce.io.storage import Storage
from kubereduce.kube import CONFIG_MAP, JOB
from kubereduce.remote.cluster import Cluster


def execute(args: Arguments) -> int:
    storage = Storage(storage_config(args))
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
